/* Products that are too large for the cache. A thread packs a block of b into its second cache, and
 * takes a past it a few rows at a time, each copied into the first. Threads share nothing. */
#ifndef ETUDE_CPU_BLOCKED_PRODUCT_H
#define ETUDE_CPU_BLOCKED_PRODUCT_H

#include "cpu/vector/products/blocked/tiles.h"

typedef struct product_shape {
  int64_t rows, columns, depth;
} product_shape;

/** y = a * b + bias. The columns of y are adjacent. */
typedef struct blocked_product {
  product_shape shape;
  block_operand y, a, b;
  const float *bias; /* NULL for none */
  bool adds;         /* to what y holds, in place of the bias */
} blocked_product;

/** How each of `count` products is cut among the threads. Only the pieces of the depth affect the
 *  result's bits. All but the first of those are summed in the stage's shared memory. */
typedef struct product_grid {
  int64_t count;
  product_shape pieces;
} product_grid;

/** For products of about this shape. Needs the stage's time, and gives it scratch memory. */
product_grid ETUDE_ISA_NAME(plan_products)(const etude_cpu *cpu, etude_stage *stage, int64_t count,
                                           product_shape shape);

/** For one product with a plain y, whose depth may be cut too. Gives the stage shared memory. */
product_grid ETUDE_ISA_NAME(plan_one_product)(const etude_cpu *cpu, etude_stage *stage,
                                              product_shape shape);

typedef blocked_product product_finder(const etude_stage_call *call, const void *context,
                                       int64_t index);

void ETUDE_ISA_NAME(run_products)(const etude_stage_call *call, product_grid grid,
                                  product_finder *find, const void *context);

/* A worker's scratch memory: a block of b, a strip of a, and a spare row. */
enum {
  /** A transposed a is copied in strips that use whole cache lines of it. */
  STRIP_ROWS = 8 * TILE_ROWS,
  /** The spare cache line keeps the panels from crowding one set of the cache. */
  PANEL_GAP = 16,
  B_FLOATS = (BLOCK_DEPTH * PANEL + PANEL_GAP) * (BLOCK_COLUMNS / PANEL),
  STRIP_FLOATS = STRIP_ROWS * A_STRIDE,
  PRODUCT_SCRATCH_FLOATS = B_FLOATS + STRIP_FLOATS + BLOCK_COLUMNS + LANES,
};

#endif
