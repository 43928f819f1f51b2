/* Loops over vectors, and operations on and across their lanes. */
#ifndef ETUDE_CPU_LANES_H
#define ETUDE_CPU_LANES_H

#include "cpu/vector/simd.h"

#include <math.h>
#include <stdbool.h>

typedef uint32_t words __attribute__((vector_size(4 * ETUDE_LANES)));

/** Runs a body on each vector of `total` floats, with `at` as its offset and `lanes` as its length.
 *  The body is compiled twice, so that only a last, short vector pays for masks. */
#define FOR_EACH_VECTOR(total, ...)                                                                \
  do {                                                                                             \
    const int64_t vectors_end = (total);                                                           \
    int64_t at = 0;                                                                                \
    for (; at + LANES <= vectors_end; at += LANES) {                                               \
      const int lanes = LANES;                                                                     \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    if (at < vectors_end) {                                                                        \
      const int lanes = (int)(vectors_end - at);                                                   \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  } while (0)

ETUDE_INLINE floats load_lanes(const float *from, int lanes) {
  return lanes == LANES ? load(from) : load_some(from, lanes);
}

ETUDE_INLINE void store_lanes(float *to, floats value, int lanes) {
  if (lanes == LANES)
    store(to, value);
  else
    store_some(to, value, lanes);
}

/** Masks come from comparisons: a lane has all of its bits set, or none. */
ETUDE_INLINE floats choose(ints mask, floats yes, floats no) {
#if defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_blendv_ps(no, yes, (__m256)mask);
#else
  return (floats)((mask & (ints)yes) | (~mask & (ints)no));
#endif
}

ETUDE_INLINE floats zero_unless(ints mask, floats value) {
  return (floats)(mask & (ints)value);
}

/** Fills the lanes from `lanes` on. */
ETUDE_INLINE floats padded(floats value, int lanes, float filling) {
  return lanes == LANES ? value : choose(first_lanes(lanes), value, splat(filling));
}

ETUDE_INLINE bool any_lane(ints mask) {
#if defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_movemask_ps((__m256)mask) != 0;
#else
  int32_t any = 0;
  for (int lane = 0; lane < LANES; lane++) any |= mask[lane];
  return any != 0;
#endif
}

ETUDE_INLINE ints is_nan(floats value) {
  return value != value; /* NOLINT(misc-redundant-expression) */
}

ETUDE_INLINE floats magnitude(floats value) {
  return (floats)((ints)value & INT32_MAX);
}

/** Flips `value` where `model` is negative. */
ETUDE_INLINE floats signed_as(floats value, floats model) {
  return (floats)((ints)value ^ ((ints)model & INT32_MIN));
}

/** a > b ? a : b, so b if either is NaN. */
ETUDE_INLINE floats larger(floats a, floats b) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  return _mm512_max_ps(a, b);
#elif defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_max_ps(a, b);
#elif defined(__x86_64__) && ETUDE_LANES == 4
  return _mm_max_ps(a, b);
#else
  return choose(a > b, a, b);
#endif
}

/** a < b ? a : b, so b if either is NaN. */
ETUDE_INLINE floats smaller(floats a, floats b) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  return _mm512_min_ps(a, b);
#elif defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_min_ps(a, b);
#elif defined(__x86_64__) && ETUDE_LANES == 4
  return _mm_min_ps(a, b);
#else
  return choose(a < b, a, b);
#endif
}

/** These two keep NaN. */
ETUDE_INLINE floats maximum(floats a, floats b) {
  return choose(is_nan(a), a, larger(a, b));
}

ETUDE_INLINE floats minimum(floats a, floats b) {
  return choose(is_nan(a), a, smaller(a, b));
}

ETUDE_INLINE floats square_root(floats value) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  return _mm512_sqrt_ps(value);
#elif defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_sqrt_ps(value);
#elif defined(__x86_64__) && ETUDE_LANES == 4
  return _mm_sqrt_ps(value);
#elif defined(__aarch64__) && ETUDE_LANES == 4
  return vsqrtq_f32(value);
#else
  for (int lane = 0; lane < LANES; lane++) value[lane] = sqrtf(value[lane]);
  return value;
#endif
}

/** Swaps each lane with the one `distance` away, which is a power of two. */
ETUDE_INLINE floats swapped(floats value, int distance) {
  floats other = value;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; lane++) other[lane] = value[lane ^ distance];
  return other;
}

ETUDE_INLINE float sum_of_lanes(floats value) {
#pragma GCC unroll 4
  for (int distance = LANES / 2; distance > 0; distance /= 2) value += swapped(value, distance);
  return value[0];
}

/** For lanes that hold no NaN. */
ETUDE_INLINE float largest_lane(floats value) {
#pragma GCC unroll 4
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    value = larger(value, swapped(value, distance));
  return value[0];
}

#endif
