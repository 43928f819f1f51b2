/* Cuts a product's rows into tiles whose sums stay in registers. */
#include "cpu/vector/products/multiply.h"

enum { MAX_TILE_ROWS = 10 };

/** A place on the three axes of rows. */
typedef struct row_cursor {
  int64_t middle, inner;
  int64_t a, y;
} row_cursor;

ETUDE_INLINE void advance(row_cursor *at, const product_axis *rows, int steps) {
  at->inner += steps;
  at->a += steps * rows[2].a_stride;
  at->y += steps * rows[2].stride;
  if (at->inner < rows[2].count) return;
  at->inner = 0;
  at->a += rows[1].a_stride - rows[2].count * rows[2].a_stride;
  at->y += rows[1].stride - rows[2].count * rows[2].stride;
  if (++at->middle < rows[1].count) return;
  at->middle = 0;
  at->a += rows[0].a_stride - rows[1].count * rows[1].a_stride;
  at->y += rows[0].stride - rows[1].count * rows[1].stride;
}

ETUDE_INLINE void take_rows(const float **a, float **y, const panel_product *product,
                            row_cursor *at, int height) {
  const product_axis *rows = product->rows;
  if (at->inner + height <= rows[2].count) {
    UNROLLED for (int row = 0; row < height; row++) {
      a[row] = product->a + at->a + row * rows[2].a_stride;
      y[row] = product->y + at->y + row * rows[2].stride;
    }
    advance(at, rows, height);
    return;
  }
  UNROLLED for (int row = 0; row < height; row++) {
    a[row] = product->a + at->a;
    y[row] = product->y + at->y;
    advance(at, rows, 1);
  }
}

ETUDE_INLINE void add_step(floats sums[][PANEL_VECTORS], const float *const *a, int64_t a_at,
                           const float *b, int height, int vectors) {
  floats b_row[PANEL_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) b_row[v] = load(b + (int64_t)v * LANES);
  UNROLLED for (int row = 0; row < height; row++) {
    const floats factor = splat(a[row][a_at]);
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[row][v] = add_product(sums[row][v], factor, b_row[v]);
    }
  }
}

ETUDE_INLINE void add_steps(floats sums[][PANEL_VECTORS], const float *const *a, int64_t a_at,
                            const float *b, product_axis steps, int height, int vectors) {
  int64_t b_at = 0;
  int64_t left = steps.count;
  do {
    add_step(sums, a, a_at, b + b_at, height, vectors);
    a_at += steps.a_stride;
    b_at += steps.stride;
  } while (--left);
}

/* Out of line, because it is rare and every tile size would otherwise carry a copy. */
__attribute__((noinline)) static void store_ragged(float *const *y, const float *sums, int height,
                                                   const panel_product *product) {
  for (int row = 0; row < height; row++) {
    const float *addend = product->adds ? y[row] : product->bias;
    for (int column = 0; column < product->columns; column += LANES) {
      const int count = (int)etude_least(LANES, product->columns - column);
      floats sum = load(sums + (int64_t)row * PANEL + column);
      if (addend) sum += load_some(addend + column, count);
      store_some(y[row] + column, sum, count);
    }
  }
}

ETUDE_INLINE void store_tile(float *const *y, floats sums[][PANEL_VECTORS],
                             const panel_product *product, int height, int vectors) {
  if (product->columns < vectors * LANES) {
    float spilled[MAX_TILE_ROWS][PANEL_VECTORS][LANES];
    UNROLLED for (int row = 0; row < height; row++) {
      UNROLLED for (int v = 0; v < vectors; v++) store(spilled[row][v], sums[row][v]);
    }
    store_ragged(y, (const float *)spilled, height, product);
    return;
  }
  const bool adds = product->adds;
  const float *bias = product->bias;
  if (adds || bias) {
    UNROLLED for (int row = 0; row < height; row++) {
      const float *addend = adds ? y[row] : bias;
      UNROLLED for (int v = 0; v < vectors; v++) sums[row][v] += load(addend + (int64_t)v * LANES);
    }
  }
  UNROLLED for (int row = 0; row < height; row++) {
    float *to = y[row];
    UNROLLED for (int v = 0; v < vectors; v++) store(to + (int64_t)v * LANES, sums[row][v]);
  }
}

/* The rows of y may be far apart, where the processor does not foresee them. */
ETUDE_INLINE void prefetch_tile(float *const *y, int height, int vectors) {
  enum { LINE_FLOATS = ETUDE_CACHE_LINE / sizeof(float) };
  UNROLLED for (int row = 0; row < height; row++) {
    UNROLLED for (int column = 0; column < vectors * LANES; column += LINE_FLOATS) {
      __builtin_prefetch(y[row] + column, 1);
    }
  }
}

ETUDE_INLINE void multiply_tiles(const panel_product *restrict product, row_cursor *restrict at,
                                 int64_t tiles, int height, int vectors) {
  const product_axis *depth = product->depth;
  for (int64_t tile = 0; tile < tiles; tile++) {
    const float *a[MAX_TILE_ROWS];
    float *y[MAX_TILE_ROWS];
    take_rows(a, y, product, at, height);
    prefetch_tile(y, height, vectors);

    floats sums[MAX_TILE_ROWS][PANEL_VECTORS];
    UNROLLED for (int row = 0; row < height; row++) {
      UNROLLED for (int v = 0; v < vectors; v++) sums[row][v] = (floats){0};
    }
    for (int64_t i = 0; i < depth[0].count; i++) {
      int64_t j = 0;
      do {
        const int64_t a_at = i * depth[0].a_stride + j * depth[1].a_stride;
        const float *b = product->b + i * depth[0].stride + j * depth[1].stride;
        add_steps(sums, a, a_at, b, depth[2], height, vectors);
      } while (++j < depth[1].count);
    }
    store_tile(y, sums, product, height, vectors);
  }
}

typedef void tile_kernel(const panel_product *product, row_cursor *at, int64_t tiles);

/* Narrow tiles are taller, as far as vector registers and row pointers allow. */
#define UP_TO_6(X, vectors)                                                                        \
  X(vectors, 1) X(vectors, 2) X(vectors, 3) X(vectors, 4) X(vectors, 5) X(vectors, 6)
#define UP_TO_8(X, vectors) UP_TO_6(X, vectors) X(vectors, 7) X(vectors, 8)
#define UP_TO_10(X, vectors) UP_TO_8(X, vectors) X(vectors, 9) X(vectors, 10)
#if ETUDE_VECTOR_REGISTERS == 32
#define TILE_SIZES(X) UP_TO_10(X, 1) UP_TO_10(X, 2) UP_TO_8(X, 3) UP_TO_6(X, 4)
static const int tallest[PANEL_VECTORS] = {10, 10, 8, TILE_ROWS};
#else
#define TILE_SIZES(X) UP_TO_10(X, 1) UP_TO_6(X, 2)
static const int tallest[PANEL_VECTORS] = {10, TILE_ROWS};
#endif

#define DEFINE_KERNEL(vectors, height)                                                             \
  static void tiles_##height##_by_##vectors(const panel_product *restrict product,                 \
                                            row_cursor *restrict at, int64_t tiles) {              \
    multiply_tiles(product, at, tiles, height, vectors);                                           \
  }
TILE_SIZES(DEFINE_KERNEL)

#define LIST_KERNEL(vectors, height) [(vectors)-1][(height)-1] = tiles_##height##_by_##vectors,
static tile_kernel *const kernels[PANEL_VECTORS][MAX_TILE_ROWS] = {TILE_SIZES(LIST_KERNEL)};

/** Makes the innermost axis as long as it can be, without changing the order of steps. */
static void merge_axes(product_axis *axes) {
  for (int pass = 0; pass < 2; pass++) {
    product_axis *inner = &axes[2];
    const product_axis outer = axes[1];
    const bool continues = outer.a_stride == inner->count * inner->a_stride &&
                           outer.stride == inner->count * inner->stride;
    if (inner->count == 1) {
      *inner = outer;
    } else if (outer.count == 1 || continues) {
      inner->count *= outer.count;
    } else {
      return;
    }
    axes[1] = axes[0];
    axes[0] = ONE_STEP;
  }
}

static int64_t steps_of(const product_axis *axes) {
  return axes[0].count * axes[1].count * axes[2].count;
}

void ETUDE_ISA_NAME(multiply)(panel_product *product) {
  const int64_t rows = steps_of(product->rows);
  if (rows == 0) return;
  merge_axes(product->rows);
  merge_axes(product->depth);
  /* The kernels test only the outermost count before their first step. */
  if (steps_of(product->depth) == 0) product->depth[0].count = 0;

  /* Tiles of nearly equal height, since a short one cannot hide the latency of its sums. */
  const int width = (product->columns - 1) / LANES;
  const int64_t tiles = etude_divide_up(rows, tallest[width]);
  const int64_t height = rows / tiles;
  const int64_t taller = rows % tiles;
  row_cursor at = {0};
  if (taller) kernels[width][height](product, &at, taller);
  kernels[width][height - 1](product, &at, tiles - taller);
}
