/* The parts of log formats that would be slow in Lua. */
#ifndef ETUDE_LOGGING_ENCODING_H
#define ETUDE_LOGGING_ENCODING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ETUDE_NUMBER_BYTES = 32 };

/** Writes decimal text that reads back as the same double, or nan, inf or -inf, and returns its
 *  length. Unlike printf it ignores the locale, and it takes a fraction of the time. */
size_t etude_format_number(char text[ETUDE_NUMBER_BYTES], double value);

/** How much room etude_deflate needs. */
size_t etude_deflate_bound(size_t bytes);

/** Writes a zlib stream and returns its length. Without zlib it is valid, but no smaller. */
size_t etude_deflate(uint8_t *out, const uint8_t *data, size_t bytes);

#endif
