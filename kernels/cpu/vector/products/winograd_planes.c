/* The products between Winograd's planes. They are so short that setting up the general loop of
 * multiply.c would take a fifth of their time. */
#include "cpu/vector/products/winograd.h"

#define UNROLLED _Pragma("GCC unroll 8")

enum { MOST_ROWS = 8, MOST_VECTORS = 2 };

typedef struct tile_product {
  float *y;
  const float *a, *b;
  int64_t a_row, a_step;
  int64_t columns, depth; /* rows of y and of b lie `columns` apart */
} tile_product;

ETUDE_INLINE void multiply_tile(tile_product p, int height, int vectors, bool adds) {
  floats sums[MOST_ROWS][MOST_VECTORS];
  UNROLLED for (int row = 0; row < height; row++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      sums[row][v] = adds ? load(p.y + row * p.columns + v * LANES) : (floats){0};
    }
  }
  for (int64_t k = 0; k < p.depth; k++, p.a += p.a_step, p.b += p.columns) {
    floats b_row[MOST_VECTORS];
    UNROLLED for (int64_t v = 0; v < vectors; v++) b_row[v] = load(p.b + v * LANES);
    UNROLLED for (int row = 0; row < height; row++) {
      const floats factor = splat(p.a[row * p.a_row]);
      UNROLLED for (int v = 0; v < vectors; v++) {
        sums[row][v] = multiply_add(factor, b_row[v], sums[row][v]);
      }
    }
  }
  UNROLLED for (int row = 0; row < height; row++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      store(p.y + row * p.columns + v * LANES, sums[row][v]);
    }
  }
}

ETUDE_INLINE void weigh(const winograd_plan *plan, winograd_planes planes, const float *weights,
                        int64_t patches, int vectors) {
  const int64_t inputs = plan->inputs;
  const int64_t outputs = plan->outputs;
  for (int64_t plane = 0; plane < PLANES; plane++, weights += inputs * outputs) {
    const float *source = planes.source + plane * plan->source_plane;
    float *target = planes.target + plane * plan->target_plane;
    for (int64_t column = 0; column < outputs; column += (int64_t)vectors * LANES) {
      for (int64_t row = 0; row < patches; row += TILE_ROWS) {
        const tile_product product = {
            .y = target + row * outputs + column,
            .a = source + row * inputs,
            .b = weights + column,
            .a_row = inputs,
            .a_step = 1,
            .columns = outputs,
            .depth = inputs,
        };
        multiply_tile(product, TILE_ROWS, vectors, false);
      }
    }
  }
}

ETUDE_INLINE void correlate(const winograd_plan *plan, winograd_planes planes, float *sums,
                            int64_t patches, int vectors) {
  const int64_t inputs = plan->inputs;
  const int64_t outputs = plan->outputs;
  const int height = MOST_ROWS / vectors;
  for (int64_t plane = 0; plane < PLANES; plane++, sums += inputs * outputs) {
    const float *source = planes.source + plane * plan->source_plane;
    const float *target = planes.target + plane * plan->target_plane;
    for (int64_t column = 0; column < outputs; column += (int64_t)vectors * LANES) {
      for (int64_t row = 0; row < inputs; row += height) {
        const tile_product product = {
            .y = sums + row * outputs + column,
            .a = source + row,
            .b = target + column,
            .a_row = 1,
            .a_step = inputs,
            .columns = outputs,
            .depth = patches,
        };
        multiply_tile(product, height, vectors, true);
      }
    }
  }
}

static bool has_vector_pairs(const winograd_plan *plan) {
  return plan->outputs % (2 * (int64_t)LANES) == 0;
}

/* A short last block is computed as whole tiles. The rows past its end are never read, but are
 * cleared, since rubbish could be subnormal and slow. */
void ETUDE_ISA_NAME(weigh_planes)(const winograd_plan *plan, winograd_planes planes,
                                  const float *weights, int64_t patches) {
  const size_t spare = (size_t)((plan->block_patches - patches) * plan->inputs) * sizeof(float);
  for (int64_t plane = 0; spare && plane < PLANES; plane++)
    memset(planes.source + plane * plan->source_plane + patches * plan->inputs, 0, spare);

  if (has_vector_pairs(plan))
    weigh(plan, planes, weights, patches, 2);
  else
    weigh(plan, planes, weights, patches, 1);
}

void ETUDE_ISA_NAME(correlate_planes)(const winograd_plan *plan, winograd_planes planes,
                                      float *sums, int64_t patches) {
  if (has_vector_pairs(plan))
    correlate(plan, planes, sums, patches, 2);
  else
    correlate(plan, planes, sums, patches, 1);
}
