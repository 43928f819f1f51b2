/* The checksums by which Weights & Biases and Hugging Face know a file. They need OpenSSL. */
#ifndef ETUDE_LOGGING_DIGEST_H
#define ETUDE_LOGGING_DIGEST_H

#include "base/status.h"

#include <stddef.h>

enum { ETUDE_MD5_DIGITS = 32, ETUDE_MOST_DIGEST_DIGITS = 64 };

typedef enum etude_digest_kind { ETUDE_MD5, ETUDE_SHA1, ETUDE_SHA256 } etude_digest_kind;

/** Both write lower-case hexadecimal digits and a zero byte. A `prefix` that is not empty is hashed
 *  first, with its zero byte, as Git does. */
etude_status etude_digest_of_file(etude_error *error, etude_digest_kind kind, const char *prefix,
                                  const char *path, char *digits);
etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits);

#endif
