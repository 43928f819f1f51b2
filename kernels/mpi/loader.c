/* Loads the plug-in. This file alone is part of the library, and needs no MPI. */
#include "base/plugin.h"
#include "mpi/plugin.h"

static const etude_plugin MPI = {
    .title = "MPI",
    .file = "etude_mpi.so",
    .symbol = "etude_mpi_plugin",
    .variable = "ETUDE_MPI_PLUGIN",
    .needs = "MPI (libopenmpi-dev on Debian) is",
    .version = ETUDE_COMMUNICATOR_VERSION,
};

etude_status etude_mpi_open(etude_error *error, const void *communicator, etude_world **out) {
  const void *entry = NULL;
  ETUDE_TRY(etude_plugin_load(&MPI, error, &entry));
  return ((const etude_mpi_entry *)entry)->open(error, communicator, out);
}
