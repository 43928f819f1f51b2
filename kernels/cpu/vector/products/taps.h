/* Which taps of a window reach each position of a convolution's result. The input's gradient is a
 * convolution too, by flipped weights, of a source that is spread out by the stride. */
#ifndef ETUDE_CPU_PRODUCTS_TAPS_H
#define ETUDE_CPU_PRODUCTS_TAPS_H

#include "cpu/vector/products/sizes.h"

/** Target i reads, by tap t, source (i * stride - padding + t * dilation) / spread if whole. */
typedef struct tap_axis {
  int64_t source, target, taps;
  int64_t stride, padding, dilation, spread;
  int64_t tap_step; /* between the taps that one target uses */
} tap_axis;

/** Targets, `spread` apart, that use the same taps. */
typedef struct tap_span {
  index_range targets, taps;
  int64_t source; /* of the first target's first tap */
} tap_span;

static inline tap_axis tap_axis_of(conv_axis axis, bool flipped) {
  if (!flipped)
    return (tap_axis){axis.x, axis.y, axis.taps, axis.stride, axis.padding, axis.dilation, 1, 1};
  const int64_t padding = (axis.taps - 1) * axis.dilation - axis.padding;
  int64_t step = 1;
  while (step * axis.dilation % axis.stride) step++;
  return (tap_axis){axis.y, axis.x, axis.taps, 1, padding, axis.dilation, axis.stride, step};
}

static inline tap_span span_of_one(const tap_axis *axis, int64_t target) {
  tap_span span = {.targets = {target, 1}};
  for (int64_t tap = 0; tap < axis->taps; tap++) {
    const int64_t place = target * axis->stride - axis->padding + tap * axis->dilation;
    if (place < 0 || place % axis->spread || place / axis->spread >= axis->source) continue;
    if (span.taps.count++) continue;
    span.taps.first = tap;
    span.source = place / axis->spread;
  }
  return span;
}

#endif
