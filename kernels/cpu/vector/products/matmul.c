/* Matmul by register tiles. The depth alone says how a sum is cut, so y can be divided freely, and
 * each piece can be computed in whichever way copies least. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/pack.h"

enum {
  /* A block of a stays in the second cache, and on narrow vectors a panel of b in the first. */
  BLOCK_DEPTH = 256,
  BLOCK_ROWS = 40 * TILE_ROWS,
  /** Steps of more floats than this would crowd a few sets of the cache. */
  FAR_STRIDE = 128,
  /** Transposing an element takes about as long as this many multiplications. */
  TRANSPOSE_COST = LANES / 2,
  /** With more rows than this, tiles of a stream share one packed copy of b. */
  FEW_ROWS = 64,
};

typedef struct tiled_matmul {
  matmul_sizes sizes;
  int64_t depth_blocks;
  matmul_grid grid; /* in `run` */
  bool packs_a;
  int64_t panel_floats; /* of scratch, which a block of a or of y follows */
} tiled_matmul;

/** A rectangle of one matrix of y, and the operands' first elements for it. */
typedef struct matmul_block {
  float *y;
  const float *a, *b, *bias;
  const float *packed_b; /* NULL unless all panels are packed already */
  int64_t rows, columns;
} matmul_block;

static bool packs_b(const matmul_sizes *sizes, int64_t rows, int64_t columns) {
  if (sizes->b_column != 1 || columns % LANES) return true;
  if (sizes->b_depth <= PANEL) return false;
  return rows > (sizes->b_depth > FAR_STRIDE ? 1 : 8) * (int64_t)TILE_ROWS;
}

static strided_matrix panel_of_b(const matmul_sizes *sizes, const matmul_block *block,
                                 index_range depth, int64_t column, float *scratch) {
  const int64_t columns = etude_least(PANEL, block->columns - column);
  const int64_t stride = whole_vectors(columns);
  if (block->packed_b) {
    const float *first = block->packed_b + column * sizes->depth + depth.first * stride;
    return (strided_matrix){first, depth.count, columns, stride, 1};
  }
  const strided_matrix b = {block->b + depth.first * sizes->b_depth + column * sizes->b_column,
                            depth.count, columns, sizes->b_depth, sizes->b_column};
  if (!packs_b(sizes, block->rows, columns)) return b;
  ETUDE_ISA_NAME(pack)(scratch, &b);
  return (strided_matrix){scratch, depth.count, columns, stride, 1};
}

static void multiply_panels(const tiled_matmul *plan, const matmul_block *block, index_range depth,
                            float *scratch) {
  const matmul_sizes *sizes = &plan->sizes;
  strided_matrix a = {block->a + depth.first * sizes->a_depth, block->rows, depth.count,
                      sizes->a_row, sizes->a_depth};
  if (plan->packs_a) {
    float *packed = scratch + plan->panel_floats;
    const int64_t stride = whole_vectors(depth.count) + LANES;
    ETUDE_ISA_NAME(copy_matrix)(packed, stride, &a);
    a = (strided_matrix){packed, a.rows, a.columns, stride, 1};
  }
  for (int64_t column = 0; column < block->columns; column += PANEL) {
    const strided_matrix b = panel_of_b(sizes, block, depth, column, scratch);
    panel_product product = {
        .y = block->y + column,
        .a = a.first,
        .b = b.first,
        .bias = block->bias ? block->bias + column : NULL,
        .adds = depth.first > 0,
        .columns = (int)b.columns,
        .rows = {ONE_STEP, ONE_STEP, {a.rows, a.row_stride, sizes->columns}},
        .depth = {ONE_STEP, ONE_STEP, {depth.count, a.column_stride, b.row_stride}},
    };
    ETUDE_ISA_NAME(multiply)(&product);
  }
}

static bool may_swap(const tiled_matmul *plan) {
  return plan->sizes.b_depth == 1 && plan->sizes.b_column != 1 && plan->depth_blocks == 1;
}

/** Whether transposing a few rows of a and of y beats transposing all of b. */
static bool swaps(const tiled_matmul *plan, const matmul_block *block) {
  if (!may_swap(plan) || block->packed_b || block->rows > FEW_ROWS) return false;
  const int64_t rows = block->rows;
  const int64_t columns = block->columns;
  const int64_t depth = plan->sizes.depth;
  return whole_vectors(rows) * columns * depth + TRANSPOSE_COST * rows * (depth + columns) <
         rows * whole_vectors(columns) * depth + TRANSPOSE_COST * depth * columns;
}

static void add_bias(const matmul_block *block, int64_t stride) {
  for (int64_t row = 0; row < block->rows; row++) {
    float *restrict y = block->y + row * stride;
    for (int64_t column = 0; column < block->columns; column++) y[column] += block->bias[column];
  }
}

/** Computes y's transpose, as b's transpose times a's. */
static void multiply_swapped(const tiled_matmul *plan, const matmul_block *block, float *scratch) {
  const matmul_sizes *sizes = &plan->sizes;
  float *transposed = scratch + plan->panel_floats;
  for (int64_t row = 0; row < block->rows; row += PANEL) {
    const int64_t rows = etude_least(PANEL, block->rows - row);
    const int64_t stride = whole_vectors(rows);
    const strided_matrix a = {block->a + row * sizes->a_row, sizes->depth, rows, sizes->a_depth,
                              sizes->a_row};
    ETUDE_ISA_NAME(pack)(scratch, &a);
    for (int64_t column = 0; column < block->columns; column += BLOCK_ROWS) {
      const int64_t columns = etude_least(BLOCK_ROWS, block->columns - column);
      panel_product product = {
          .y = transposed,
          .a = block->b + column * sizes->b_column,
          .b = scratch,
          .columns = (int)stride,
          .rows = {ONE_STEP, ONE_STEP, {columns, sizes->b_column, stride}},
          .depth = {ONE_STEP, ONE_STEP, {sizes->depth, 1, stride}},
      };
      ETUDE_ISA_NAME(multiply)(&product);
      const strided_matrix y = {transposed, rows, columns, 1, stride};
      ETUDE_ISA_NAME(copy_matrix)(block->y + row * sizes->columns + column, sizes->columns, &y);
    }
  }
  if (block->bias) add_bias(block, sizes->columns);
}

static matmul_block block_at(const etude_stage_call *call, int64_t matrix, index_range rows,
                             index_range columns) {
  const matmul_sizes *sizes = &((const tiled_matmul *)call->stage->state)->sizes;
  const etude_task *task = call->stage->task;
  const etude_arguments *arguments = &call->arguments;
  const int64_t a = matrix_offset(&task->in[0].layout, matrix) + rows.first * sizes->a_row;
  const int64_t b = matrix_offset(&task->in[1].layout, matrix) + columns.first * sizes->b_column;
  const int64_t y = (matrix * sizes->rows + rows.first) * sizes->columns + columns.first;
  return (matmul_block){
      .y = (float *)arguments->out[0] + y,
      .a = (const float *)arguments->in[0] + a,
      .b = (const float *)arguments->in[1] + b,
      .bias = has_input(task, 2) ? (const float *)arguments->in[2] + columns.first : NULL,
      .rows = rows.count,
      .columns = columns.count,
  };
}

static void multiply_block(const tiled_matmul *plan, matmul_block block, char *scratch) {
  if (swaps(plan, &block)) {
    multiply_swapped(plan, &block, (float *)scratch);
    return;
  }
  const int64_t rows = block.rows;
  const int64_t pieces = etude_divide_up(rows, BLOCK_ROWS);
  for (int64_t i = 0; i < pieces; i++) {
    const index_range range = even_piece(rows, pieces, i);
    matmul_block piece = block;
    piece.y += range.first * plan->sizes.columns;
    piece.a += range.first * plan->sizes.a_row;
    piece.rows = range.count;
    for (int64_t k = 0; k < plan->depth_blocks; k++) {
      const index_range depth = even_piece(plan->sizes.depth, plan->depth_blocks, k);
      multiply_panels(plan, &piece, depth, (float *)scratch);
    }
  }
}

static void multiply_part(void *job, int64_t index, int worker) {
  const etude_stage_call *call = job;
  const tiled_matmul *plan = call->stage->state;
  const int64_t line = index / plan->grid.columns;
  const index_range rows = even_piece(plan->sizes.rows, plan->grid.rows, line % plan->grid.rows);
  const index_range panels = even_piece(etude_divide_up(plan->sizes.columns, PANEL),
                                        plan->grid.columns, index % plan->grid.columns);
  const int64_t first = panels.first * PANEL;
  const index_range columns = {first,
                               etude_least(panels.count * PANEL, plan->sizes.columns - first)};
  multiply_block(plan, block_at(call, line / plan->grid.rows, rows, columns),
                 worker_scratch(call, worker));
}

static etude_status run(const etude_stage_call *call) {
  const tiled_matmul *plan = call->stage->state;
  const int64_t parts = plan->sizes.batch * plan->grid.rows * plan->grid.columns;
  run_parts(call, parts, multiply_part, (void *)call);
  return ETUDE_OK;
}

static etude_status pack_all_of_b(const etude_stage_call *call) {
  const matmul_sizes *sizes = &((const tiled_matmul *)call->stage->state)->sizes;
  for (int64_t column = 0; column < sizes->columns; column += PANEL) {
    const strided_matrix b = {(const float *)call->arguments.in[1] + column * sizes->b_column,
                              sizes->depth, etude_least(PANEL, sizes->columns - column),
                              sizes->b_depth, sizes->b_column};
    ETUDE_ISA_NAME(pack)((float *)call->shared + column * sizes->depth, &b);
  }
  return ETUDE_OK;
}

static bool stream_rows(const etude_stage_call *call, etude_tile tile) {
  const tiled_matmul *plan = call->stage->state;
  matmul_block block =
      block_at(call, 0, (index_range){0, tile.rows}, (index_range){0, plan->sizes.columns});
  if (call->stage->begin) block.packed_b = call->shared;
  multiply_block(plan, block, call->scratch);
  return true;
}

static bool stream_matrices(const etude_stage_call *call, etude_tile tile) {
  const tiled_matmul *plan = call->stage->state;
  const index_range rows = {0, plan->sizes.rows};
  const index_range columns = {0, plan->sizes.columns};
  for (int64_t i = 0; i < tile.rows * (plan->sizes.batch / call->stage->rows); i++)
    multiply_block(plan, block_at(call, i, rows, columns), call->scratch);
  return true;
}

static void offer_stream(etude_stage *stage, const matmul_sizes *sizes) {
  const etude_layout *y = &stage->task->out[0].layout;
  const bool batched = y->rank > 2;
  const size_t b_bytes = float_bytes(sizes->depth * whole_vectors(sizes->columns));
  if (b_bytes > CACHED_WEIGHT_BYTES || (!batched && sizes->a_depth != 1)) return;
  stage->rows = y->shape[0];
  stage->sliced_in[0] = stage->sliced_out[0] = true;
  stage->sliced_in[1] = batched;
  stage->stream = batched ? stream_matrices : stream_rows;
  stage->least_tile_rows = batched ? 1 : TILE_ROWS / 2;
  if (batched || sizes->rows <= FEW_ROWS) return;
  stage->begin = pack_all_of_b;
  stage->shared_bytes = b_bytes;
}

etude_status ETUDE_ISA_NAME(plan_tiled_matmul)(etude_cpu *cpu, etude_stage *stage) {
  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL, sizeof(tiled_matmul)));
  tiled_matmul *plan = stage->state;
  const matmul_sizes sizes = plan->sizes = matmul_sizes_of(stage->task);
  plan->depth_blocks = etude_divide_up(sizes.depth, BLOCK_DEPTH);
  plan->packs_a = sizes.a_depth > FAR_STRIDE && sizes.columns > PANEL;

  const int64_t depth = etude_divide_up(sizes.depth, plan->depth_blocks);
  const int64_t a_floats = etude_least(sizes.rows, BLOCK_ROWS) * (whole_vectors(depth) + LANES);
  const int64_t y_floats = etude_least(sizes.columns, BLOCK_ROWS) * PANEL;
  plan->panel_floats = depth * PANEL;
  stage->scratch_bytes =
      float_bytes(plan->panel_floats +
                  etude_greatest(plan->packs_a ? a_floats : 0, may_swap(plan) ? y_floats : 0));
  stage->nanoseconds = matmul_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->run = run;
  offer_stream(stage, &sizes);

  /* Spare parts even out the threads' loads, where each is still long. */
  const int64_t threads = useful_threads(cpu, stage);
  const bool spare = threads > 1 && stage->nanoseconds > 2e6 * (double)threads;
  plan->grid = matmul_grid_of(&sizes, spare ? 4 * threads : threads, TILE_ROWS, PANEL);
  return ETUDE_OK;
}
