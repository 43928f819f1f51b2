/* What every request asks of libcurl. */
#ifndef ETUDE_NETWORK_CONNECTION_H
#define ETUDE_NETWORK_CONNECTION_H

#include "network/libraries.h"

#include <stdbool.h>

typedef struct etude_connection {
  etude_error *error;
  etude_network_libraries call;
  CURL *curl;
  etude_status refusal; /* set by a callback that ends the transfer, and explains why */
  char message[CURL_ERROR_SIZE];
} etude_connection;

/** `timeout_seconds` is for all of it, and `silence_seconds` for any wait. Trusts the certificates
 *  that the usual variables name. Close it whatever this returns; it may not be moved. */
etude_status etude_connection_open(etude_error *error, const char *url, double timeout_seconds,
                                   double silence_seconds, etude_connection *out);

/** `configured` is whether libcurl took the caller's own options. */
etude_status etude_connection_perform(etude_connection *connection, bool configured);

void etude_connection_close(etude_connection *connection);

#endif
