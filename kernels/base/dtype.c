#include "base/dtype.h"

#include "base/conversions.h"

const char *const etude_dtype_names[ETUDE_DTYPE_COUNT + 1] = {
    "bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64", NULL,
};

static double load_float(etude_dtype dtype, const void *elements, int64_t index) {
  if (dtype == ETUDE_FLOAT32) return ((const float *)elements)[index];
  if (dtype == ETUDE_FLOAT64) return ((const double *)elements)[index];
  const uint16_t half = ((const uint16_t *)elements)[index];
  return dtype == ETUDE_BFLOAT16 ? etude_bfloat16_to_float(half) : etude_float16_to_float(half);
}

static void store_float(etude_dtype dtype, void *elements, int64_t index, double value) {
  if (dtype == ETUDE_FLOAT32)
    ((float *)elements)[index] = (float)value;
  else if (dtype == ETUDE_FLOAT64)
    ((double *)elements)[index] = value;
  else if (dtype == ETUDE_BFLOAT16)
    ((uint16_t *)elements)[index] = (uint16_t)etude_float_to_bfloat16((float)value);
  else
    ((uint16_t *)elements)[index] = (uint16_t)etude_float_to_float16((float)value);
}

int64_t etude_load_integer(etude_dtype dtype, const void *elements, int64_t index) {
  if (etude_dtype_is_float(dtype)) return etude_real_to_integer(load_float(dtype, elements, index));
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
    etude_store_integer(dtype, elements, index, etude_real_to_integer(value));
}
