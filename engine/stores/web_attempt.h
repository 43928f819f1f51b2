/* One attempt at a request. */
#ifndef ETUDE_STORES_WEB_ATTEMPT_H
#define ETUDE_STORES_WEB_ATTEMPT_H

#include "stores/web.h"

enum { ETUDE_WEB_STRIDE_BYTES = 1 << 20 }; /* each of which has the timeout to travel */
enum { ETUDE_WEB_MOST_REDIRECTS = 5 };

/** What lasts from one attempt to the next. */
typedef struct etude_web_transfer {
  const etude_web_store *store;
  etude_store_call *call;
  etude_web_request *request;
  int64_t taken; /* of the reading */
  char url[ETUDE_URL_BYTES];
} etude_web_transfer;

typedef struct etude_web_outlook {
  bool may_pass;        /* another attempt may go better */
  bool is_redirected;   /* to the transfer's new URL, on the same server */
  double pause_seconds; /* that the server asks for */
} etude_web_outlook;

etude_status etude_web_attempt(etude_web_transfer *transfer, etude_connection *connection,
                               etude_web_outlook *outlook);

#endif
