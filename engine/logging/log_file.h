/* The recipient that keeps one log file. It touches nothing until its first message. */
#ifndef ETUDE_LOGGING_LOG_FILE_H
#define ETUDE_LOGGING_LOG_FILE_H

#include "logging/outbox.h"

/** What it takes besides ETUDE_MESSAGE_APPEND. */
enum {
  ETUDE_LOG_CUT = 1, /* keep the first `number` bytes */
  ETUDE_LOG_SYNC,    /* put all of it on the disk */
  ETUDE_LOG_RETITLE, /* see etude_csv_retitle; `number` is the count of rows to keep */
};

/** Missing folders are made. */
etude_status etude_log_file_open(etude_error *error, const char *path, etude_recipient **out);

#endif
