/* The one inner loop of matmul and convolution: y[row][column] = sum of a[row][k] * b[k][column].
 *
 * Rows and k are each three nested axes of any strides, which is enough to read a convolution's
 * windows in place. Each element is summed in the order of k, whatever tile it falls in. */
#ifndef ETUDE_CPU_PRODUCTS_MULTIPLY_H
#define ETUDE_CPU_PRODUCTS_MULTIPLY_H

#include "cpu/vector/products/sizes.h"
#include "cpu/vector/simd.h"

#if ETUDE_LANES == 16 || defined(__aarch64__)
#define ETUDE_VECTOR_REGISTERS 32
#else
#define ETUDE_VECTOR_REGISTERS 16
#endif

enum {
  /** A full tile of sums takes three quarters of the registers. */
  TILE_ROWS = 6,
  PANEL_VECTORS = ETUDE_VECTOR_REGISTERS / 8,
  /** The columns that are computed together. */
  PANEL = PANEL_VECTORS * LANES,
  MULTIPLIES_PER_NANOSECOND = 5 * LANES,
};

typedef struct product_axis {
  int64_t count;
  int64_t a_stride;
  int64_t stride; /* in y for rows, and in b for k */
} product_axis;

typedef struct panel_product {
  float *y;
  const float *a;
  const float *b;                 /* its rows are read in whole vectors */
  const float *bias;              /* NULL for none */
  bool adds;                      /* to what y holds, in place of the bias */
  int columns;                    /* 1 to PANEL */
  product_axis rows[3], depth[3]; /* the slowest first */
} panel_product;

#define ONE_STEP ((product_axis){.count = 1})

/** May rewrite the product's axes. */
void ETUDE_ISA_NAME(multiply)(panel_product *product);

static inline void sum_lanes_in_range(const etude_stage_call *call, int64_t first, int64_t count) {
  float *total = etude_lane_partial(call, 0);
  for (int lane = 1; lane < call->lanes; lane++) {
    const float *partial = etude_lane_partial(call, lane);
    for (int64_t i = first; i < first + count; i += LANES)
      store(total + i, load(total + i) + load(partial + i));
  }
}

/** Adds every lane's partial result of `count` floats, in whole vectors, to the first. */
static inline float *sum_lanes(const etude_stage_call *call, int64_t count) {
  const double nanoseconds_each = 0.2;
  etude_split_merging(call, count, nanoseconds_each, sum_lanes_in_range);
  return etude_lane_partial(call, 0);
}

static inline int64_t whole_vectors(int64_t columns) {
  return etude_divide_up(columns, LANES) * LANES;
}

#endif
