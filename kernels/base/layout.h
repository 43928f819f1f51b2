/* Where a tensor's elements lie, relative to its first one. */
#ifndef ETUDE_BASE_LAYOUT_H
#define ETUDE_BASE_LAYOUT_H

#include "base/dtype.h"

/** Strides count elements and are never negative; 0 repeats an element along that axis. The stride
 *  of an axis of size 1 means nothing. Rank 0 is one element. */
typedef struct etude_layout {
  etude_dtype dtype;
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
  int64_t strides[ETUDE_MAX_RANK];
} etude_layout;

/** The last axis varies fastest. */
etude_layout etude_row_major(etude_dtype dtype, int rank, const int64_t *shape);

/** Axis 1 varies fastest and the rest are row-major: [N, C, H, W] lies in memory as N, H, W, C. */
etude_layout etude_channels_last(etude_dtype dtype, int rank, const int64_t *shape);

/** A layout of `shape` without gaps, whose axes lie in memory in the same order as `model`'s. */
etude_layout etude_dense_like(const etude_layout *model, etude_dtype dtype, const int64_t *shape);

/** Lists the axes from the slowest in memory to the fastest. */
void etude_memory_order(const etude_layout *layout, int *axes);

int64_t etude_numel(const etude_layout *layout);
bool etude_same_shape(const etude_layout *a, const etude_layout *b);

/** Whether the shapes are equal and each element has the same place in both. */
bool etude_same_placement(const etude_layout *a, const etude_layout *b);

bool etude_is_row_major(const etude_layout *layout);
bool etude_is_channels_last(const etude_layout *layout);

/** Whether the elements fill a block exactly once each, in any order of axes. */
bool etude_is_dense(const etude_layout *layout);

typedef struct etude_description {
  char text[16 + 22 * ETUDE_MAX_RANK];
} etude_description;

/** For messages: "float32[32, 8]". */
etude_description etude_describe(const etude_layout *layout);

#endif
