/* Fetches a file whose contents are known beforehand. */
#ifndef ETUDE_DATA_DOWNLOAD_H
#define ETUDE_DATA_DOWNLOAD_H

#include "base/status.h"

#include <stdint.h>

typedef struct etude_download_request {
  const char *url;    /* http, https or file */
  const char *path;   /* missing folders are made */
  const char *sha256; /* 64 lower-case hexadecimal digits */
  int64_t max_bytes;
  double timeout_seconds; /* for all of it; a server that falls silent is given up on sooner */
} etude_download_request;

/** `path` appears whole and checked, or stays as it was. */
etude_status etude_download(etude_error *error, const etude_download_request *request);

#endif
