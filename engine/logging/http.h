/* The recipient that makes HTTP requests. */
#ifndef ETUDE_LOGGING_HTTP_H
#define ETUDE_LOGGING_HTTP_H

#include "logging/outbox.h"

/** A message holds the method, the URL and the Authorization header's value, each ended by a zero
 *  byte, and then a JSON body. Its number is the deadline in milliseconds. The reply is the HTTP
 *  status, a space and the body; or 0, a space and what went wrong. Redirects are not followed. */
etude_status etude_http_open(etude_error *error, etude_recipient **out);

#endif
