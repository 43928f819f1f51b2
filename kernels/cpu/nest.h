/* A loop nest over operands of one shape, with its axes merged wherever the strides allow. */
#ifndef ETUDE_CPU_NEST_H
#define ETUDE_CPU_NEST_H

#include "base/layout.h"

enum { ETUDE_NEST_OPERANDS = 4 };

/** Axis 0 is the innermost loop. Axes from `rank` on have size 1 and stride 0. */
typedef struct etude_nest {
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
  int64_t strides[ETUDE_NEST_OPERANDS][ETUDE_MAX_RANK];
  int64_t count;
  /** The elements in a row, if the outermost loop is over rows; otherwise 0. The first n rows are
   *  then the first n * row_count elements. */
  int64_t row_count;
} etude_nest;

/** Follows the memory order of the first layout, which has elements. The others may be NULL. */
etude_nest etude_nest_of(const etude_layout *const layouts[ETUDE_NEST_OPERANDS]);

/** `lines` steps along the nest's axis 1, each of `width` steps along its axis 0. */
typedef struct etude_patch {
  int64_t offsets[ETUDE_NEST_OPERANDS]; /* in elements */
  int64_t lines, width;
} etude_patch;

typedef void etude_patch_visitor(const void *context, const etude_patch *patch);

/** Covers `count` elements from `first`, in the order of the loops. */
void etude_nest_walk(const etude_nest *nest, int64_t first, int64_t count,
                     etude_patch_visitor *visit, const void *context);

#endif
