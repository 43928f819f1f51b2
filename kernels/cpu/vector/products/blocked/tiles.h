/* The inner loop of a blocked product. Both operands are packed, so every address in it is a
 * constant away from one of two pointers. */
#ifndef ETUDE_CPU_BLOCKED_TILES_H
#define ETUDE_CPU_BLOCKED_TILES_H

#include "cpu/vector/products/blocked/operands.h"

enum {
  /** A block of b stays in the second cache, which is larger on processors with wider vectors. */
  BLOCK_DEPTH = 320,
  BLOCK_COLUMNS = LANES == 16 ? 512 : 256,
  /** Between the packed rows of a: an odd number of cache lines, with a vector to spare. */
  A_STRIDE = BLOCK_DEPTH + 16,
};

/** TILE_ROWS rows of y, across one block of b. */
typedef struct tile_line {
  float *y[TILE_ROWS];
  const float *a, *b;
  const float *bias; /* NULL for none */
  bool adds;         /* to what y holds, in place of the bias */
  int64_t columns, depth, panel_floats;
  upcoming_runs upcoming;
  int64_t runs_a_tile; /* that are prefetched */
} tile_line;

void ETUDE_ISA_NAME(multiply_line)(tile_line *line);

#endif
