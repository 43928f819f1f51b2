#include "cpu/vector/products/pack.h"

#include "cpu/vector/products/multiply.h"

/* A transposition is done in groups of four lanes, within which shuffles are cheap everywhere. */
enum { QUAD = 4 };

#if defined(__AVX512F__) && ETUDE_LANES == 16
#define interleave_low _mm512_unpacklo_ps
#define interleave_high _mm512_unpackhi_ps

ETUDE_INLINE floats load_quads(const float *from, const int64_t *offsets) {
  floats value = _mm512_castps128_ps512(_mm_loadu_ps(from + offsets[0]));
  value = _mm512_insertf32x4(value, _mm_loadu_ps(from + offsets[4]), 1);
  value = _mm512_insertf32x4(value, _mm_loadu_ps(from + offsets[8]), 2);
  return _mm512_insertf32x4(value, _mm_loadu_ps(from + offsets[12]), 3);
}
#elif defined(__AVX__) && ETUDE_LANES == 8
#define interleave_low _mm256_unpacklo_ps
#define interleave_high _mm256_unpackhi_ps

ETUDE_INLINE floats load_quads(const float *from, const int64_t *offsets) {
  return _mm256_loadu2_m128(from + offsets[4], from + offsets[0]);
}
#else
ETUDE_INLINE floats interleave(floats a, floats b, int half) {
  floats value = a;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; lane++) {
    const int source = lane / QUAD * QUAD + 2 * half + lane % QUAD / 2;
    value[lane] = lane % 2 ? b[source] : a[source];
  }
  return value;
}
#define interleave_low(a, b) interleave(a, b, 0)
#define interleave_high(a, b) interleave(a, b, 1)

/** Quad i comes from offset 4 * i. */
ETUDE_INLINE floats load_quads(const float *from, const int64_t *offsets) {
  float lanes[LANES];
  for (int lane = 0; lane < LANES; lane += QUAD)
    memcpy(lanes + lane, from + offsets[lane], QUAD * sizeof(float));
  return load(lanes);
}
#endif

ETUDE_INLINE void put(float *to, floats value, int count) {
  if (count == LANES) {
    store(to, value);
  } else {
    store_some(to, value, count);
  }
}

/** Copies `count` columns, which start at `offsets` and are dense. Returns the rows done. */
ETUDE_INLINE int64_t transpose_strip(float *to, int64_t stride, const float *from,
                                     const int64_t *offsets, int64_t rows, int count) {
  int64_t row = 0;
  for (; row + QUAD <= rows; row += QUAD) {
    const floats first = load_quads(from + row, offsets);
    const floats second = load_quads(from + row, offsets + 1);
    const floats third = load_quads(from + row, offsets + 2);
    const floats fourth = load_quads(from + row, offsets + 3);
    const floats even_low = interleave_low(first, third);
    const floats even_high = interleave_high(first, third);
    const floats odd_low = interleave_low(second, fourth);
    const floats odd_high = interleave_high(second, fourth);
    put(to + row * stride, interleave_low(even_low, odd_low), count);
    put(to + (row + 1) * stride, interleave_high(even_low, odd_low), count);
    put(to + (row + 2) * stride, interleave_low(even_high, odd_high), count);
    put(to + (row + 3) * stride, interleave_high(even_high, odd_high), count);
  }
  return row;
}

static void gather_columns(float *to, int64_t stride, strided_matrix from, bool fills) {
  for (int64_t column = 0; column < from.columns; column += LANES) {
    const int count = fills ? LANES : (int)etude_least(LANES, from.columns - column);
    int64_t offsets[LANES];
    for (int lane = 0; lane < LANES; lane++)
      offsets[lane] = etude_least(column + lane, from.columns - 1) * from.column_stride;

    int64_t row = 0;
    if (from.row_stride == 1 && count == LANES) {
      row = transpose_strip(to + column, stride, from.first, offsets, from.rows, LANES);
    } else if (from.row_stride == 1) {
      row = transpose_strip(to + column, stride, from.first, offsets, from.rows, count);
    }
    for (; row < from.rows; row++) {
      for (int lane = 0; lane < count; lane++)
        to[row * stride + column + lane] = from.first[row * from.row_stride + offsets[lane]];
    }
  }
}

static void copy_rows(float *to, int64_t stride, strided_matrix from, bool fills) {
  if (from.columns == PANEL) {
    for (int64_t row = 0; row < from.rows; row++) {
      for (int column = 0; column < PANEL; column += LANES)
        store(to + row * stride + column, load(from.first + row * from.row_stride + column));
    }
    return;
  }
  const int rest = (int)(from.columns % LANES);
  const int64_t whole = from.columns - rest;
  for (int64_t row = 0; row < from.rows; row++) {
    const float *source = from.first + row * from.row_stride;
    float *target = to + row * stride;
    for (int64_t column = 0; column < whole; column += LANES)
      store(target + column, load(source + column));
    if (rest) put(target + whole, load_some(source + whole, rest), fills ? LANES : rest);
  }
}

static void copy(float *to, int64_t stride, const strided_matrix *from, bool fills) {
  if (from->column_stride == 1) {
    copy_rows(to, stride, *from, fills);
  } else {
    gather_columns(to, stride, *from, fills);
  }
}

void ETUDE_ISA_NAME(copy_matrix)(float *to, int64_t stride, const strided_matrix *from) {
  copy(to, stride, from, false);
}

void ETUDE_ISA_NAME(pack)(float *to, const strided_matrix *from) {
  copy(to, whole_vectors(from->columns), from, true);
}
