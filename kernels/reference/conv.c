/* Each output is one sum, so the gradients gather their terms rather than scatter them. */
#include "reference/kernel.h"

/** x, w and y, or in their places the gradients that have their shapes. */
typedef struct convolution {
  const etude_attributes *attributes;
  const tensor *x, *w, *y;
} convolution;

/** The weights' first two axes. */
enum { FILTER, GROUP_CHANNEL };

enum { NONE = -1 };

static int64_t inputs_per_group(const convolution *conv) {
  return conv->w->layout.shape[GROUP_CHANNEL];
}

static int64_t filters_per_group(const convolution *conv) {
  return conv->w->layout.shape[FILTER] / conv->attributes->groups;
}

static int64_t first_input_channel(const convolution *conv, int64_t filter) {
  return filter / filters_per_group(conv) * inputs_per_group(conv);
}

/* The row or column of x that a tap of the filter reads for an output; NONE in the padding. */
static int64_t input_under(const convolution *conv, int axis, int64_t output, int64_t tap) {
  const etude_attributes *by = conv->attributes;
  const int side = axis - HEIGHT;
  const int64_t input = output * by->stride[side] + tap * by->dilation[side] - by->padding[side];
  return input >= 0 && input < conv->x->layout.shape[axis] ? input : NONE;
}

/* The inverse: the row or column of y for which the tap reads this input, or NONE. */
static int64_t output_over(const convolution *conv, int axis, int64_t input, int64_t tap) {
  const etude_attributes *by = conv->attributes;
  const int side = axis - HEIGHT;
  const int64_t distance = input + by->padding[side] - tap * by->dilation[side];
  if (distance < 0 || distance % by->stride[side] != 0) return NONE;
  const int64_t output = distance / by->stride[side];
  return output < conv->y->layout.shape[axis] ? output : NONE;
}

static double output_element(const convolution *conv, const int64_t *at) {
  const int64_t filter = at[CHANNEL];
  const int64_t first_channel = first_input_channel(conv, filter);
  double sum = 0;
  for (int64_t i = 0; i < conv->w->layout.shape[HEIGHT]; i++) {
    for (int64_t j = 0; j < conv->w->layout.shape[WIDTH]; j++) {
      const int64_t row = input_under(conv, HEIGHT, at[HEIGHT], i);
      const int64_t column = input_under(conv, WIDTH, at[WIDTH], j);
      if (row == NONE || column == NONE) continue;
      for (int64_t c = 0; c < inputs_per_group(conv); c++)
        sum += load(conv->x, image_offset(conv->x, at[BATCH], first_channel + c, row, column)) *
               load(conv->w, image_offset(conv->w, filter, c, i, j));
    }
  }
  return sum;
}

void etude_reference_conv(const kernel_call *call) {
  const tensor *bias = &call->in[2];
  const tensor *y = &call->out[0];
  const convolution conv = {&call->attributes, .x = &call->in[0], .w = &call->in[1], .y = y};
  for (position at = first_in(&y->layout); !at.done; advance(&at))
    store(y, offset_at(y, &at),
          output_element(&conv, at.index) + load_or(bias, at.index[CHANNEL], 0));
}

static double input_grad_element(const convolution *conv, const int64_t *at) {
  const int64_t c = at[CHANNEL] % inputs_per_group(conv);
  const int64_t first_filter = at[CHANNEL] / inputs_per_group(conv) * filters_per_group(conv);
  const int64_t end_filter = first_filter + filters_per_group(conv);
  double sum = 0;
  for (int64_t i = 0; i < conv->w->layout.shape[HEIGHT]; i++) {
    for (int64_t j = 0; j < conv->w->layout.shape[WIDTH]; j++) {
      const int64_t row = output_over(conv, HEIGHT, at[HEIGHT], i);
      const int64_t column = output_over(conv, WIDTH, at[WIDTH], j);
      if (row == NONE || column == NONE) continue;
      for (int64_t filter = first_filter; filter < end_filter; filter++)
        sum += load(conv->y, image_offset(conv->y, at[BATCH], filter, row, column)) *
               load(conv->w, image_offset(conv->w, filter, c, i, j));
    }
  }
  return sum;
}

void etude_reference_conv_input_grad(const kernel_call *call) {
  const tensor *dx = &call->out[0];
  const convolution conv = {&call->attributes, .x = dx, .w = &call->in[1], .y = &call->in[0]};
  for (position at = first_in(&dx->layout); !at.done; advance(&at))
    store(dx, offset_at(dx, &at), input_grad_element(&conv, at.index));
}

static double weight_grad_element(const convolution *conv, const int64_t *at) {
  const int64_t channel = first_input_channel(conv, at[FILTER]) + at[GROUP_CHANNEL];
  double sum = 0;
  for (int64_t i = 0; i < conv->y->layout.shape[HEIGHT]; i++) {
    for (int64_t j = 0; j < conv->y->layout.shape[WIDTH]; j++) {
      const int64_t row = input_under(conv, HEIGHT, i, at[HEIGHT]);
      const int64_t column = input_under(conv, WIDTH, j, at[WIDTH]);
      if (row == NONE || column == NONE) continue;
      for (int64_t n = 0; n < conv->y->layout.shape[BATCH]; n++)
        sum += load(conv->y, image_offset(conv->y, n, at[FILTER], i, j)) *
               load(conv->x, image_offset(conv->x, n, channel, row, column));
    }
  }
  return sum;
}

static void bias_grad(const tensor *dbias, const tensor *dy) {
  const int64_t filters = dy->layout.shape[CHANNEL];
  const int64_t count = numel(dy);
  for (int64_t filter = 0; filter < filters; filter++) {
    double sum = 0;
    for (int64_t i = filter; i < count; i += filters) sum += load(dy, i);
    store(dbias, filter, sum);
  }
}

void etude_reference_conv_weight_grad(const kernel_call *call) {
  const tensor *dy = &call->in[0];
  const tensor *dw = &call->out[0];
  const tensor *dbias = &call->out[1];
  const convolution conv = {&call->attributes, .x = &call->in[1], .w = dw, .y = dy};
  for (position at = first_in(&dw->layout); !at.done; advance(&at))
    store(dw, offset_at(dw, &at), weight_grad_element(&conv, at.index));
  if (dbias->present) bias_grad(dbias, dy);
}
