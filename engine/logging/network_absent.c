/* Stands in for http.c and digest.c in a build without libcurl and OpenSSL. */
#include "logging/digest.h"
#include "logging/http.h"

etude_status etude_http_open(etude_error *error, etude_recipient **out) {
  (void)out;
  return etude_fail(error, ETUDE_ERR_IO,
                    "this logger needs libcurl, but Etude was built with ETUDE_WITH_CURL=OFF");
}

etude_status etude_md5_of_file(etude_error *error, const char *path, char *digits) {
  *digits = '\0';
  return etude_fail(error, ETUDE_ERR_IO,
                    "%s: its MD5 needs OpenSSL, but Etude was built with ETUDE_WITH_CURL=OFF",
                    path);
}
