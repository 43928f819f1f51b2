#include "base/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PLACES_OF_LIBRARY = 2 };

/* In a build it lies beside the library, which is one folder above the module for stock Lua.
 * Installed, it is in lib/etude, and they are in lib and lib/lua/5.4. */
static etude_status locate(const etude_plugin *plugin, etude_error *error, char path[PATH_MAX]) {
  Dl_info self = {0};
  const char *slash = dladdr(plugin, &self) ? strrchr(self.dli_fname, '/') : NULL;
  const char *folder = slash ? self.dli_fname : ".";
  const int length = slash ? (int)(slash - folder) : 1;
  static const char *const PLACES[] = {"", "etude/", "../", "../../etude/"};
  /* Above the library there may be another build's. */
  const bool is_library = slash && strncmp(slash, "/libetude", strlen("/libetude")) == 0;
  const size_t places = is_library ? PLACES_OF_LIBRARY : ETUDE_COUNT_OF(PLACES);
  for (size_t i = 0; i < places; i++) {
    (void)snprintf(path, PATH_MAX, "%.*s/%s%s", length, folder, PLACES[i], plugin->file);
    if (access(path, F_OK) == 0) return ETUDE_OK;
  }
  return etude_fail(error, ETUDE_ERR_DEVICE,
                    "the %s plug-in %s is not in %.*s or its folder etude; it is built where %s "
                    "installed, and %s may name it",
                    plugin->title, plugin->file, length, folder, plugin->needs, plugin->variable);
}

etude_status etude_plugin_load(const etude_plugin *plugin, etude_error *error, const void **out) {
  char found[PATH_MAX];
  const char *path = getenv(plugin->variable); // NOLINT(concurrency-mt-unsafe): we never set one
  if (!path || !*path) {
    ETUDE_TRY(locate(plugin, error, found));
    path = found;
  }

  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle)
    return etude_fail(error, ETUDE_ERR_DEVICE, "the %s plug-in did not load: %s", plugin->title,
                      dlerror());
  *out = dlsym(handle, plugin->symbol);
  (void)dlclose(handle);
  if (*out && *(const int *)*out == plugin->version) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE, "%s is not the %s plug-in of this version of Etude",
                    path, plugin->title);
}
