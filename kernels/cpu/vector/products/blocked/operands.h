/* The operands of a blocked product, and the copies that bring a block of each into the cache. */
#ifndef ETUDE_CPU_BLOCKED_OPERANDS_H
#define ETUDE_CPU_BLOCKED_OPERANDS_H

#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/pack.h"

/** Position i reads, by tap t, pixel start + i * stride + t * dilation, or 0 if there is none. */
typedef struct window_axis {
  int64_t positions, taps;
  int64_t start, stride, dilation;
  int64_t pixels, step; /* the floats from one pixel to the next */
} window_axis;

/** Images as a matrix: a row for each position in each image, a column for each tap's channels. */
typedef struct image_windows {
  int64_t channels; /* 0 where an operand is a plain matrix */
  int64_t image_step;
  window_axis height, width;
} image_windows;

typedef struct block_operand {
  const float *first;
  int64_t row_stride, column_stride; /* of a plain matrix */
  image_windows windows;
} block_operand;

static inline block_operand plain_operand(const float *first, int64_t row_stride,
                                          int64_t column_stride) {
  return (block_operand){first, row_stride, column_stride, {0}};
}

static inline bool lies_by_columns(const block_operand *operand) {
  return !operand->windows.channels && operand->column_stride != 1;
}

/** Where a row starts, in floats. With windows, that may be outside the images. */
int64_t ETUDE_ISA_NAME(row_offset)(const block_operand *operand, int64_t row);

/** Copies a block into rows that lie `stride` apart. It may write a vector past the end of each. */
void ETUDE_ISA_NAME(copy_block)(float *to, int64_t stride, const block_operand *from,
                                index_range rows, index_range columns);

/** Copies a block into panels that lie `panel_floats` apart, each as `pack` makes it. `line` has
 *  room for one row and a vector more. */
void ETUDE_ISA_NAME(pack_block)(float *to, int64_t panel_floats, const block_operand *from,
                                index_range rows, index_range columns, float *line);

/** Runs of memory that will be read soon. They are only ever prefetched, so they may be wrong. */
typedef struct upcoming_runs {
  uintptr_t next;
  int64_t count, bytes, step;
} upcoming_runs;

upcoming_runs ETUDE_ISA_NAME(runs_of)(const block_operand *operand, index_range rows,
                                      index_range columns);

static inline void prefetch_runs(upcoming_runs *runs, int64_t count) {
  enum { SECOND_CACHE = 2 };
  for (; count > 0 && runs->count > 0; count--, runs->count--) {
    const uintptr_t end = runs->next + (uintptr_t)runs->bytes;
    for (uintptr_t at = runs->next & ~(uintptr_t)(ETUDE_CACHE_LINE - 1); at < end;
         at += ETUDE_CACHE_LINE)
      __builtin_prefetch((const void *)at, 0, SECOND_CACHE); /* NOLINT(performance-no-int-to-ptr) */
    runs->next += (uintptr_t)runs->step;
  }
}

#endif
