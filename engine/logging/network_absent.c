/* Stands in for http.c and digest.c in a build without libcurl and OpenSSL. */
#include "logging/digest.h"
#include "logging/http.h"

etude_status etude_http_open(etude_error *error, etude_recipient **out) {
  (void)out;
  return etude_fail(error, ETUDE_ERR_IO,
                    "this logger needs libcurl, but Etude was built with ETUDE_WITH_CURL=OFF");
}

etude_status etude_md5(etude_error *error, const void *data, size_t bytes, char *digits) {
  (void)data;
  (void)bytes;
  *digits = '\0';
  return etude_fail(error, ETUDE_ERR_IO,
                    "artifacts need OpenSSL, but Etude was built with ETUDE_WITH_CURL=OFF");
}

etude_status etude_digest_of_file(etude_error *error, etude_digest_kind kind, const char *prefix,
                                  const char *path, char *digits) {
  (void)kind;
  (void)prefix;
  (void)path;
  return etude_md5(error, NULL, 0, digits);
}
