/* Stands in for the downloads in a build without libcurl. */
#include "data/download.h"
#include "data/download_exchange.h"

etude_status etude_download(etude_error *error, const etude_download_request *request) {
  return etude_fail(error, ETUDE_ERR_IO,
                    "cannot download %s: Etude was built with ETUDE_WITH_CURL=OFF; fetch it "
                    "yourself, and save it as %s",
                    request->url, request->path);
}

etude_status etude_exchange_perform(etude_error *error, const etude_exchange *request,
                                    etude_exchange_answer *out) {
  (void)request;
  *out = (etude_exchange_answer){.broke_off = true};
  (void)etude_fail(error, ETUDE_ERR_IO, "Etude was built with ETUDE_WITH_CURL=OFF");
  return ETUDE_OK;
}
