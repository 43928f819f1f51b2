/* The checksum by which Weights & Biases knows a file. It needs OpenSSL. */
#ifndef ETUDE_LOGGING_DIGEST_H
#define ETUDE_LOGGING_DIGEST_H

#include "base/status.h"

enum { ETUDE_MD5_DIGITS = 32 };

/** Writes lower-case hexadecimal digits and a zero byte. */
etude_status etude_md5_of_file(etude_error *error, const char *path, char *digits);

#endif
