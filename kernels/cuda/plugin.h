/* All that the plug-in exports. */
#ifndef ETUDE_CUDA_PLUGIN_H
#define ETUDE_CUDA_PLUGIN_H

#include "backend.h"

typedef struct etude_cuda_entry {
  int version; /* ETUDE_BACKEND_VERSION */
  etude_backend_open *open;
  etude_status (*find)(etude_error *error, char text[ETUDE_GPU_TEXT_BYTES]);
} etude_cuda_entry;

__attribute__((visibility("default"))) extern const etude_cuda_entry etude_cuda_plugin;

#endif
