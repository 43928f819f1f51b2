/* Cuts products among the threads. Small pieces even out the load, but each copies its own
 * operands, so the cut is the one whose estimated time is least. */
#include "cpu/vector/products/blocked/product.h"

/* Costs, in multiplications. */
enum {
  COPY_COST = LANES,      /* of an element of a or b */
  MERGE_COST = 4 * LANES, /* of an element of a partial sum */
  PART_COST = 1024 * LANES,
};

/** A piece's block of y is revisited for each block of the depth, and should stay in some cache. */
enum { MOST_ROWS = 2048, MOST_PARTS_A_THREAD = 16 };

typedef struct grid_search {
  int64_t count, threads;
  product_shape shape;
} grid_search;

typedef struct grid_choice {
  product_shape pieces;
  double time;
} grid_choice;

static double time_of(const grid_search *search, product_shape pieces) {
  const product_shape *shape = &search->shape;
  const int64_t rows = etude_divide_up(shape->rows, pieces.rows * TILE_ROWS) * TILE_ROWS;
  const int64_t columns = etude_divide_up(shape->columns, pieces.columns * PANEL) * PANEL;
  const int64_t depth = etude_divide_up(shape->depth, pieces.depth);
  const int64_t copies = rows * etude_divide_up(columns, BLOCK_COLUMNS) + columns;
  const int64_t merges = pieces.depth > 1 ? rows * columns : 0;
  const double part = (double)depth * (double)(rows * columns + COPY_COST * copies) +
                      (double)(MERGE_COST * merges + PART_COST);

  /* Threads seldom keep pace, so some of the last part is waited for. */
  const double waiting = search->threads > 1 ? 0.25 : 0;
  const int64_t parts = search->count * pieces.rows * pieces.columns * pieces.depth;
  return part * ((double)etude_divide_up(parts, search->threads) + waiting);
}

/** 1, 2, 3, 4, 6, 8, 12, 16... */
static int64_t next_count(int64_t count) {
  const bool is_power_of_two = (count & (count - 1)) == 0;
  return is_power_of_two ? count + etude_divide_up(count, 2) : count + count / 3;
}

static grid_choice best_with_depth(const grid_search *search, int64_t depth_pieces) {
  const int64_t tiles = etude_divide_up(search->shape.rows, TILE_ROWS);
  const int64_t panels = etude_divide_up(search->shape.columns, PANEL);
  const int64_t least_rows = etude_divide_up(search->shape.rows, MOST_ROWS);
  const int64_t most =
      etude_divide_up(MOST_PARTS_A_THREAD * search->threads, search->count * depth_pieces);
  grid_choice best = {{least_rows, 1, depth_pieces}, 0};
  best.time = time_of(search, best.pieces);
  for (int64_t columns = 1; columns <= etude_least(panels, most); columns = next_count(columns)) {
    for (int64_t more = 1; more * columns <= most; more = next_count(more)) {
      const product_shape pieces = {etude_least(more * least_rows, tiles), columns, depth_pieces};
      const double time = time_of(search, pieces);
      if (time < best.time) best = (grid_choice){pieces, time};
    }
  }
  return best;
}

product_grid ETUDE_ISA_NAME(plan_products)(const etude_cpu *cpu, etude_stage *stage, int64_t count,
                                           product_shape shape) {
  const grid_search search = {count, useful_threads(cpu, stage), shape};
  stage->scratch_bytes = float_bytes(PRODUCT_SCRATCH_FLOATS);
  return (product_grid){count, best_with_depth(&search, 1).pieces};
}

product_grid ETUDE_ISA_NAME(plan_one_product)(const etude_cpu *cpu, etude_stage *stage,
                                              product_shape shape) {
  grid_search search = {1, useful_ways(cpu, stage), shape};
  const int64_t most = etude_least(shape.depth / BLOCK_DEPTH, 4 * search.threads);
  grid_choice best = best_with_depth(&search, 1);
  for (int64_t pieces = 2; pieces <= most; pieces *= 2) {
    const grid_choice choice = best_with_depth(&search, pieces);
    if (choice.time < best.time) best = choice;
  }
  search.threads = useful_threads(cpu, stage);
  stage->scratch_bytes = float_bytes(PRODUCT_SCRATCH_FLOATS);
  stage->shared_bytes = float_bytes((best.pieces.depth - 1) * shape.rows * shape.columns);
  return (product_grid){1, best_with_depth(&search, best.pieces.depth).pieces};
}
