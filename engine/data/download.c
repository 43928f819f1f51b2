#include "data/download.h"

#include "formats/checksum.h"
#include "formats/output_file.h"
#include "network/connection.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

enum {
  SHA256_BYTES = 32,
  SHA256_DIGITS = 2 * SHA256_BYTES,
  SILENCE_SECONDS = 30,
  MAX_REDIRECTS = 10,
};

typedef struct transfer {
  etude_error *error;
  const etude_download_request *request;
  etude_connection connection;
  etude_output_file file;
  EVP_MD_CTX *digest;
  int64_t received;
} transfer;

static etude_status hashing_failed(const transfer *self) {
  return etude_fail(self->error, ETUDE_ERR_DEVICE, "OpenSSL could not compute a SHA-256");
}

static etude_status store(transfer *self, const char *data, size_t bytes) {
  if (bytes > (uint64_t)(self->request->max_bytes - self->received))
    return etude_fail(self->error, ETUDE_ERR_DATA,
                      "it is larger than the %" PRId64 " bytes expected", self->request->max_bytes);
  self->received += (int64_t)bytes;
  if (!self->connection.call.digest_update(self->digest, data, bytes)) return hashing_failed(self);
  return etude_output_file_write(&self->file, data, bytes);
}

static size_t receive(char *data, size_t size, size_t count, void *user) {
  transfer *self = user;
  self->connection.refusal = store(self, data, size * count);
  return self->connection.refusal ? 0 : size * count;
}

static bool configure(transfer *self) {
  __typeof__(self->connection.call.easy_setopt) set = self->connection.call.easy_setopt;
  CURL *curl = self->connection.curl;
  return set(curl, CURLOPT_FAILONERROR, 1L) == CURLE_OK &&
         set(curl, CURLOPT_FOLLOWLOCATION, 1L) == CURLE_OK &&
         set(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS) == CURLE_OK &&
         set(curl, CURLOPT_PROTOCOLS_STR, "http,https,file") == CURLE_OK &&
         set(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https") == CURLE_OK &&
         set(curl, CURLOPT_WRITEFUNCTION, receive) == CURLE_OK &&
         set(curl, CURLOPT_WRITEDATA, self) == CURLE_OK;
}

static etude_status check_digest(transfer *self) {
  unsigned char digest[SHA256_BYTES];
  if (!self->connection.call.digest_final(self->digest, digest, NULL)) return hashing_failed(self);
  char digits[SHA256_DIGITS + 1];
  etude_write_hexadecimal(digits, digest, sizeof digest);
  if (strcmp(digits, self->request->sha256) == 0) return ETUDE_OK;
  return etude_fail(self->error, ETUDE_ERR_DATA,
                    "the %" PRId64 " bytes that arrived have the SHA-256 %s, but %s was expected",
                    self->received, digits, self->request->sha256);
}

static etude_status fetch_and_check(transfer *self) {
  const etude_network_libraries *call = &self->connection.call;
  self->digest = call->digest_new();

  etude_status status = ETUDE_OK;
  if (!self->digest || !call->digest_init(self->digest, call->sha256(), NULL))
    status = etude_fail(self->error, ETUDE_ERR_DEVICE, "OpenSSL did not start");
  if (!status) status = etude_connection_perform(&self->connection, configure(self));
  if (!status) status = check_digest(self);
  call->digest_free(self->digest);
  return status;
}

static etude_status fetch_into_file(transfer *self) {
  ETUDE_TRY(etude_output_file_open(self->error, self->request->path, &self->file));
  const etude_status status = fetch_and_check(self);
  if (!status) return etude_output_file_commit(&self->file);
  etude_output_file_discard(&self->file);
  return status;
}

static etude_status download(etude_error *error, const etude_download_request *request) {
  if (strspn(request->sha256, "0123456789abcdef") != SHA256_DIGITS ||
      request->sha256[SHA256_DIGITS] != '\0')
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "a SHA-256 is 64 lower-case hexadecimal digits, but this is '%s'",
                      request->sha256);
  if (request->max_bytes < 0 || !(request->timeout_seconds > 0))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "a size limit and a timeout are needed");

  transfer self = {.error = error, .request = request};
  etude_status status = etude_connection_open(error, request->url, request->timeout_seconds,
                                              SILENCE_SECONDS, &self.connection);
  if (!status) status = fetch_into_file(&self);
  etude_connection_close(&self.connection);
  return status;
}

etude_status etude_download(etude_error *error, const etude_download_request *request) {
  const etude_status status = download(error, request);
  if (!status) return ETUDE_OK;
  return etude_fail(error, status, "cannot download %s: %s", request->url, error->message);
}
