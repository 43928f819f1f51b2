#include "formats/crc32.h"

#ifdef ETUDE_WITH_ZLIB

#include <zlib.h>

uint32_t etude_crc32(uint32_t crc, const void *data, size_t bytes) {
  return (uint32_t)crc32_z(crc, data, bytes);
}

#else

uint32_t etude_crc32(uint32_t crc, const void *data, size_t bytes) {
  const uint32_t polynomial = 0xEDB88320U;
  uint32_t table[UINT8_MAX + 1];
  for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
    uint32_t rest = byte;
    for (int bit = 0; bit < 8; bit++) rest = (rest >> 1) ^ (rest & 1 ? polynomial : 0);
    table[byte] = rest;
  }

  const uint8_t *next = data;
  crc = ~crc;
  for (size_t i = 0; i < bytes; i++) crc = table[(crc ^ next[i]) & UINT8_MAX] ^ (crc >> 8);
  return ~crc;
}

#endif
