/* AWS Signature Version 4, for S3. libcurl has its own, but how that treats the query and the hash
 * of the body differs among the versions that we accept. */
#ifndef ETUDE_STORES_SIGNATURE_H
#define ETUDE_STORES_SIGNATURE_H

#include "stores/store.h"

#include <time.h>

enum { ETUDE_SIGNATURE_LINES = 5, ETUDE_SIGNATURE_LINE_BYTES = 8 << 10 };

/** The headers to send, with Authorization last. */
typedef struct etude_signature {
  int count;
  char lines[ETUDE_SIGNATURE_LINES][ETUDE_SIGNATURE_LINE_BYTES];
} etude_signature;

/** The URL is escaped, has a path, and has its query in order of name with a "=" after each. */
etude_status etude_sign(etude_error *error, const etude_store_settings *settings,
                        const char *method, const char *url, const void *body, size_t body_bytes,
                        time_t now, etude_signature *out);

#endif
