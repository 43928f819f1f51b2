#include "reference/kernel.h"
#include "reference/map_functions.h"

/* A comparison's output is bool, so there the inputs decide; elsewhere the output does. */
static etude_dtype data_type(const kernel_call *call) {
  const etude_dtype output = call->out[0].layout.dtype;
  if (output != ETUDE_BOOL) return output;
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++)
    if (call->in[i].present && !call->in[i].immediate) return call->in[i].layout.dtype;
  return ETUDE_INT64;
}

static double real_at(const tensor *x, const position *at, etude_dtype data) {
  const double value = load_or(x, offset_at(x, at), 0);
  return x->immediate && data != ETUDE_FLOAT64 ? (float)value : value;
}

static int64_t integer_at(const tensor *x, const position *at) {
  return x->present ? load_integer(x, offset_at(x, at)) : 0;
}

static void copy(const tensor *y, const tensor *x) {
  for (position at = first_in(&y->layout); !at.done; advance(&at))
    copy_element(y, offset_at(y, &at), x, offset_at(x, &at));
}

static void map_reals(const tensor *y, const tensor *in, real_function *function,
                      etude_dtype data) {
  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const reals values = {real_at(&in[0], &at, data), real_at(&in[1], &at, data),
                          real_at(&in[2], &at, data)};
    store(y, offset_at(y, &at), function(values));
  }
}

static void map_integers(const tensor *y, const tensor *in, integer_function *function) {
  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const integers values = {integer_at(&in[0], &at), integer_at(&in[1], &at),
                             integer_at(&in[2], &at)};
    store_integer(y, offset_at(y, &at), function(values));
  }
}

void etude_reference_map(const kernel_call *call) {
  const tensor *y = &call->out[0];
  const int function = call->attributes.variant;
  const etude_dtype data = data_type(call);
  if (function == ETUDE_MAP_COPY)
    copy(y, &call->in[0]);
  else if (etude_dtype_is_float(data))
    map_reals(y, call->in, etude_reference_real_functions[function], data);
  else
    map_integers(y, call->in, etude_reference_integer_functions[function]);
}
