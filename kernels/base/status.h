/* How failure travels: a status is returned, and its explanation waits in an etude_error. */
#ifndef ETUDE_BASE_STATUS_H
#define ETUDE_BASE_STATUS_H

#include "include/etude/types.h"

#include <stdarg.h>

#define ETUDE_PRINTF(format_at, rest_at) __attribute__((format(printf, format_at, rest_at)))
#define ETUDE_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { ETUDE_MESSAGE_BYTES = 2048 };

typedef struct etude_error {
  char message[ETUDE_MESSAGE_BYTES];
} etude_error;

/** Replaces the message. The arguments may point into the old one. */
void etude_explain(etude_error *error, const char *format, ...) ETUDE_PRINTF(2, 3);
void etude_explain_list(etude_error *error, const char *format, va_list arguments)
    ETUDE_PRINTF(2, 0);

/** Explains a failure and yields its status. A macro, so that analysers see which status. */
#define etude_fail(error, status, ...) (etude_explain((error), __VA_ARGS__), (status))

/** Returns early on failure. Only for frames that own nothing at that point. */
#define ETUDE_TRY(call)                                                                            \
  do {                                                                                             \
    const etude_status tried = (call);                                                             \
    if (tried) return tried;                                                                       \
  } while (0)

#endif
