#include "data/download.h"

#include "data/network_libraries.h"
#include "formats/output_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
  SHA256_BYTES = 32,
  SHA256_DIGITS = 2 * SHA256_BYTES,
  SILENCE_SECONDS = 30,
  MAX_REDIRECTS = 10,
  LONGEST_TIMEOUT_SECONDS = 2000000, /* libcurl counts milliseconds in an int */
};

typedef struct transfer {
  etude_error *error;
  const etude_download_request *request;
  etude_network_libraries call;
  etude_output_file file;
  EVP_MD_CTX *digest;
  int64_t received;
  etude_status refusal; /* why we, and not libcurl, ended it */
  char curl_message[CURL_ERROR_SIZE];
} transfer;

static etude_status hashing_failed(const transfer *self) {
  return etude_fail(self->error, ETUDE_ERR_DEVICE, "OpenSSL could not compute a SHA-256");
}

static etude_status store(transfer *self, const char *data, size_t bytes) {
  if (bytes > (uint64_t)(self->request->max_bytes - self->received))
    return etude_fail(self->error, ETUDE_ERR_DATA,
                      "it is larger than the %" PRId64 " bytes expected", self->request->max_bytes);
  self->received += (int64_t)bytes;
  if (!self->call.digest_update(self->digest, data, bytes)) return hashing_failed(self);
  return etude_output_file_write(&self->file, data, bytes);
}

static size_t receive(char *data, size_t size, size_t count, void *user) {
  transfer *self = user;
  self->refusal = store(self, data, size * count);
  return self->refusal ? 0 : size * count;
}

static bool configure(transfer *self, CURL *curl) {
  __typeof__(self->call.easy_setopt) set = self->call.easy_setopt;
  const double seconds = fmin(self->request->timeout_seconds, LONGEST_TIMEOUT_SECONDS);
  const struct {
    CURLoption name;
    long value;
  } numbers[] = {
      {CURLOPT_NOSIGNAL, 1},
      {CURLOPT_FAILONERROR, 1},
      {CURLOPT_FOLLOWLOCATION, 1},
      {CURLOPT_MAXREDIRS, MAX_REDIRECTS},
      {CURLOPT_TIMEOUT_MS, lround(ceil(seconds * 1000))},
      {CURLOPT_CONNECTTIMEOUT, SILENCE_SECONDS},
      {CURLOPT_LOW_SPEED_LIMIT, 1},
      {CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(numbers); i++)
    if (set(curl, numbers[i].name, numbers[i].value) != CURLE_OK) return false;

  return set(curl, CURLOPT_ERRORBUFFER, self->curl_message) == CURLE_OK &&
         set(curl, CURLOPT_PROTOCOLS_STR, "http,https,file") == CURLE_OK &&
         set(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https") == CURLE_OK &&
         set(curl, CURLOPT_USERAGENT, "etude") == CURLE_OK &&
         set(curl, CURLOPT_WRITEFUNCTION, receive) == CURLE_OK &&
         set(curl, CURLOPT_WRITEDATA, self) == CURLE_OK &&
         set(curl, CURLOPT_URL, self->request->url) == CURLE_OK;
}

static etude_status perform(transfer *self, CURL *curl) {
  if (!configure(self, curl))
    return etude_fail(self->error, ETUDE_ERR_DEVICE,
                      "libcurl refused an option; version 7.85 or later is needed");
  const CURLcode result = self->call.easy_perform(curl);
  if (self->refusal || result == CURLE_OK) return self->refusal;
  return etude_fail(self->error, ETUDE_ERR_IO, "%s",
                    self->curl_message[0] ? self->curl_message : self->call.easy_strerror(result));
}

static etude_status check_digest(transfer *self) {
  unsigned char digest[SHA256_BYTES];
  if (!self->call.digest_final(self->digest, digest, NULL)) return hashing_failed(self);
  char digits[SHA256_DIGITS + 1];
  for (size_t i = 0; i < SHA256_BYTES; i++) (void)snprintf(digits + 2 * i, 3, "%02x", digest[i]);
  if (strcmp(digits, self->request->sha256) == 0) return ETUDE_OK;
  return etude_fail(self->error, ETUDE_ERR_DATA,
                    "the %" PRId64 " bytes that arrived have the SHA-256 %s, but %s was expected",
                    self->received, digits, self->request->sha256);
}

static etude_status fetch_and_check(transfer *self) {
  const etude_network_libraries *call = &self->call;
  CURL *curl = call->easy_init();
  self->digest = call->digest_new();

  etude_status status = ETUDE_OK;
  if (!curl || !self->digest || !call->digest_init(self->digest, call->sha256(), NULL))
    status = etude_fail(self->error, ETUDE_ERR_DEVICE, "libcurl or OpenSSL did not start");
  if (!status) status = perform(self, curl);
  if (!status) status = check_digest(self);
  call->digest_free(self->digest);
  call->easy_cleanup(curl);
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
  ETUDE_TRY(etude_network_libraries_load(error, &self.call));
  ETUDE_TRY(etude_output_file_open(error, request->path, &self.file));
  const etude_status status = fetch_and_check(&self);
  if (!status) return etude_output_file_commit(&self.file);
  etude_output_file_discard(&self.file);
  return status;
}

etude_status etude_download(etude_error *error, const etude_download_request *request) {
  const etude_status status = download(error, request);
  if (!status) return ETUDE_OK;
  return etude_fail(error, status, "cannot download %s: %s", request->url, error->message);
}
