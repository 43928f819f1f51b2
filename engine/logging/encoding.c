#include "logging/encoding.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef ETUDE_WITH_ZLIB
#include <zlib.h>
#endif

_Static_assert(LDBL_MANT_DIG >= 64, "17 digits are worked out in long double");

enum {
  LARGEST_EXACT_POWER = 22, /* of ten, in a double */
  STORED_BLOCK_BYTES = 65535,
  ADLER_MODULUS = 65521,
};

/* digits * 10^exponent */
typedef struct decimal {
  uint64_t digits;
  int exponent;
} decimal;

static long double power_of_ten(int exponent) {
  static const long double squares[] = {1e1L,  1e2L,  1e4L,   1e8L,  1e16L,
                                        1e32L, 1e64L, 1e128L, 1e256L};
  long double power = 1;
  for (int bit = 0; exponent >> bit; bit++)
    if (exponent >> bit & 1) power *= squares[bit];
  return power;
}

static long double shifted(double value, int exponent) {
  return exponent < 0 ? value * power_of_ten(-exponent) : value / power_of_ten(exponent);
}

static decimal without_zeros(decimal number) {
  for (; number.digits % 10 == 0; number.digits /= 10) number.exponent++;
  return number;
}

/* One operation on two exact doubles rounds as a reader does. */
static bool surely_reads_as(decimal number, double value) {
  if (abs(number.exponent) > LARGEST_EXACT_POWER) return false;
  const double power = (double)power_of_ten(abs(number.exponent));
  const double digits = (double)number.digits;
  return value == (number.exponent < 0 ? digits / power : digits * power);
}

/* 17 digits always suffice, and what a person typed needs at most 15. */
static decimal to_decimal(double value) {
  int exponent = (int)floor(log10(value)) - 16;
  long double digits = shifted(value, exponent);
  if (digits < 1e16L) digits = shifted(value, --exponent);
  const decimal full = {(uint64_t)llrintl(digits), exponent};
  const decimal brief = without_zeros((decimal){(full.digits + 50) / 100, exponent + 2});
  return surely_reads_as(brief, value) ? brief : without_zeros(full);
}

/* Writes backwards from `end`, with a point before the last `decimals` digits. */
static char *put_digits(char *end, uint64_t digits, int decimals) {
  for (int place = 0; digits > 0 || place <= decimals; place++, digits /= 10) {
    if (place == decimals && place > 0) *--end = '.';
    *--end = (char)('0' + digits % 10);
  }
  return end;
}

static char *put_positive(char *end, double value) {
  if (value < 1e15 && value == floor(value)) return put_digits(end, (uint64_t)value, 0);
  const decimal number = to_decimal(value);
  if (value >= 1e-4 && value < 1e15) return put_digits(end, number.digits, -number.exponent);

  int decimals = 0;
  for (uint64_t rest = number.digits; rest >= 10; rest /= 10) decimals++;
  const int exponent = number.exponent + decimals;
  end = put_digits(end, (uint64_t)abs(exponent), 0);
  if (exponent < 0) *--end = '-';
  *--end = 'e';
  return put_digits(end, number.digits, decimals);
}

size_t etude_format_number(char text[ETUDE_NUMBER_BYTES], double value) {
  char *end = text + ETUDE_NUMBER_BYTES - 1;
  char *start = end - 3;
  *end = '\0';
  if (isfinite(value))
    start = put_positive(end, fabs(value));
  else
    memcpy(start, isnan(value) ? "nan" : "inf", sizeof "nan");
  if (value < 0) *--start = '-';
  memmove(text, start, (size_t)(end - start) + 1);
  return (size_t)(end - start);
}

size_t etude_deflate_bound(size_t bytes) {
  return bytes + bytes / 1000 + 64;
}

static size_t store(uint8_t *out, const uint8_t *data, size_t bytes) {
  uint8_t *next = out;
  *next++ = 0x78;
  *next++ = 0x01;
  size_t done = 0;
  do {
    const size_t count = bytes - done < STORED_BLOCK_BYTES ? bytes - done : STORED_BLOCK_BYTES;
    const uint8_t header[] = {done + count == bytes, (uint8_t)count, (uint8_t)(count >> 8),
                              (uint8_t)~count, (uint8_t)(~count >> 8)};
    memcpy(next, header, sizeof header);
    memcpy(next + sizeof header, data + done, count);
    next += sizeof header + count;
    done += count;
  } while (done < bytes);

  uint32_t low = 1;
  uint32_t high = 0;
  for (size_t i = 0; i < bytes; i++) {
    low = (low + data[i]) % ADLER_MODULUS;
    high = (high + low) % ADLER_MODULUS;
  }
  for (int shift = 24; shift >= 0; shift -= 8) *next++ = (uint8_t)((high << 16 | low) >> shift);
  return (size_t)(next - out);
}

size_t etude_deflate(uint8_t *out, const uint8_t *data, size_t bytes) {
#ifdef ETUDE_WITH_ZLIB
  uLongf length = etude_deflate_bound(bytes);
  if (compress2(out, &length, data, bytes, Z_BEST_SPEED) == Z_OK) return length;
#endif
  return store(out, data, bytes);
}
