/* The hashes of whole files, under the names that MDS gives them. */
#ifndef ETUDE_FORMATS_CHECKSUM_H
#define ETUDE_FORMATS_CHECKSUM_H

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>

enum { ETUDE_CHECKSUM_KINDS = 17, ETUDE_MOST_CHECKSUM_DIGITS = 128, ETUDE_NO_CHECKSUM = -1 };

/** Lower-case hexadecimal digits. */
typedef struct etude_checksum {
  char text[ETUDE_MOST_CHECKSUM_DIGITS + 1];
} etude_checksum;

/** Kinds count from 0, the quickest first. Gives ETUDE_NO_CHECKSUM for an unknown name. */
int etude_checksum_kind(const char *name);
const char *etude_checksum_name(int kind);

bool etude_has_checksum(int kind);

/** Fails, naming the CMake option, if this build lacks the kind. */
etude_status etude_checksum_of(etude_error *error, int kind, const void *data, size_t bytes,
                               etude_checksum *out);

/** Writes twice as many digits as there are bytes, and a zero byte. */
void etude_write_hexadecimal(char *out, const unsigned char *data, size_t bytes);

#endif
