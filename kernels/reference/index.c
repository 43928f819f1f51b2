/* Kernels that take positions from a tensor. */
#include "reference/kernel.h"

void etude_reference_gather(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *index = &call->in[1];
  const tensor *y = &call->out[0];
  const int axis = call->attributes.axis;
  const int64_t limit = x->layout.shape[axis];

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const int64_t chosen = load_integer(index, offset_at(index, &at));
    if (chosen >= 0 && chosen < limit) {
      const position source = moved_to(at, axis, chosen);
      copy_element(y, offset_at(y, &at), x, offset_at(x, &source));
    } else {
      set_fault(call, ETUDE_FAULT_INDEX, chosen, limit);
      store(y, offset_at(y, &at), 0);
    }
  }
}

/* Sums wait on the stack, this many at a time, so that each is rounded only once. */
enum { SPAN = 512 };

/* Writes places `first` to `end` - 1 of one line of dx along the axis. */
static void scatter_span(const kernel_call *call, position line, int64_t first, int64_t end) {
  const tensor *dy = &call->in[0];
  const tensor *index = &call->in[1];
  const tensor *dx = &call->out[0];
  const int axis = call->attributes.axis;

  double sums[SPAN] = {0};
  for (int64_t j = 0; j < dy->layout.shape[axis]; j++) {
    line.index[axis] = j;
    const int64_t place = load_integer(index, offset_at(index, &line));
    if (place >= first && place < end) sums[place - first] += load(dy, offset_at(dy, &line));
  }
  for (int64_t place = first; place < end; place++) {
    line.index[axis] = place;
    store(dx, offset_at(dx, &line), sums[place - first]);
  }
}

void etude_reference_scatter_add(const kernel_call *call) {
  const int axis = call->attributes.axis;
  etude_layout lines = call->out[0].layout;
  const int64_t places = lines.shape[axis];
  lines.shape[axis] = 1;

  for (position line = first_in(&lines); !line.done; advance(&line))
    for (int64_t first = 0; first < places; first += SPAN)
      scatter_span(call, line, first, first + SPAN < places ? first + SPAN : places);
}

void etude_reference_one_hot(const kernel_call *call) {
  const tensor *labels = &call->in[0];
  const tensor *y = &call->out[0];
  const int64_t classes = y->layout.shape[1];

  for (int64_t row = 0; row < y->layout.shape[0]; row++) {
    const int64_t label = load_integer(labels, row);
    if (label >= classes) set_fault(call, ETUDE_FAULT_LABEL, label, classes);
    for (int64_t k = 0; k < classes; k++) store_integer(y, row * classes + k, k == label);
  }
}

void etude_reference_count_labels(const kernel_call *call) {
  const int64_t *labels = call->in[0].elements;
  const int64_t rows = numel(&call->in[0]);
  const int64_t classes = call->scalars[0].integer;
  const int64_t ignored = call->scalars[1].integer;

  int64_t count = 0;
  for (int64_t row = 0; row < rows; row++) {
    const int64_t label = labels[row];
    if (label == ignored) continue;
    if (label < 0 || label >= classes) set_fault(call, ETUDE_FAULT_LABEL, label, classes);
    count++;
  }
  store_integer(&call->out[0], 0, count);
}
