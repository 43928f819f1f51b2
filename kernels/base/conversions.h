/* The conversions that C lacks or leaves undefined, by the rules of dtype.h. They are written so
 * that a loop of them vectorises, which is why 16 bits travel in 32. */
#ifndef ETUDE_BASE_CONVERSIONS_H
#define ETUDE_BASE_CONVERSIONS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define ETUDE_CONVERSION static inline __attribute__((always_inline))

/** The difference between the biases of float32's and float16's exponents, in float32's place. */
enum { ETUDE_FLOAT16_REBIAS = (127 - 15) << 23 };

ETUDE_CONVERSION uint32_t etude_float_to_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

ETUDE_CONVERSION float etude_bits_to_float(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

ETUDE_CONVERSION int64_t etude_real_to_integer(double value) {
  if (fabs(value) < 0x1p63) return (int64_t)value;
  if (isnan(value)) return 0;
  return value > 0 ? INT64_MAX : INT64_MIN;
}

ETUDE_CONVERSION float etude_bfloat16_to_float(uint32_t half) {
  return etude_bits_to_float(half << 16);
}

/** Not for a NaN with any of its low 16 bits set, which could round to something else. */
ETUDE_CONVERSION uint32_t etude_nearest_bfloat16(float value) {
  const uint32_t bits = etude_float_to_bits(value);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

ETUDE_CONVERSION uint32_t etude_float_to_bfloat16(float value) {
  const uint32_t nearest = etude_nearest_bfloat16(value);
  return (etude_float_to_bits(value) & INT32_MAX) > 0x7F800000 ? 0x7FC0 : nearest;
}

ETUDE_CONVERSION float etude_float16_to_float(uint32_t half) {
  const uint32_t size = half & 0x7FFF;
  uint32_t bits = (size << 13) + ETUDE_FLOAT16_REBIAS;
  if (size >= 0x7C00) bits += ETUDE_FLOAT16_REBIAS;
  if (size < 0x400) bits = etude_float_to_bits((float)size * 0x1p-24F);
  return etude_bits_to_float(bits | (half & 0x8000) << 16);
}

ETUDE_CONVERSION uint32_t etude_float_to_float16(float value) {
  if (isnan(value)) return 0x7E00;
  const float size = fabsf(value);
  const uint32_t bits = etude_float_to_bits(size);
  uint32_t half = (bits - ETUDE_FLOAT16_REBIAS + 0xFFF + (bits >> 13 & 1)) >> 13;
  /* Next to 1/2, float32's spacing is that of float16's subnormals, so the sum rounds. */
  if (size < 0x1p-14F) half = etude_float_to_bits(size + 0.5F) - etude_float_to_bits(0.5F);
  if (size >= 65520) half = 0x7C00;
  return half | (etude_float_to_bits(value) >> 16 & 0x8000);
}

#endif
