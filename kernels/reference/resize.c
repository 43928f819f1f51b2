/* Nearest and bilinear resizing. Each axis is treated by itself, and the two shares multiply. */
#include "reference/kernel.h"

#include <math.h>

/** The two input positions around an output position, and the second one's share. */
typedef struct taps {
  int64_t position[2];
  double fraction;
} taps;

static taps taps_of(const kernel_call *call, int64_t output, int64_t inputs, int64_t outputs) {
  if (call->attributes.variant == ETUDE_NEAREST) {
    const int64_t nearest = output * inputs / outputs;
    return (taps){{nearest, nearest}, 0};
  }
  const double center = fmax(((double)output + 0.5) * (double)inputs / (double)outputs - 0.5, 0);
  const int64_t first = (int64_t)center;
  if (first + 1 >= inputs) return (taps){{first, first}, 0};
  return (taps){{first, first + 1}, center - (double)first};
}

static taps taps_along(const kernel_call *call, const tensor *x, const tensor *y, int axis,
                       int64_t output) {
  return taps_of(call, output, x->layout.shape[axis], y->layout.shape[axis]);
}

static double share_of(taps around, int64_t input) {
  if (input == around.position[0]) return 1 - around.fraction;
  return input == around.position[1] ? around.fraction : 0;
}

void etude_reference_resize(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const int64_t n = at.index[BATCH];
    const int64_t c = at.index[CHANNEL];
    const taps rows = taps_along(call, x, y, HEIGHT, at.index[HEIGHT]);
    const taps columns = taps_along(call, x, y, WIDTH, at.index[WIDTH]);
    if (call->attributes.variant == ETUDE_NEAREST) {
      copy_element(y, offset_at(y, &at), x,
                   image_offset(x, n, c, rows.position[0], columns.position[0]));
      continue;
    }
    double sum = 0;
    for (int64_t h = rows.position[0]; h <= rows.position[1]; h++)
      for (int64_t w = columns.position[0]; w <= columns.position[1]; w++)
        sum += share_of(rows, h) * share_of(columns, w) * load(x, image_offset(x, n, c, h, w));
    store(y, offset_at(y, &at), sum);
  }
}

void etude_reference_resize_grad(const kernel_call *call) {
  const tensor *dy = &call->in[0];
  const tensor *dx = &call->out[0];
  for (position at = first_in(&dx->layout); !at.done; advance(&at)) {
    double sum = 0;
    for (int64_t h = 0; h < dy->layout.shape[HEIGHT]; h++) {
      const double row_share = share_of(taps_along(call, dx, dy, HEIGHT, h), at.index[HEIGHT]);
      for (int64_t w = 0; row_share != 0 && w < dy->layout.shape[WIDTH]; w++) {
        const double share = share_of(taps_along(call, dx, dy, WIDTH, w), at.index[WIDTH]);
        const int64_t from = image_offset(dy, at.index[BATCH], at.index[CHANNEL], h, w);
        if (share != 0) sum += row_share * share * load(dy, from);
      }
    }
    store(dx, offset_at(dx, &at), sum);
  }
}
