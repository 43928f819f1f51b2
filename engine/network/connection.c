#include "network/connection.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_TIMEOUT_SECONDS = 2000000 }; /* libcurl counts milliseconds in an int */

static etude_status option_refused(const etude_connection *self) {
  return etude_fail(self->error, ETUDE_ERR_DEVICE,
                    "libcurl refused an option; version 7.85 or later is needed");
}

static const char *variable(const char *name) {
  const char *value = getenv(name); /* NOLINT(concurrency-mt-unsafe): we never set one */
  return value && *value ? value : NULL;
}

/* The curl command and Python's clients read these, but libcurl itself does not. */
static bool trust_certificates(etude_connection *self) {
  static const char *const bundles[] = {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"};
  const char *bundle = NULL;
  for (size_t i = 0; i < ETUDE_COUNT_OF(bundles) && !bundle; i++) bundle = variable(bundles[i]);
  const char *folder = variable("SSL_CERT_DIR");
  /* Not every TLS library takes a folder. */
  if (folder) (void)self->call.easy_setopt(self->curl, CURLOPT_CAPATH, folder);
  return !bundle || self->call.easy_setopt(self->curl, CURLOPT_CAINFO, bundle) == CURLE_OK;
}

etude_status etude_connection_open(etude_error *error, const char *url, double timeout_seconds,
                                   double silence_seconds, etude_connection *out) {
  *out = (etude_connection){.error = error};
  ETUDE_TRY(etude_network_libraries_load(error, &out->call));
  out->curl = out->call.easy_init();
  if (!out->curl) return etude_fail(error, ETUDE_ERR_DEVICE, "libcurl did not start");

  __typeof__(out->call.easy_setopt) set = out->call.easy_setopt;
  const long timeout = lround(ceil(fmin(timeout_seconds, LONGEST_TIMEOUT_SECONDS) * 1000));
  const long silence = lround(ceil(fmin(silence_seconds, LONGEST_TIMEOUT_SECONDS)));
  const bool configured = set(out->curl, CURLOPT_NOSIGNAL, 1L) == CURLE_OK &&
                          set(out->curl, CURLOPT_TIMEOUT_MS, timeout) == CURLE_OK &&
                          set(out->curl, CURLOPT_CONNECTTIMEOUT, silence) == CURLE_OK &&
                          set(out->curl, CURLOPT_LOW_SPEED_LIMIT, 1L) == CURLE_OK &&
                          set(out->curl, CURLOPT_LOW_SPEED_TIME, silence) == CURLE_OK &&
                          set(out->curl, CURLOPT_ERRORBUFFER, out->message) == CURLE_OK &&
                          set(out->curl, CURLOPT_USERAGENT, "etude") == CURLE_OK &&
                          set(out->curl, CURLOPT_URL, url) == CURLE_OK && trust_certificates(out);
  return configured ? ETUDE_OK : option_refused(out);
}

etude_status etude_connection_perform(etude_connection *connection, bool configured) {
  if (!configured) return option_refused(connection);
  const CURLcode result = connection->call.easy_perform(connection->curl);
  if (connection->refusal || result == CURLE_OK) return connection->refusal;
  const char *message = connection->message;
  return etude_fail(connection->error, ETUDE_ERR_IO, "%s",
                    *message ? message : connection->call.easy_strerror(result));
}

void etude_connection_close(etude_connection *connection) {
  if (connection->curl) connection->call.easy_cleanup(connection->curl);
  connection->curl = NULL;
}
