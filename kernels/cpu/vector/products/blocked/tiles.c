#include "cpu/vector/products/blocked/tiles.h"

#include "cpu/vector/lanes.h"

enum { STEPS_AT_ONCE = 4, LINE_FLOATS = ETUDE_CACHE_LINE / sizeof(float) };

typedef floats tile_sums[TILE_ROWS][PANEL_VECTORS];

ETUDE_INLINE void add_steps(tile_sums sums, const float *a, const float *b, int steps,
                            int vectors) {
  UNROLLED for (int step = 0; step < steps; step++) {
    floats b_row[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) b_row[v] = load(b + (step * vectors + v) * LANES);
    UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
      const floats factor = splat(a[row * A_STRIDE + step]);
      UNROLLED for (int v = 0; v < vectors; v++) {
        sums[row][v] = add_product(sums[row][v], factor, b_row[v]);
      }
    }
  }
}

/** The last vector has `last_lanes`. */
ETUDE_INLINE void multiply_tile(const tile_line *line, int64_t column, int vectors,
                                int last_lanes) {
  tile_sums sums;
  UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[row][v] = (floats){0};
      if (v * LANES % LINE_FLOATS == 0) __builtin_prefetch(line->y[row] + column + v * LANES, 1);
    }
  }

  const float *a = line->a;
  const float *b = line->b + column / PANEL * line->panel_floats;
  const float *const end = a + line->depth;
  for (const float *last = end - line->depth % STEPS_AT_ONCE; a < last; a += STEPS_AT_ONCE) {
    add_steps(sums, a, b, STEPS_AT_ONCE, vectors);
    b += STEPS_AT_ONCE * vectors * LANES;
  }
  for (; a < end; a++, b += vectors * LANES) add_steps(sums, a, b, 1, vectors);

  const bool adds = line->adds;
  const float *bias = line->bias ? line->bias + column : NULL;
  UNROLLED for (int row = 0; row < TILE_ROWS; row++) {
    float *y = line->y[row] + column;
    const float *addend = adds ? y : bias;
    UNROLLED for (int v = 0; v < vectors; v++) {
      const int lanes = v + 1 < vectors ? LANES : last_lanes;
      if (addend) sums[row][v] += load_lanes(addend + v * LANES, lanes);
      store_lanes(y + v * LANES, sums[row][v], lanes);
    }
  }
}

static void multiply_last_tile(const tile_line *line, int64_t column) {
  const int columns = (int)(line->columns - column);
  const int last_lanes = (columns - 1) % LANES + 1;
  UNROLLED for (int vectors = 1; vectors <= PANEL_VECTORS; vectors++) {
    if (columns == (vectors - 1) * LANES + last_lanes)
      multiply_tile(line, column, vectors, last_lanes);
  }
}

void ETUDE_ISA_NAME(multiply_line)(tile_line *line) {
  for (int64_t column = 0; column < line->columns; column += PANEL) {
    prefetch_runs(&line->upcoming, line->runs_a_tile);
    if (column + PANEL <= line->columns)
      multiply_tile(line, column, PANEL_VECTORS, LANES);
    else
      multiply_last_tile(line, column);
  }
}
