/* Stands in for the stores on a network in a build without libcurl. */
#include "stores/store.h"

etude_status etude_open_web_store(const etude_allocator *allocator, etude_error *error,
                                  const etude_store_settings *settings, etude_store **out) {
  (void)allocator;
  (void)out;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s needs a build with ETUDE_WITH_CURL=ON",
                    settings->address);
}

etude_status etude_open_bucket_store(const etude_allocator *allocator, etude_error *error,
                                     const etude_store_settings *settings, etude_store **out) {
  return etude_open_web_store(allocator, error, settings, out);
}
