/* One HTTP request, whose body continues a file. The caller follows redirects, and so decides who
 * is shown its credentials. */
#ifndef ETUDE_DATA_DOWNLOAD_EXCHANGE_H
#define ETUDE_DATA_DOWNLOAD_EXCHANGE_H

#include "base/status.h"

#include <stdbool.h>
#include <stdint.h>

enum { ETUDE_EXCHANGE_HEADER_BYTES = 32 << 10, ETUDE_EXCHANGE_URL_BYTES = 8 << 10 };

typedef struct etude_exchange {
  const char *url;   /* http or https */
  const char *token; /* a bearer token, or NULL */
  const char *path;  /* only what this file lacks is asked for; NULL asks for the headers alone */
  int64_t bytes;     /* of the whole file, which never grows past that */
  double timeout_seconds, silence_seconds;
  bool (*progress)(void *user, int64_t bytes_held); /* may be NULL; false gives up */
  void *user;
} etude_exchange;

typedef struct etude_exchange_answer {
  long status;
  bool broke_off; /* the network failed, as the error explains; what had arrived is kept */
  char headers[ETUDE_EXCHANGE_HEADER_BYTES]; /* the lines that fit */
  char redirect[ETUDE_EXCHANGE_URL_BYTES];   /* a whole address, or empty */
} etude_exchange_answer;

/** Only a body with the status 200 or 206 is stored. Fails for what trying again cannot mend. */
etude_status etude_exchange_perform(etude_error *error, const etude_exchange *request,
                                    etude_exchange_answer *out);

#endif
