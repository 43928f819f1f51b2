/* The weight and bias gradients of a convolution, directly.
 *
 * They are summed transposed, in panels of [taps][x's channels][dy's channels] with one more row
 * for the bias, so that vectors run along dy's channels however few x has. Each block of pixels is
 * summed from zero and then added, which keeps the rounding error of a long sum small. */
#ifndef ETUDE_CPU_PRODUCTS_WEIGHT_SUMS_H
#define ETUDE_CPU_PRODUCTS_WEIGHT_SUMS_H

#include "cpu/vector/products/multiply.h"

/** Adjacent taps that lie inside x for the same positions of dy. */
typedef struct position_span {
  index_range taps, positions;
} position_span;

/** The state of the stage. */
typedef struct direct_weight_grad {
  conv_sizes sizes;
  int64_t inputs, outputs; /* the channels of one group, in x and dy */
  int64_t taps, panels;
  int64_t block_images, bands;      /* a block is a few images, or a band of one image's rows */
  int64_t input_parts, panel_parts; /* how a group is cut into regions */
  int64_t packed_pixel;             /* the stride of x's copy; 0 if x is read in place */
  size_t x_at, sums_at;             /* in scratch, after a block's panel of dy */
  int64_t row_spans, column_spans;
  position_span spans[]; /* the rows', then the columns' */
} direct_weight_grad;

/** Some of one group's channels of x, by some of its panels of dy, and their sums. */
typedef struct sum_region {
  int64_t group;
  index_range inputs, panels;
  float *sums;
} sum_region;

/** Adds the terms of the call's first `images`, in order. */
void ETUDE_ISA_NAME(add_to_region)(const etude_stage_call *call, const sum_region *region,
                                   int64_t images, char *scratch);

/** Writes a region's sums to their places in dw and dbias. */
void ETUDE_ISA_NAME(write_region)(const etude_stage_call *call, const sum_region *region);

/** How many rows of x lie under so many of dy, counting padding. */
static inline int64_t reach_of(const conv_axis *axis, int64_t positions) {
  return (positions - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

#endif
