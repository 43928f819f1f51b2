#include "base/status.h"

#include <stdio.h>
#include <string.h>

void etude_explain_list(etude_error *error, const char *format, va_list arguments) {
  char message[ETUDE_MESSAGE_BYTES];
  if (vsnprintf(message, sizeof message, format, arguments) < 0) message[0] = '\0';
  memcpy(error->message, message, strlen(message) + 1);
}

void etude_explain(etude_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  etude_explain_list(error, format, arguments);
  va_end(arguments);
}
