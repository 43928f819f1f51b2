/* Element types, and the conversion of single elements in host memory. */
#ifndef ETUDE_BASE_DTYPE_H
#define ETUDE_BASE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Ordered so that mixing two types gives the later one, but for the two 16-bit floats. */
typedef enum etude_dtype {
  ETUDE_BOOL, /* one byte, 0 or 1 */
  ETUDE_UINT8,
  ETUDE_INT32,
  ETUDE_INT64,
  ETUDE_FLOAT16,
  ETUDE_BFLOAT16,
  ETUDE_FLOAT32,
  ETUDE_FLOAT64,
  ETUDE_DTYPE_COUNT,
} etude_dtype;

/** Indexed by type, and ended by NULL. */
extern const char *const etude_dtype_names[ETUDE_DTYPE_COUNT + 1];

static inline size_t etude_dtype_bytes(etude_dtype dtype) {
  static const uint8_t bytes[ETUDE_DTYPE_COUNT] = {1, 1, 4, 8, 2, 2, 4, 8};
  return bytes[dtype];
}

static inline bool etude_dtype_is_float(etude_dtype dtype) {
  return dtype >= ETUDE_FLOAT16;
}

/* Each of these takes any type. Floats round to nearest, ties to even. A real becomes an integer
 * by truncation, saturating at int64's range, with NaN as 0. Narrower integers then wrap. Whatever
 * is not zero is true. On its way to a narrower float, an integer is first rounded to float64, and
 * a float64 bound for 16 bits to float32, so a value within a hair of a tie is taken as the tie. */
double etude_load_real(etude_dtype dtype, const void *elements, int64_t index);
int64_t etude_load_integer(etude_dtype dtype, const void *elements, int64_t index);
void etude_store_real(etude_dtype dtype, void *elements, int64_t index, double value);
void etude_store_integer(etude_dtype dtype, void *elements, int64_t index, int64_t value);

#endif
