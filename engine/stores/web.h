/* What the stores on a network share: connections that are kept, and requests that are tried again.
 * No request goes anywhere but to the server of the settings' URL. */
#ifndef ETUDE_STORES_WEB_H
#define ETUDE_STORES_WEB_H

#include "network/connection.h"
#include "stores/store.h"

#include <pthread.h>

enum { ETUDE_URL_BYTES = 16 << 10, ETUDE_WEB_FIELD_BYTES = 256, ETUDE_IDLE_CONNECTIONS = 64 };

typedef struct etude_web_store {
  etude_store base;
  etude_store_settings settings;
  pthread_mutex_t lock; /* guards the idle connections */
  etude_connection *idle[ETUDE_IDLE_CONNECTIONS];
  int idle_count;
  char texts[]; /* of the settings */
} etude_web_store;

typedef struct etude_web_request {
  const char *method;
  const char *name;  /* NULL for the bucket itself */
  const char *query; /* escaped and in order of name, or NULL */
  const void *body;
  size_t body_bytes;
  etude_store_reading *reading; /* takes the answer's body, and is continued after a break */
  etude_bytes *reply;           /* or else this does, unless it is NULL; a zero byte follows it */
  char etag[ETUDE_WEB_FIELD_BYTES]; /* of the answer */
} etude_web_request;

etude_status etude_web_open(const etude_allocator *allocator, etude_error *error,
                            const etude_store_settings *settings,
                            const etude_store_functions *functions, etude_store **out);
void etude_web_close(etude_store *store);

etude_status etude_web_send(etude_store *store, etude_store_call *call, etude_web_request *request);

/** A store's `read`. */
etude_status etude_web_read(etude_store *store, etude_store_call *call, const char *name,
                            etude_store_reading *reading);

/** Appends text to a URL, with all but letters, digits, "-._~" and `kept` escaped. False if it does
 *  not fit. */
bool etude_url_append(char url[ETUDE_URL_BYTES], const char *text, const char *kept);

#endif
