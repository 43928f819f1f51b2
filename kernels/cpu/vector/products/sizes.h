/* The sizes of a matmul or convolution task, for our kernels and for oneDNN. */
#ifndef ETUDE_CPU_PRODUCTS_SIZES_H
#define ETUDE_CPU_PRODUCTS_SIZES_H

#include "cpu/planning.h"
#include "cpu/split.h"

/** Weights up to this size stay in a core's cache while tiles of a batch stream past. */
enum { CACHED_WEIGHT_BYTES = 256 * 1024 };

/** Rounded up as a stage's memory must be. */
static inline size_t float_bytes(int64_t count) {
  return etude_padded_bytes(count, sizeof(float));
}

typedef struct index_range {
  int64_t first, count;
} index_range;

/** Piece `index` of `total` items cut into `pieces` that differ by one at most. */
static inline index_range even_piece(int64_t total, int64_t pieces, int64_t index) {
  const int64_t size = total / pieces;
  const int64_t larger = total % pieces;
  return (index_range){index * size + etude_least(index, larger), size + (index < larger)};
}

static inline char *worker_scratch(const etude_stage_call *call, int worker) {
  return call->scratch + (size_t)worker * call->stage->scratch_bytes;
}

static inline int64_t busy_among(const etude_stage *stage, int threads) {
  enum { LEAST_PART_NANOSECONDS = 6000 };
  if (stage->nanoseconds < ETUDE_SHARED_NANOSECONDS) return 1;
  const double parts = stage->nanoseconds / LEAST_PART_NANOSECONDS;
  return parts >= threads ? threads : (int64_t)parts;
}

/** How many threads a stage can keep busy. */
static inline int64_t useful_threads(const etude_cpu *cpu, const etude_stage *stage) {
  return busy_among(stage, etude_threads_count(cpu->threads));
}

/** Likewise, for a choice that affects a result's bits. */
static inline int64_t useful_ways(const etude_cpu *cpu, const etude_stage *stage) {
  return busy_among(stage, etude_ways(cpu));
}

/** As etude_threads_run, but tiny work stays on the calling thread. */
static inline void run_parts(const etude_stage_call *call, int64_t parts, etude_part *part,
                             void *job) {
  if (parts > 1 && useful_threads(call->cpu, call->stage) > 1) {
    etude_threads_run(call->cpu->threads, parts, part, job);
    return;
  }
  for (int64_t index = 0; index < parts; index++) part(job, index, 0);
}

static inline bool has_input(const etude_task *task, int index) {
  return index < task->inputs && task->in[index].buffer != ETUDE_ABSENT;
}

static inline bool has_output(const etude_task *task, int index) {
  return index < task->outputs && task->out[index].buffer != ETUDE_ABSENT;
}

typedef struct matmul_sizes {
  int64_t batch, rows, columns, depth;
  int64_t a_row, a_depth, b_depth, b_column; /* strides */
} matmul_sizes;

static inline matmul_sizes matmul_sizes_of(const etude_task *task) {
  const etude_layout *a = &task->in[0].layout;
  const etude_layout *b = &task->in[1].layout;
  const int last = a->rank - 1;
  matmul_sizes sizes = {
      .batch = 1,
      .rows = a->shape[last - 1],
      .columns = b->shape[last],
      .depth = a->shape[last],
      .a_row = a->strides[last - 1],
      .a_depth = a->strides[last],
      .b_depth = b->strides[last - 1],
      .b_column = b->strides[last],
  };
  for (int axis = 0; axis < last - 1; axis++) sizes.batch *= a->shape[axis];
  return sizes;
}

static inline double matmul_multiplies(const matmul_sizes *sizes) {
  return (double)(sizes->batch * sizes->rows * sizes->columns) * (double)sizes->depth;
}

/** Where matrix `index` of a batch starts. */
static inline int64_t matrix_offset(const etude_layout *layout, int64_t index) {
  int64_t offset = 0;
  for (int axis = layout->rank - 3; axis >= 0; axis--) {
    offset += index % layout->shape[axis] * layout->strides[axis];
    index /= layout->shape[axis];
  }
  return offset;
}

/** The pieces into which each matrix of y is cut. */
typedef struct matmul_grid {
  int64_t rows, columns;
} matmul_grid;

/** Aims at `parts` in all, as near to square as can be, since each packs its own operands. */
static inline matmul_grid matmul_grid_of(const matmul_sizes *sizes, int64_t parts,
                                         int64_t least_rows, int64_t least_columns) {
  matmul_grid grid = {1, 1};
  int64_t wanted = etude_divide_up(parts, sizes->batch);
  for (int64_t factor = 2; wanted > 1;) {
    if (wanted % factor) {
      factor++;
      continue;
    }
    wanted /= factor;
    const bool wide = sizes->columns / grid.columns >= sizes->rows / grid.rows;
    if (wide && grid.columns * factor <= etude_divide_up(sizes->columns, least_columns)) {
      grid.columns *= factor;
    } else {
      grid.rows = etude_least(grid.rows * factor, etude_divide_up(sizes->rows, least_rows));
    }
  }
  return grid;
}

typedef struct conv_axis {
  int64_t x, y, taps, stride, padding, dilation;
} conv_axis;

/** In the forward convolution's terms, whichever of the three kernels the task is. */
typedef struct conv_sizes {
  int64_t batch, groups, x_channels, y_channels;
  conv_axis height, width;
} conv_sizes;

static inline conv_sizes conv_sizes_of(const etude_task *task) {
  const int64_t *x = task->in[0].layout.shape;
  const int64_t *w = task->in[1].layout.shape;
  const int64_t *y = task->out[0].layout.shape;
  if (task->kernel != ETUDE_KERNEL_CONV) y = task->in[0].layout.shape;
  if (task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD) x = task->out[0].layout.shape;
  if (task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD) {
    x = task->in[1].layout.shape;
    w = task->out[0].layout.shape;
  }
  const etude_attributes *by = &task->attributes;
  return (conv_sizes){
      .batch = x[0],
      .groups = by->groups,
      .x_channels = x[1],
      .y_channels = y[1],
      .height = {x[2], y[2], w[2], by->stride[0], by->padding[0], by->dilation[0]},
      .width = {x[3], y[3], w[3], by->stride[1], by->padding[1], by->dilation[1]},
  };
}

/** Whether each pixel of y comes from the same pixel of x alone. */
static inline bool is_pointwise(const conv_sizes *sizes) {
  const conv_axis *height = &sizes->height;
  const conv_axis *width = &sizes->width;
  return height->taps * width->taps * height->stride * width->stride == 1 && !height->padding &&
         !width->padding;
}

static inline int64_t conv_weights(const conv_sizes *sizes) {
  return sizes->y_channels * sizes->height.taps * sizes->width.taps * sizes->x_channels /
         sizes->groups;
}

static inline double conv_multiplies(const conv_sizes *sizes) {
  return (double)(sizes->batch * sizes->height.y * sizes->width.y) * (double)conv_weights(sizes);
}

#endif
