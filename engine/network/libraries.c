#include "network/libraries.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

typedef struct symbol {
  const char *name;
  size_t offset; /* in etude_network_libraries */
} symbol;

#define SYMBOL(ours, theirs) {#theirs, offsetof(etude_network_libraries, ours)},

static const symbol curl_symbols[] = {ETUDE_CURL_FUNCTIONS(SYMBOL)};
static const symbol crypto_symbols[] = {ETUDE_CRYPTO_FUNCTIONS(SYMBOL)};

static etude_status load(etude_error *error, const char *library, const symbol *symbols,
                         size_t count, etude_network_libraries *out) {
  /* Never unloaded, since libcurl may leave a thread behind that is still resolving a name. */
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle)
    return etude_fail(error, ETUDE_ERR_IO, "%s is needed, but it did not load: %s", library,
                      dlerror());

  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < count && !status; i++) {
    void *function = dlsym(handle, symbols[i].name);
    memcpy((char *)out + symbols[i].offset, &function, sizeof function);
    if (!function)
      status = etude_fail(error, ETUDE_ERR_IO, "%s has no %s", library, symbols[i].name);
  }
  (void)dlclose(handle);
  return status;
}

etude_status etude_network_libraries_load(etude_error *error, etude_network_libraries *out) {
  ETUDE_TRY(load(error, "libcurl.so.4", curl_symbols, ETUDE_COUNT_OF(curl_symbols), out));
  return etude_crypto_library_load(error, out);
}

etude_status etude_crypto_library_load(etude_error *error, etude_network_libraries *out) {
  return load(error, "libcrypto.so.3", crypto_symbols, ETUDE_COUNT_OF(crypto_symbols), out);
}
