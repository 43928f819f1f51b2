#include "cpu/vector/convert.h"

#include "base/conversions.h"

/* Defines a converter from an expression of `value`, in a loop that the compiler vectorises. */
#define CONVERTER(name, to_type, from_type, expression)                                            \
  static void name(void *restrict to, const void *restrict from, int64_t count) {                  \
    for (int64_t i = 0; i < count; i++) {                                                          \
      const from_type value = ((const from_type *)from)[i];                                        \
      ((to_type *)to)[i] = (to_type)(expression); /* NOLINT(bugprone-macro-parentheses) */         \
    }                                                                                              \
  }

#ifdef __F16C__
enum { HALVES = 8 };

static void float_from_float16(void *restrict to, const void *restrict from, int64_t count) {
  float *values = to;
  const uint16_t *halves = from;
  int64_t i = 0;
  for (; i + HALVES <= count; i += HALVES)
    _mm256_storeu_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
  for (; i < count; i++) values[i] = _cvtsh_ss(halves[i]);
}

static void float16_from_float(void *restrict to, const void *restrict from, int64_t count) {
  uint16_t *halves = to;
  const float *values = from;
  int64_t i = 0;
  for (; i + HALVES <= count; i += HALVES) {
    const __m128i narrow = _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128((void *)(halves + i), narrow);
  }
  for (; i < count; i++) halves[i] = _cvtss_sh(values[i], _MM_FROUND_TO_NEAREST_INT);
}
#else
CONVERTER(float_from_float16, float, uint16_t, etude_float16_to_float(value))
CONVERTER(float16_from_float, uint16_t, float, etude_float_to_float16(value))
#endif

CONVERTER(float_from_byte, float, uint8_t, value)
CONVERTER(float_from_int32, float, int32_t, value)
CONVERTER(float_from_int64, float, int64_t, (double)value)
CONVERTER(float_from_bfloat16, float, uint16_t, etude_bfloat16_to_float(value))
CONVERTER(float_from_double, float, double, value)

CONVERTER(bool_from_float, uint8_t, float, value != 0)
CONVERTER(byte_from_float, uint8_t, float, etude_real_to_integer(value))
CONVERTER(int32_from_float, int32_t, float, etude_real_to_integer(value))
CONVERTER(int64_from_float, int64_t, float, etude_real_to_integer(value))
CONVERTER(bfloat16_from_float, uint16_t, float, etude_float_to_bfloat16(value))
CONVERTER(double_from_float, double, float, value)

CONVERTER(int64_from_byte, int64_t, uint8_t, value)
CONVERTER(int64_from_int32, int64_t, int32_t, value)
CONVERTER(int64_from_double, int64_t, double, etude_real_to_integer(value))

CONVERTER(bool_from_int64, uint8_t, int64_t, value != 0)
CONVERTER(byte_from_int64, uint8_t, int64_t, value)
CONVERTER(int32_from_int64, int32_t, int64_t, value)
CONVERTER(double_from_int64, double, int64_t, value)

static etude_converter *const converters[ETUDE_DTYPE_COUNT][ETUDE_DTYPE_COUNT] = {
    [ETUDE_FLOAT32][ETUDE_BOOL] = float_from_byte,
    [ETUDE_FLOAT32][ETUDE_UINT8] = float_from_byte,
    [ETUDE_FLOAT32][ETUDE_INT32] = float_from_int32,
    [ETUDE_FLOAT32][ETUDE_INT64] = float_from_int64,
    [ETUDE_FLOAT32][ETUDE_FLOAT16] = float_from_float16,
    [ETUDE_FLOAT32][ETUDE_BFLOAT16] = float_from_bfloat16,
    [ETUDE_FLOAT32][ETUDE_FLOAT64] = float_from_double,

    [ETUDE_BOOL][ETUDE_FLOAT32] = bool_from_float,
    [ETUDE_UINT8][ETUDE_FLOAT32] = byte_from_float,
    [ETUDE_INT32][ETUDE_FLOAT32] = int32_from_float,
    [ETUDE_INT64][ETUDE_FLOAT32] = int64_from_float,
    [ETUDE_FLOAT16][ETUDE_FLOAT32] = float16_from_float,
    [ETUDE_BFLOAT16][ETUDE_FLOAT32] = bfloat16_from_float,
    [ETUDE_FLOAT64][ETUDE_FLOAT32] = double_from_float,

    [ETUDE_INT64][ETUDE_BOOL] = int64_from_byte,
    [ETUDE_INT64][ETUDE_UINT8] = int64_from_byte,
    [ETUDE_INT64][ETUDE_INT32] = int64_from_int32,
    [ETUDE_INT64][ETUDE_FLOAT64] = int64_from_double,

    [ETUDE_BOOL][ETUDE_INT64] = bool_from_int64,
    [ETUDE_UINT8][ETUDE_INT64] = byte_from_int64,
    [ETUDE_INT32][ETUDE_INT64] = int32_from_int64,
    [ETUDE_FLOAT64][ETUDE_INT64] = double_from_int64,
};

etude_converter *ETUDE_ISA_NAME(converter)(etude_dtype to, etude_dtype from) {
  return converters[to][from];
}
