/* The recipient that puts whole files beside a log: images, tables and copies of checkpoints. */
#ifndef ETUDE_LOGGING_ATTACHMENTS_H
#define ETUDE_LOGGING_ATTACHMENTS_H

#include "logging/log_file.h"

/** A message holds the new file's path and a zero byte, and then: */
enum {
  ETUDE_ATTACHMENT_STORE = ETUDE_LOG_RETITLE + 1, /* its contents */
  ETUDE_ATTACHMENT_COPY,                          /* the path of a file to copy */
};

/** Each message adds a line to the replies: what went wrong, or "ok" and for a copy its size, MD5
 * and absolute path. */
etude_status etude_attachments_open(etude_error *error, etude_recipient **out);

#endif
