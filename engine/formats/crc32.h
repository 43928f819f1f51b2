/* The CRC-32 of gzip and PNG. Every build computes the same one, with zlib or without. */
#ifndef ETUDE_FORMATS_CRC32_H
#define ETUDE_FORMATS_CRC32_H

#include <stddef.h>
#include <stdint.h>

/** Extends `crc`, which is 0 at the start. */
uint32_t etude_crc32(uint32_t crc, const void *data, size_t bytes);

#endif
