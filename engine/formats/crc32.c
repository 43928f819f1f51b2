#include "formats/crc32.h"

#ifdef ETUDE_WITH_ZLIB
#include <zlib.h>
#endif

#define GZIP_POLYNOMIAL UINT32_C(0xEDB88320)
#define CASTAGNOLI_POLYNOMIAL UINT32_C(0x82F63B78)

static uint32_t extend(uint32_t polynomial, uint32_t crc, const uint8_t *data, size_t bytes) {
  /* A CRC is linear, so the table costs one operation for each entry. */
  uint32_t table[UINT8_MAX + 1];
  table[0] = 0;
  uint32_t single = polynomial;
  for (size_t bit = 128; bit > 0; bit >>= 1) {
    for (size_t known = 0; known <= UINT8_MAX; known += 2 * bit)
      table[known + bit] = table[known] ^ single;
    single = single >> 1 ^ (single & 1 ? polynomial : 0);
  }

  crc = ~crc;
  for (size_t i = 0; i < bytes; i++) crc = table[(crc ^ data[i]) & UINT8_MAX] ^ crc >> 8;
  return ~crc;
}

uint32_t etude_crc32(uint32_t crc, const void *data, size_t bytes) {
#ifdef ETUDE_WITH_ZLIB
  return (uint32_t)crc32_z(crc, data, bytes);
#else
  return extend(GZIP_POLYNOMIAL, crc, data, bytes);
#endif
}

uint32_t etude_crc32c(uint32_t crc, const void *data, size_t bytes) {
  return extend(CASTAGNOLI_POLYNOMIAL, crc, data, bytes);
}
