#include "base/dtype.h"

#include <math.h>
#include <string.h>

const char *const etude_dtype_names[ETUDE_DTYPE_COUNT + 1] = {
    "bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64", NULL,
};

static float bfloat16_to_float(uint16_t half) {
  const uint32_t bits = (uint32_t)half << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint16_t float_to_bfloat16(float value) {
  if (isnan(value)) return 0x7FC0;
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

static float float16_to_float(uint16_t half) {
  const int exponent = (half >> 10) & 0x1F;
  const int fraction = half & 0x3FF;
  float magnitude = ldexpf((float)(fraction + 0x400), exponent - 25);
  if (exponent == 0) magnitude = ldexpf((float)fraction, -24);
  if (exponent == 0x1F) magnitude = fraction ? NAN : INFINITY;
  return half & 0x8000 ? -magnitude : magnitude;
}

static uint16_t float_to_float16(float value) {
  if (isnan(value)) return 0x7E00;
  const int sign = signbit(value) ? 0x8000 : 0;
  const float magnitude = fabsf(value);
  if (magnitude >= 65520) return (uint16_t)(sign | 0x7C00);

  /* Counts steps of the binade's spacing; a carry out of the fraction lands in the exponent. */
  const int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
  const int steps = (int)nearbyintf(ldexpf(magnitude, 10 - exponent));
  return (uint16_t)(sign | (((exponent + 14) << 10) + steps));
}

static int64_t truncate_real(double value) {
  if (isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static double load_float(etude_dtype dtype, const void *elements, int64_t index) {
  if (dtype == ETUDE_FLOAT32) return ((const float *)elements)[index];
  if (dtype == ETUDE_FLOAT64) return ((const double *)elements)[index];
  const uint16_t half = ((const uint16_t *)elements)[index];
  return dtype == ETUDE_BFLOAT16 ? bfloat16_to_float(half) : float16_to_float(half);
}

static void store_float(etude_dtype dtype, void *elements, int64_t index, double value) {
  if (dtype == ETUDE_FLOAT32)
    ((float *)elements)[index] = (float)value;
  else if (dtype == ETUDE_FLOAT64)
    ((double *)elements)[index] = value;
  else if (dtype == ETUDE_BFLOAT16)
    ((uint16_t *)elements)[index] = float_to_bfloat16((float)value);
  else
    ((uint16_t *)elements)[index] = float_to_float16((float)value);
}

int64_t etude_load_integer(etude_dtype dtype, const void *elements, int64_t index) {
  if (etude_dtype_is_float(dtype)) return truncate_real(load_float(dtype, elements, index));
  if (dtype == ETUDE_INT64) return ((const int64_t *)elements)[index];
  if (dtype == ETUDE_INT32) return ((const int32_t *)elements)[index];
  return ((const uint8_t *)elements)[index];
}

double etude_load_real(etude_dtype dtype, const void *elements, int64_t index) {
  if (etude_dtype_is_float(dtype)) return load_float(dtype, elements, index);
  return (double)etude_load_integer(dtype, elements, index);
}

void etude_store_integer(etude_dtype dtype, void *elements, int64_t index, int64_t value) {
  if (etude_dtype_is_float(dtype))
    store_float(dtype, elements, index, (double)value);
  else if (dtype == ETUDE_INT64)
    ((int64_t *)elements)[index] = value;
  else if (dtype == ETUDE_INT32)
    ((int32_t *)elements)[index] = (int32_t)value;
  else
    ((uint8_t *)elements)[index] = (uint8_t)(dtype == ETUDE_BOOL ? value != 0 : value);
}

void etude_store_real(etude_dtype dtype, void *elements, int64_t index, double value) {
  if (etude_dtype_is_float(dtype))
    store_float(dtype, elements, index, value);
  else if (dtype == ETUDE_BOOL)
    etude_store_integer(dtype, elements, index, value != 0);
  else
    etude_store_integer(dtype, elements, index, truncate_real(value));
}
