/* Counter-based random bits: draw number `index` under `key` needs no earlier draw, so threads,
 * microbatches and resumed runs all see the same values. */
#ifndef ETUDE_BASE_RANDOM_H
#define ETUDE_BASE_RANDOM_H

#include "base/portable.h"

#include <math.h>
#include <stdint.h>

/** SplitMix64's output number `index` from state `key`. Also folds a word into a key. */
ETUDE_PORTABLE uint64_t etude_hash(uint64_t key, uint64_t index) {
  uint64_t z = key + UINT64_C(0x9E3779B97F4A7C15) * (index + 1);
  z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
  return z ^ (z >> 31);
}

/** In [0, 1), from the top 24 bits, so that float32 holds it exactly. */
ETUDE_PORTABLE float etude_bits_to_uniform(uint64_t bits) {
  return (float)(int32_t)(bits >> 40) * 0x1p-24F;
}

/** Uniform draws are multiples of 2^-24, so this float32 divides them just where `share` does. */
ETUDE_PORTABLE float etude_uniform_threshold(double share) {
  return (float)(ceil(share * 0x1p24) * 0x1p-24);
}

/** Standard normal, by Box and Muller from two 24-bit fields. */
ETUDE_PORTABLE double etude_bits_to_normal(uint64_t bits) {
  const double radius = sqrt(-2 * log(1.0 - etude_bits_to_uniform(bits)));
  return radius * cos(2 * M_PI * etude_bits_to_uniform(bits << 24));
}

/** In [0, count). The bias is at most count / 2^64. */
ETUDE_PORTABLE uint64_t etude_bits_below(uint64_t bits, uint64_t count) {
  return (uint64_t)(((__uint128_t)bits * count) >> 64);
}

#endif
