/* All that the plug-in exports. */
#ifndef ETUDE_MPI_PLUGIN_H
#define ETUDE_MPI_PLUGIN_H

#include "communicator.h"

typedef struct etude_mpi_entry {
  int version; /* ETUDE_COMMUNICATOR_VERSION */
  etude_status (*open)(etude_error *error, const void *communicator, etude_world **out);
} etude_mpi_entry;

__attribute__((visibility("default"))) extern const etude_mpi_entry etude_mpi_plugin;

#endif
