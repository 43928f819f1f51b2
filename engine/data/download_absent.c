/* Stands in for download.c in a build without libcurl. */
#include "data/download.h"

etude_status etude_download(etude_error *error, const etude_download_request *request) {
  return etude_fail(error, ETUDE_ERR_IO,
                    "cannot download %s: Etude was built with ETUDE_WITH_CURL=OFF; fetch it "
                    "yourself, and save it as %s",
                    request->url, request->path);
}
