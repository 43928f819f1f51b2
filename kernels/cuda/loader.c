/* Loads the plug-in. This file alone is part of the library, and needs no CUDA. */
#include "base/plugin.h"
#include "cuda/plugin.h"

static const etude_plugin CUDA = {
    .title = "CUDA",
    .file = "etude_cuda.so",
    .symbol = "etude_cuda_plugin",
    .variable = "ETUDE_CUDA_PLUGIN",
    .needs = "CUDA 13 and cuDNN 9 are",
    .version = ETUDE_BACKEND_VERSION,
};

etude_status etude_gpu_find(etude_error *error, char text[ETUDE_GPU_TEXT_BYTES]) {
  const void *entry = NULL;
  ETUDE_TRY(etude_plugin_load(&CUDA, error, &entry));
  return ((const etude_cuda_entry *)entry)->find(error, text);
}

etude_status etude_gpu_open(const etude_backend_options *options, etude_backend **out) {
  const void *entry = NULL;
  etude_status status = etude_plugin_load(&CUDA, options->error, &entry);
  if (!status) status = ((const etude_cuda_entry *)entry)->open(options, out);
  if (!status) return ETUDE_OK;
  return etude_fail(options->error, status, "the gpu cannot be used: %s", options->error->message);
}
