/* The system's words for an errno value. */
#ifndef ETUDE_FORMATS_OS_ERROR_H
#define ETUDE_FORMATS_OS_ERROR_H

#include "base/status.h"

/** Explains "PATH: cannot ACTION: REASON" from errno, and returns ETUDE_ERR_IO. */
#define etude_fail_os(error, action, path)                                                         \
  (etude_explain_os((error), (action), (path)), ETUDE_ERR_IO)

void etude_explain_os(etude_error *error, const char *action, const char *path);

#endif
