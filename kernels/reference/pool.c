#include "reference/kernel.h"

#include <math.h>

/** x and y, or in their places the gradients that have their shapes. */
typedef struct pooling {
  const etude_attributes *attributes;
  const tensor *x, *y;
} pooling;

/** The rows or columns of x that one output covers. */
typedef struct span {
  int64_t first, end;
  int64_t counted; /* how many of them a mean divides by */
} span;

static span unpadded_span(const pooling *pool, int axis, int64_t output) {
  const etude_attributes *by = pool->attributes;
  const int side = axis - HEIGHT;
  const int64_t inputs = pool->x->layout.shape[axis];
  const int64_t start = output * by->stride[side] - by->padding[side];
  const int64_t stop = start + by->window[side];
  const int64_t first = start > 0 ? start : 0;
  const int64_t end = stop < inputs ? stop : inputs;
  return (span){first, end, end - first};
}

static span adaptive_span(const pooling *pool, int axis, int64_t output) {
  const int64_t inputs = pool->x->layout.shape[axis];
  const int64_t outputs = pool->y->layout.shape[axis];
  const int64_t first = output * inputs / outputs;
  const int64_t end = ((output + 1) * inputs + outputs - 1) / outputs;
  return (span){first, end, end - first};
}

static span averaged_span(const pooling *pool, int axis, int64_t output) {
  const etude_attributes *by = pool->attributes;
  if (by->variant == ETUDE_AVERAGE_ADAPTIVE) return adaptive_span(pool, axis, output);
  span covered = unpadded_span(pool, axis, output);
  if (by->variant == ETUDE_AVERAGE_WINDOW) covered.counted = by->window[axis - HEIGHT];
  return covered;
}

static bool covers(span covered, int64_t input) {
  return input >= covered.first && input < covered.end;
}

void etude_reference_max_pool(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  const tensor *winners = &call->out[1];
  const pooling pool = {&call->attributes, x, y};
  const int64_t width = x->layout.shape[WIDTH];

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const span rows = unpadded_span(&pool, HEIGHT, at.index[HEIGHT]);
    const span columns = unpadded_span(&pool, WIDTH, at.index[WIDTH]);
    double best = -INFINITY;
    int64_t winner = rows.first * width + columns.first;
    for (int64_t h = rows.first; h < rows.end; h++) {
      for (int64_t w = columns.first; w < columns.end; w++) {
        const double value = load(x, image_offset(x, at.index[BATCH], at.index[CHANNEL], h, w));
        if (isnan(best) || value <= best) continue;
        best = value;
        winner = h * width + w;
      }
    }
    store(y, offset_at(y, &at), best);
    if (winners->present) store_integer(winners, offset_at(winners, &at), winner);
  }
}

/* Sees an image as [N, C, H * W]. */
static void merge_pixels(tensor *image) {
  const int64_t *shape = image->layout.shape;
  const int64_t merged[] = {shape[BATCH], shape[CHANNEL], shape[HEIGHT] * shape[WIDTH]};
  image->layout = etude_channels_last(image->layout.dtype, 3, merged);
}

/* Given its winners, max pooling is a gather along the pixels. */
void etude_reference_max_pool_grad(const kernel_call *call) {
  kernel_call scatter = *call;
  scatter.attributes.axis = 2;
  merge_pixels(&scatter.in[0]);
  merge_pixels(&scatter.in[1]);
  merge_pixels(&scatter.out[0]);
  etude_reference_scatter_add(&scatter);
}

void etude_reference_avg_pool(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  const pooling pool = {&call->attributes, x, y};

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const span rows = averaged_span(&pool, HEIGHT, at.index[HEIGHT]);
    const span columns = averaged_span(&pool, WIDTH, at.index[WIDTH]);
    double sum = 0;
    for (int64_t h = rows.first; h < rows.end; h++)
      for (int64_t w = columns.first; w < columns.end; w++)
        sum += load(x, image_offset(x, at.index[BATCH], at.index[CHANNEL], h, w));
    store(y, offset_at(y, &at), sum / (double)(rows.counted * columns.counted));
  }
}

void etude_reference_avg_pool_grad(const kernel_call *call) {
  const tensor *dy = &call->in[0];
  const tensor *dx = &call->out[0];
  const pooling pool = {&call->attributes, dx, dy};

  for (position at = first_in(&dx->layout); !at.done; advance(&at)) {
    double sum = 0;
    for (int64_t h = 0; h < dy->layout.shape[HEIGHT]; h++) {
      const span rows = averaged_span(&pool, HEIGHT, h);
      if (!covers(rows, at.index[HEIGHT])) continue;
      for (int64_t w = 0; w < dy->layout.shape[WIDTH]; w++) {
        const span columns = averaged_span(&pool, WIDTH, w);
        if (!covers(columns, at.index[WIDTH])) continue;
        sum += load(dy, image_offset(dy, at.index[BATCH], at.index[CHANNEL], h, w)) /
               (double)(rows.counted * columns.counted);
      }
    }
    store(dx, offset_at(dx, &at), sum);
  }
}
