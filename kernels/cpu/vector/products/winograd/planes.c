#include "cpu/vector/products/winograd/planes.h"

enum { MOST_ROWS = 8, MOST_VECTORS = 2, STEPS_AT_ONCE = 4 };

typedef struct tile_product {
  float *y;
  const float *a, *b;
  int64_t a_row, a_step;
  int64_t columns, depth; /* rows of y and of b lie `columns` apart */
} tile_product;

typedef floats tile_sums[MOST_ROWS][MOST_VECTORS];

ETUDE_INLINE void add_step(tile_sums sums, const float *a, int64_t a_row, const float *b,
                           int height, int vectors) {
  floats b_row[MOST_VECTORS];
  UNROLLED for (int64_t v = 0; v < vectors; v++) b_row[v] = load(b + v * LANES);
  UNROLLED for (int row = 0; row < height; row++) {
    const floats factor = splat(a[row * a_row]);
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[row][v] = add_product(sums[row][v], factor, b_row[v]);
    }
  }
}

/** The depth is a multiple of `steps`. */
ETUDE_INLINE void multiply_tile(tile_product p, int height, int vectors, int steps, bool adds) {
  tile_sums sums;
  UNROLLED for (int row = 0; row < height; row++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      sums[row][v] = adds ? load(p.y + row * p.columns + v * LANES) : (floats){0};
    }
  }
#pragma GCC unroll 1
  for (int64_t k = 0; k < p.depth; k += steps) {
    UNROLLED for (int step = 0; step < steps; step++, p.a += p.a_step, p.b += p.columns) {
      add_step(sums, p.a, p.a_row, p.b, height, vectors);
    }
  }
  UNROLLED for (int row = 0; row < height; row++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      store(p.y + row * p.columns + v * LANES, sums[row][v]);
    }
  }
}

ETUDE_INLINE void weigh(plane_operands planes, int64_t inputs, int64_t outputs, int vectors) {
  for (int64_t plane = 0; plane < PLANES; plane++) {
    const float *source = planes.source.first + plane * planes.source.stride;
    const float *weights = planes.weights.first + plane * planes.weights.stride;
    float *target = planes.target.first + plane * planes.target.stride;
    for (int64_t column = 0; column < outputs; column += (int64_t)vectors * LANES) {
      for (int64_t row = 0; row < planes.patches; row += TILE_ROWS) {
        const tile_product product = {
            .y = target + row * outputs + column,
            .a = source + row * inputs,
            .b = weights + column,
            .a_row = inputs,
            .a_step = 1,
            .columns = outputs,
            .depth = inputs,
        };
        multiply_tile(product, TILE_ROWS, vectors, STEPS_AT_ONCE, false);
      }
    }
  }
}

ETUDE_INLINE void correlate(plane_operands planes, int64_t inputs, int64_t outputs, int vectors) {
  const int height = MOST_ROWS / vectors;
  for (int64_t plane = 0; plane < PLANES; plane++) {
    const float *source = planes.source.first + plane * planes.source.stride;
    const float *target = planes.target.first + plane * planes.target.stride;
    float *sums = planes.weights.first + plane * planes.weights.stride;
    for (int64_t column = 0; column < inputs; column += (int64_t)vectors * LANES) {
      for (int64_t row = 0; row < outputs; row += height) {
        const tile_product product = {
            .y = sums + row * inputs + column,
            .a = target + row,
            .b = source + column,
            .a_row = 1,
            .a_step = outputs,
            .columns = inputs,
            .depth = planes.patches,
        };
        multiply_tile(product, height, vectors, 1, true);
      }
    }
  }
}

static bool has_vector_pairs(int64_t channels) {
  return channels % (2 * (int64_t)LANES) == 0;
}

/* The rows past the last patch are cleared, since rubbish could be subnormal and slow. */
void ETUDE_ISA_NAME(weigh_planes)(const winograd_shape *shape, const plane_operands *planes) {
  const int64_t spare_rows = (TILE_ROWS - planes->patches % TILE_ROWS) % TILE_ROWS;
  float *spare = planes->source.first + planes->patches * shape->inputs;
  for (int64_t plane = 0; spare_rows && plane < PLANES; plane++)
    memset(spare + plane * planes->source.stride, 0,
           sizeof(float) * (size_t)(spare_rows * shape->inputs));

  if (has_vector_pairs(shape->outputs))
    weigh(*planes, shape->inputs, shape->outputs, 2);
  else
    weigh(*planes, shape->inputs, shape->outputs, 1);
}

void ETUDE_ISA_NAME(correlate_planes)(const winograd_shape *shape, const plane_operands *planes) {
  if (has_vector_pairs(shape->inputs))
    correlate(*planes, shape->inputs, shape->outputs, 2);
  else
    correlate(*planes, shape->inputs, shape->outputs, 1);
}
