/* Checksums. Every build computes the same ones, with zlib or without. */
#ifndef ETUDE_FORMATS_CRC32_H
#define ETUDE_FORMATS_CRC32_H

#include <stddef.h>
#include <stdint.h>

/** That of gzip and PNG. Extends `crc`, which is 0 at the start. */
uint32_t etude_crc32(uint32_t crc, const void *data, size_t bytes);

/** Likewise with Castagnoli's polynomial, which TensorBoard uses. */
uint32_t etude_crc32c(uint32_t crc, const void *data, size_t bytes);

#endif
