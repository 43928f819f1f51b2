/* Everything in this folder is compiled once for each instruction set. The build defines ETUDE_ISA
 * (its name) and ETUDE_LANES (floats in a vector), and turns contraction off: a multiply-add is
 * fused only where the source says so, so that no result depends on how a loop was cut. */
#ifndef ETUDE_CPU_SIMD_H
#define ETUDE_CPU_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ETUDE_JOIN_NAME(isa, name) etude_##isa##_##name
#define ETUDE_EXPAND_NAME(isa, name) ETUDE_JOIN_NAME(isa, name)
/** The symbol of a function that exists once for each instruction set. */
#define ETUDE_ISA_NAME(name) ETUDE_EXPAND_NAME(ETUDE_ISA, name)

#define ETUDE_INLINE static inline __attribute__((always_inline))

/** For a loop of a constant count that must vanish, so that its arrays become registers. */
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANES = ETUDE_LANES };

typedef float floats __attribute__((vector_size(4 * ETUDE_LANES)));
typedef int32_t ints __attribute__((vector_size(4 * ETUDE_LANES)));

ETUDE_INLINE floats splat(float value) {
  return value - (floats){0};
}

ETUDE_INLINE floats load(const float *from) {
  floats value;
  memcpy(&value, from, sizeof value);
  return value;
}

ETUDE_INLINE void store(float *to, floats value) {
  memcpy(to, &value, sizeof value);
}

/** a * b + c, with one rounding where the processor can. */
ETUDE_INLINE floats multiply_add(floats a, floats b, floats c) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__) && ETUDE_LANES == 8
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__) && ETUDE_LANES == 4
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

/** As multiply_add(a, b, sum), for a tile of sums. Left to itself, GCC reorders an unrolled tile
 * and spills sums to the stack, which costs a third of the speed. */
ETUDE_INLINE floats add_product(floats sum, floats a, floats b) {
#if (defined(__AVX512F__) && ETUDE_LANES == 16) || (defined(__FMA__) && ETUDE_LANES == 8)
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return multiply_add(a, b, sum);
#endif
}

/** All bits set in the first `count` lanes, from 0 to LANES, and none in the rest. */
ETUDE_INLINE ints first_lanes(int count) {
  static const int32_t ramp[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
  ints mask;
  memcpy(&mask, ramp + 16 - count, sizeof mask);
  return mask;
}

/** Loads the first `count` lanes, from 0 to LANES, and zeroes the rest. */
ETUDE_INLINE floats load_some(const float *from, int count) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__) && ETUDE_LANES == 8
  return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#elif ETUDE_LANES == 4
  return (floats){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0,
                  count > 3 ? from[3] : 0};
#else
  floats value = {0};
  memcpy(&value, from, sizeof(float) * (size_t)count);
  return value;
#endif
}

ETUDE_INLINE void store_some(float *to, floats value, int count) {
#if defined(__AVX512F__) && ETUDE_LANES == 16
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif defined(__AVX2__) && ETUDE_LANES == 8
  _mm256_maskstore_ps(to, (__m256i)first_lanes(count), value);
#elif ETUDE_LANES == 4
  if (count > 0) to[0] = value[0];
  if (count > 1) to[1] = value[1];
  if (count > 2) to[2] = value[2];
  if (count > 3) to[3] = value[3];
#else
  memcpy(to, &value, sizeof(float) * (size_t)count);
#endif
}

#endif
