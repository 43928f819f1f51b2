#include "cpu/vector/products/blocked/product.h"

#include "cpu/vector/lanes.h"

typedef struct product_job {
  const etude_stage_call *call;
  product_grid grid;
  product_finder *find;
  const void *context;
} product_job;

typedef struct product_box {
  index_range rows, columns, depth;
} product_box;

typedef struct product_memory {
  float *b, *strip, *spare_row;
} product_memory;

/** Piece `index` of a range that is cut at multiples of `grain`. */
static index_range piece_of(index_range whole, int64_t grain, int64_t pieces, int64_t index) {
  const index_range grains = even_piece(etude_divide_up(whole.count, grain), pieces, index);
  const int64_t first = etude_least(grains.first * grain, whole.count);
  return (index_range){whole.first + first, etude_least(grains.count * grain, whole.count - first)};
}

/* Rows past the end are multiplied too. They are zeros, and land in the spare row. */
static void multiply_strip(const blocked_product *product, const product_box *box,
                           const product_memory *memory, tile_line *line) {
  const index_range rows = box->rows;
  ETUDE_ISA_NAME(copy_block)(memory->strip, A_STRIDE, &product->a, rows, box->depth);
  for (int64_t row = rows.count; row % TILE_ROWS; row++)
    memset(memory->strip + row * A_STRIDE, 0, sizeof(float) * (size_t)box->depth.count);

  float *y = (float *)product->y.first + box->columns.first;
  for (int64_t first = 0; first < rows.count; first += TILE_ROWS) {
    for (int i = 0; i < TILE_ROWS; i++) {
      line->y[i] = first + i < rows.count
                       ? y + ETUDE_ISA_NAME(row_offset)(&product->y, rows.first + first + i)
                       : memory->spare_row;
    }
    line->a = memory->strip + first * A_STRIDE;
    ETUDE_ISA_NAME(multiply_line)(line);
  }
}

static void multiply_block(const blocked_product *product, const product_box *box, bool adds,
                           const product_memory *memory) {
  tile_line line = {
      .b = memory->b,
      .bias = product->bias ? product->bias + box->columns.first : NULL,
      .adds = adds,
      .columns = box->columns.count,
      .depth = box->depth.count,
      .panel_floats = box->depth.count * PANEL + PANEL_GAP,
  };
  ETUDE_ISA_NAME(pack_block)
  (memory->b, line.panel_floats, &product->b, box->depth, box->columns, memory->spare_row);

  const int64_t strip_rows = lies_by_columns(&product->a) ? STRIP_ROWS : TILE_ROWS;
  const int64_t tiles = strip_rows / TILE_ROWS * etude_greatest(line.columns / PANEL, 1);
  const int64_t end = box->rows.first + box->rows.count;
  product_box strip = *box;
  for (int64_t first = box->rows.first; first < end; first += strip_rows) {
    const index_range next = {first + strip_rows,
                              etude_least(strip_rows, end - first - strip_rows)};
    line.upcoming = ETUDE_ISA_NAME(runs_of)(&product->a, next, box->depth);
    line.runs_a_tile = etude_divide_up(line.upcoming.count, tiles);
    strip.rows = (index_range){first, etude_least(strip_rows, end - first)};
    multiply_strip(product, &strip, memory, &line);
  }
}

static void multiply_piece(const blocked_product *product, const product_box *piece,
                           float *scratch) {
  enum { DEPTH_GRAIN = 16 };
  const product_memory memory = {scratch, scratch + B_FLOATS, scratch + B_FLOATS + STRIP_FLOATS};
  const int64_t column_blocks = etude_divide_up(piece->columns.count, BLOCK_COLUMNS);
  const int64_t depth_blocks = etude_greatest(1, etude_divide_up(piece->depth.count, BLOCK_DEPTH));
  product_box block = *piece;
  for (int64_t j = 0; j < column_blocks; j++) {
    block.columns = piece_of(piece->columns, PANEL, column_blocks, j);
    for (int64_t k = 0; k < depth_blocks; k++) {
      block.depth = piece_of(piece->depth, DEPTH_GRAIN, depth_blocks, k);
      multiply_block(product, &block, product->adds || k > 0, &memory);
    }
  }
}

static float *partial_sums(const product_job *job, product_shape shape, int64_t depth_piece) {
  return (float *)job->call->shared + (depth_piece - 1) * shape.rows * shape.columns;
}

static void multiply_part(void *context, int64_t index, int worker) {
  const product_job *job = context;
  const product_shape pieces = job->grid.pieces;
  const int64_t line = index / pieces.columns;
  const int64_t layer = line / pieces.rows;
  const int64_t depth_piece = layer % pieces.depth;
  blocked_product product = job->find(job->call, job->context, layer / pieces.depth);
  const product_shape shape = product.shape;
  const product_box piece = {
      piece_of((index_range){0, shape.rows}, TILE_ROWS, pieces.rows, line % pieces.rows),
      piece_of((index_range){0, shape.columns}, PANEL, pieces.columns, index % pieces.columns),
      even_piece(shape.depth, pieces.depth, depth_piece),
  };
  if (piece.rows.count == 0) return;
  if (depth_piece > 0) {
    product.y = plain_operand(partial_sums(job, shape, depth_piece), shape.columns, 1);
    product.bias = NULL;
    product.adds = false;
  }
  multiply_piece(&product, &piece, (float *)worker_scratch(job->call, worker));
}

static int64_t merging_parts(const product_job *job) {
  return etude_threads_count(job->call->cpu->threads);
}

static void merge_part(void *context, int64_t index, int worker) {
  (void)worker;
  const product_job *job = context;
  const blocked_product product = job->find(job->call, job->context, 0);
  const product_shape shape = product.shape;
  const index_range rows = even_piece(shape.rows, merging_parts(job), index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    float *y = (float *)product.y.first + row * product.y.row_stride;
    for (int64_t piece = 1; piece < job->grid.pieces.depth; piece++) {
      const float *terms = partial_sums(job, shape, piece) + row * shape.columns;
      FOR_EACH_VECTOR(shape.columns, {
        store_lanes(y + at, load_lanes(y + at, lanes) + load_lanes(terms + at, lanes), lanes);
      });
    }
  }
}

void ETUDE_ISA_NAME(run_products)(const etude_stage_call *call, product_grid grid,
                                  product_finder *find, const void *context) {
  product_job job = {call, grid, find, context};
  const product_shape pieces = grid.pieces;
  run_parts(call, grid.count * pieces.rows * pieces.columns * pieces.depth, multiply_part, &job);
  if (pieces.depth > 1) run_parts(call, merging_parts(&job), merge_part, &job);
}
