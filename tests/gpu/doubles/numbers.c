#include "gpu/doubles/numbers.h"

#include "gpu/doubles/doubles.h"

#include <math.h>

/** A format of 16 bits. */
typedef struct narrow {
  int fraction_bits, bias;
} narrow;

enum { SIGN = 0x8000 };

static narrow narrow_of(cudaDataType_t type) {
  return type == CUDA_R_16F ? (narrow){10, 15} : (narrow){7, 127};
}

static double widened(narrow format, int bits) {
  const int one = 1 << format.fraction_bits;
  const int exponent = (bits & ~SIGN) / one;
  const int fraction = bits % one;
  double size = fraction ? NAN : INFINITY;
  if (exponent <= 2 * format.bias)
    size = ldexp(exponent ? one + fraction : fraction,
                 (exponent ? exponent : 1) - format.bias - format.fraction_bits);
  return bits & SIGN ? -size : size;
}

/* A fraction that rounds up to 2 carries into the exponent by itself. */
static int narrowed(narrow format, double value) {
  const int infinity = (2 * format.bias + 1) << format.fraction_bits;
  const int sign = signbit(value) ? SIGN : 0;
  if (isnan(value)) return SIGN - 1;
  if (fabs(value) >= ldexp(2, format.bias)) return sign | infinity;
  const int least = 1 - format.bias;
  const int exponent = fabs(value) < ldexp(1, least) ? least : ilogb(value);
  const int units = (int)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
  return sign | (((exponent - least) << format.fraction_bits) + units);
}

size_t doubles_bytes_of(cudaDataType_t type) {
  if (type == CUDA_R_64F) return sizeof(double);
  if (type == CUDA_R_32F) return sizeof(float);
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return sizeof(uint16_t);
  doubles_abort("the element type %d is unknown", type);
}

double doubles_load(cudaDataType_t type, const void *elements, int64_t index) {
  if (type == CUDA_R_64F) return ((const double *)elements)[index];
  if (type == CUDA_R_32F) return ((const float *)elements)[index];
  return widened(narrow_of(type), ((const uint16_t *)elements)[index]);
}

void doubles_store(cudaDataType_t type, void *elements, int64_t index, double value) {
  if (type == CUDA_R_64F)
    ((double *)elements)[index] = value;
  else if (type == CUDA_R_32F)
    ((float *)elements)[index] = (float)value;
  else
    ((uint16_t *)elements)[index] = (uint16_t)narrowed(narrow_of(type), value);
}

double doubles_as_tf32(double value) {
  enum { DIGITS = 11 };
  int exponent = 0;
  const double fraction = frexp(value, &exponent);
  return ldexp(nearbyint(ldexp(fraction, DIGITS)), exponent - DIGITS);
}
