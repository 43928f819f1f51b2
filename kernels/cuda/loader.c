/* Finds and loads the plug-in. This file alone is part of the library, and needs no CUDA. */
#include "cuda/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char FILE_NAME[] = "etude_cuda.so";

/* In a build it lies beside the library, which is one folder above the module for stock Lua.
 * Installed, it is in lib/etude, and they are in lib and lib/lua/5.4. */
static etude_status locate(etude_error *error, char path[PATH_MAX]) {
  Dl_info self = {0};
  const char *slash = dladdr(FILE_NAME, &self) ? strrchr(self.dli_fname, '/') : NULL;
  const char *folder = slash ? self.dli_fname : ".";
  const int length = slash ? (int)(slash - folder) : 1;
  static const char *const PLACES[] = {"", "etude/", "../", "../../etude/"};
  for (size_t i = 0; i < ETUDE_COUNT_OF(PLACES); i++) {
    (void)snprintf(path, PATH_MAX, "%.*s/%s%s", length, folder, PLACES[i], FILE_NAME);
    if (access(path, F_OK) == 0) return ETUDE_OK;
  }
  return etude_fail(error, ETUDE_ERR_DEVICE,
                    "the CUDA plug-in %s is not in %.*s or its folder etude; it is built where "
                    "CUDA 13 and cuDNN 9 are installed, and ETUDE_CUDA_PLUGIN may name it",
                    FILE_NAME, length, folder);
}

static etude_status load(etude_error *error, const etude_cuda_entry **out) {
  char found[PATH_MAX];
  const char *path = getenv("ETUDE_CUDA_PLUGIN"); // NOLINT(concurrency-mt-unsafe): we never set one
  if (!path || !*path) {
    ETUDE_TRY(locate(error, found));
    path = found;
  }

  /* Never unloaded, since the driver keeps threads of its own. */
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle)
    return etude_fail(error, ETUDE_ERR_DEVICE, "the CUDA plug-in did not load: %s", dlerror());
  *out = dlsym(handle, "etude_cuda_plugin");
  (void)dlclose(handle);
  if (*out && (*out)->version == ETUDE_BACKEND_VERSION) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE, "%s is not the CUDA plug-in of this version of Etude",
                    path);
}

etude_status etude_gpu_find(etude_error *error, char text[ETUDE_GPU_TEXT_BYTES]) {
  const etude_cuda_entry *plugin = NULL;
  ETUDE_TRY(load(error, &plugin));
  return plugin->find(error, text);
}

etude_status etude_gpu_open(const etude_backend_options *options, etude_backend **out) {
  const etude_cuda_entry *plugin = NULL;
  etude_status status = load(options->error, &plugin);
  if (!status) status = plugin->open(options, out);
  if (!status) return ETUDE_OK;
  return etude_fail(options->error, status, "the gpu cannot be used: %s", options->error->message);
}
