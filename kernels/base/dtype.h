/* Element types, and the conversion of single elements in host memory. */
#ifndef ETUDE_BASE_DTYPE_H
#define ETUDE_BASE_DTYPE_H

#include "include/etude/types.h"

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
