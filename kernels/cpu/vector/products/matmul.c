/* Matmul by register tiles. The depth alone says how a sum is cut, so y can be divided freely. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/pack.h"

enum {
  /* A block of a stays in the second cache, and on narrow vectors a panel of b in the first. */
  BLOCK_DEPTH = 256,
  BLOCK_ROWS = 40 * TILE_ROWS,
  /** Steps of more floats than this would crowd a few sets of the cache. */
  FAR_STRIDE = 128,
};

typedef struct tiled_matmul {
  matmul_sizes sizes;
  int64_t depth_blocks;
  matmul_grid grid; /* in `run` */
  bool packs_a;
  int64_t panel_floats; /* of scratch, which a's block follows */
} tiled_matmul;

/** A rectangle of one matrix of y, and the operands' first elements for it. */
typedef struct matmul_block {
  float *y;
  const float *a, *b, *bias;
  int64_t rows, columns;
} matmul_block;

static bool packs_b(const matmul_sizes *sizes, int64_t rows, int64_t columns) {
  if (sizes->b_column != 1 || columns % LANES) return true;
  if (sizes->b_depth <= PANEL) return false;
  return rows > (sizes->b_depth > FAR_STRIDE ? 1 : 8) * (int64_t)TILE_ROWS;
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
    const int64_t columns = least(PANEL, block->columns - column);
    strided_matrix b = {block->b + depth.first * sizes->b_depth + column * sizes->b_column,
                        depth.count, columns, sizes->b_depth, sizes->b_column};
    if (packs_b(sizes, block->rows, columns)) {
      ETUDE_ISA_NAME(pack)(scratch, &b);
      b.first = scratch;
      b.row_stride = whole_vectors(columns);
    }
    panel_product product = {
        .y = block->y + column,
        .a = a.first,
        .b = b.first,
        .bias = block->bias ? block->bias + column : NULL,
        .adds = depth.first > 0,
        .columns = (int)columns,
        .rows = {ONE_STEP, ONE_STEP, {a.rows, a.row_stride, sizes->columns}},
        .depth = {ONE_STEP, ONE_STEP, {depth.count, a.column_stride, b.row_stride}},
    };
    ETUDE_ISA_NAME(multiply)(&product);
  }
}

static void multiply_block(const etude_stage_call *call, int64_t matrix, index_range rows,
                           index_range columns, char *scratch) {
  const tiled_matmul *plan = call->stage->state;
  const matmul_sizes *sizes = &plan->sizes;
  const etude_task *task = call->stage->task;
  const etude_arguments *arguments = &call->arguments;
  const float *a = (const float *)arguments->in[0] + matrix_offset(&task->in[0].layout, matrix);
  const float *b = (const float *)arguments->in[1] + matrix_offset(&task->in[1].layout, matrix);
  float *y = (float *)arguments->out[0] + matrix * sizes->rows * sizes->columns;

  const int64_t row_blocks = divide_up(rows.count, BLOCK_ROWS);
  for (int64_t i = 0; i < row_blocks; i++) {
    const index_range piece = even_piece(rows.count, row_blocks, i);
    const int64_t row = rows.first + piece.first;
    const matmul_block block = {
        .y = y + row * sizes->columns + columns.first,
        .a = a + row * sizes->a_row,
        .b = b + columns.first * sizes->b_column,
        .bias = has_input(task, 2) ? (const float *)arguments->in[2] + columns.first : NULL,
        .rows = piece.count,
        .columns = columns.count,
    };
    for (int64_t k = 0; k < plan->depth_blocks; k++) {
      const index_range depth = even_piece(sizes->depth, plan->depth_blocks, k);
      multiply_panels(plan, &block, depth, (float *)scratch);
    }
  }
}

static void multiply_part(void *job, int64_t index, int worker) {
  const etude_stage_call *call = job;
  const tiled_matmul *plan = call->stage->state;
  const int64_t line = index / plan->grid.columns;
  const index_range rows = even_piece(plan->sizes.rows, plan->grid.rows, line % plan->grid.rows);
  const index_range panels = even_piece(divide_up(plan->sizes.columns, PANEL), plan->grid.columns,
                                        index % plan->grid.columns);
  const int64_t first = panels.first * PANEL;
  const index_range columns = {first, least(panels.count * PANEL, plan->sizes.columns - first)};
  multiply_block(call, line / plan->grid.rows, rows, columns, worker_scratch(call, worker));
}

static etude_status run(const etude_stage_call *call) {
  const tiled_matmul *plan = call->stage->state;
  const int64_t parts = plan->sizes.batch * plan->grid.rows * plan->grid.columns;
  run_parts(call, parts, multiply_part, (void *)call);
  return ETUDE_OK;
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const matmul_sizes *sizes = &((const tiled_matmul *)call->stage->state)->sizes;
  const index_range columns = {0, sizes->columns};
  if (call->stage->task->out[0].layout.rank == 2) {
    multiply_block(call, 0, (index_range){0, tile.rows}, columns, call->scratch);
    return true;
  }
  const int64_t matrices = tile.rows * (sizes->batch / call->stage->rows);
  for (int64_t matrix = 0; matrix < matrices; matrix++)
    multiply_block(call, matrix, (index_range){0, sizes->rows}, columns, call->scratch);
  return true;
}

static void offer_stream(etude_stage *stage, const matmul_sizes *sizes) {
  const etude_layout *y = &stage->task->out[0].layout;
  const bool batched = y->rank > 2;
  if (float_bytes(sizes->depth * sizes->columns) > CACHED_WEIGHT_BYTES) return;
  if (!batched && sizes->a_depth != 1) return;
  stage->stream = stream;
  stage->rows = y->shape[0];
  stage->tile_rows = batched ? 1 : 8 * TILE_ROWS;
  stage->sliced_in[0] = stage->sliced_out[0] = true;
  stage->sliced_in[1] = batched;
}

etude_status ETUDE_ISA_NAME(plan_tiled_matmul)(etude_cpu *cpu, etude_stage *stage) {
  ETUDE_TRY(allocate_state(cpu, stage, sizeof(tiled_matmul)));
  tiled_matmul *plan = stage->state;
  const matmul_sizes sizes = plan->sizes = matmul_sizes_of(stage->task);
  plan->depth_blocks = divide_up(sizes.depth, BLOCK_DEPTH);
  plan->packs_a = sizes.a_depth > FAR_STRIDE && sizes.columns > PANEL;

  const int64_t depth = divide_up(sizes.depth, plan->depth_blocks);
  const int64_t a_floats = least(sizes.rows, BLOCK_ROWS) * (whole_vectors(depth) + LANES);
  plan->panel_floats = depth * PANEL;
  stage->scratch_bytes = float_bytes(plan->panel_floats + (plan->packs_a ? a_floats : 0));
  stage->nanoseconds = matmul_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->run = run;

  /* Spare parts even out the threads' loads, where each is still long. */
  const int64_t threads = useful_threads(cpu, stage);
  const bool spare = threads > 1 && stage->nanoseconds > 2e6 * (double)threads;
  plan->grid = matmul_grid_of(&sizes, spare ? 4 * threads : threads, TILE_ROWS, PANEL);
  offer_stream(stage, &sizes);
  return ETUDE_OK;
}
