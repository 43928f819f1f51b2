/* The checksum by which Weights & Biases knows a file. It needs OpenSSL. */
#ifndef ETUDE_LOGGING_DIGEST_H
#define ETUDE_LOGGING_DIGEST_H

#include "base/status.h"

#include <stddef.h>

enum { ETUDE_MD5_DIGITS = 32 };

/** Both write lower-case hexadecimal digits and a zero byte. */
etude_status etude_md5_of_file(etude_error *error, const char *path, char *digits);
etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits);

#endif
