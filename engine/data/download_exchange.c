#include "data/download_exchange.h"

#include "formats/os_error.h"
#include "formats/output_file.h"
#include "network/connection.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WHOLE_FILE = 200, PART_OF_FILE = 206, FILE_MODE = 0666, RANGE_BYTES = 24 };
enum { LARGEST_IGNORED_BYTES = 1 << 20 }; /* of the page that comes with an error or a redirect */

typedef struct transfer {
  etude_connection connection;
  const etude_exchange *request;
  etude_exchange_answer *answer;
  etude_output_file file;
  int64_t held;
  bool has_begun;
  size_t ignored_bytes;
} transfer;

static void note_status(transfer *self) {
  const etude_connection *connection = &self->connection;
  (void)connection->call.easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE,
                                      &self->answer->status);
}

static size_t take_header(char *data, size_t size, size_t count, void *user) {
  char *headers = ((transfer *)user)->answer->headers;
  const size_t used = strlen(headers), bytes = size * count;
  if (used + bytes < ETUDE_EXCHANGE_HEADER_BYTES) {
    memcpy(headers + used, data, bytes);
    headers[used + bytes] = '\0';
  }
  return bytes;
}

static etude_status store(transfer *self, const char *data, size_t bytes) {
  const etude_exchange *request = self->request;
  if (!self->has_begun && self->answer->status == WHOLE_FILE) { /* it may have ignored the range */
    if (ftruncate(self->file.descriptor, 0) != 0)
      return etude_fail_os(self->connection.error, "empty it", request->path);
    self->held = 0;
  }
  self->has_begun = true;
  if ((int64_t)bytes > request->bytes - self->held)
    return etude_fail(self->connection.error, ETUDE_ERR_DATA,
                      "the server sent more than the %" PRId64 " bytes that it announced",
                      request->bytes);
  ETUDE_TRY(etude_output_file_write(&self->file, data, bytes));
  self->held += (int64_t)bytes;
  if (request->progress && !request->progress(request->user, self->held))
    return etude_fail(self->connection.error, ETUDE_ERR_IO, "the download was interrupted");
  return ETUDE_OK;
}

static size_t take_body(char *data, size_t size, size_t count, void *user) {
  transfer *self = user;
  note_status(self);
  const size_t bytes = size * count;
  if (self->answer->status == WHOLE_FILE || self->answer->status == PART_OF_FILE)
    self->connection.refusal = store(self, data, bytes);
  else
    self->ignored_bytes += bytes;
  return self->connection.refusal || self->ignored_bytes > LARGEST_IGNORED_BYTES ? 0 : bytes;
}

static bool configure(transfer *self) {
  __typeof__(self->connection.call.easy_setopt) set = self->connection.call.easy_setopt;
  CURL *curl = self->connection.curl;
  const char *token = self->request->token;
  char range[RANGE_BYTES];
  (void)snprintf(range, sizeof range, "%" PRId64 "-", self->held);
  return set(curl, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
         set(curl, CURLOPT_NOBODY, self->request->path ? 0L : 1L) == CURLE_OK &&
         set(curl, CURLOPT_RANGE, self->held ? range : NULL) == CURLE_OK &&
         set(curl, CURLOPT_HEADERFUNCTION, take_header) == CURLE_OK &&
         set(curl, CURLOPT_HEADERDATA, self) == CURLE_OK &&
         set(curl, CURLOPT_WRITEFUNCTION, take_body) == CURLE_OK &&
         set(curl, CURLOPT_WRITEDATA, self) == CURLE_OK &&
         (!token || (set(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) == CURLE_OK &&
                     set(curl, CURLOPT_XOAUTH2_BEARER, token) == CURLE_OK));
}

static void note_redirect(transfer *self) {
  const char *url = NULL;
  (void)self->connection.call.easy_getinfo(self->connection.curl, CURLINFO_REDIRECT_URL, &url);
  if (url && strlen(url) < sizeof self->answer->redirect)
    memcpy(self->answer->redirect, url, strlen(url) + 1);
}

static etude_status perform(transfer *self) {
  const etude_status status = etude_connection_perform(&self->connection, configure(self));
  if (self->connection.refusal) return status;
  note_status(self);
  note_redirect(self);
  self->answer->broke_off = status == ETUDE_ERR_IO;
  return status == ETUDE_ERR_IO ? ETUDE_OK : status;
}

static etude_status perform_into_file(transfer *self) {
  etude_error *error = self->connection.error;
  const char *path = self->request->path;
  const int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, FILE_MODE);
  if (descriptor < 0) return etude_fail_os(error, "create it", path);
  self->file = (etude_output_file){.error = error, .path = path, .descriptor = descriptor};
  self->held = lseek(descriptor, 0, SEEK_END);

  etude_status status = ETUDE_OK;
  if (self->held < 0) status = etude_fail_os(error, "measure it", path);
  if (!status) status = perform(self);
  if (!status && fsync(descriptor) != 0) status = etude_fail_os(error, "save it", path);
  (void)close(descriptor);
  return status;
}

etude_status etude_exchange_perform(etude_error *error, const etude_exchange *request,
                                    etude_exchange_answer *out) {
  memset(out, 0, sizeof *out);
  transfer self = {.request = request, .answer = out};
  etude_status status = etude_connection_open(error, request->url, request->timeout_seconds,
                                              request->silence_seconds, &self.connection);
  if (!status) status = request->path ? perform_into_file(&self) : perform(&self);
  etude_connection_close(&self.connection);
  return status;
}
