/* Collectives on the host's memory. */
#ifndef ETUDE_MPI_COLLECTIVES_H
#define ETUDE_MPI_COLLECTIVES_H

#include "communicator.h"

#include <mpi.h>

/** Explains MPI's result, unless it is a success. */
etude_status etude_mpi_check(etude_error *error, int result, const char *function);

/** Calls a function of MPI's, and yields a status. */
#define ETUDE_MPI(error, function, ...) etude_mpi_check(error, function(__VA_ARGS__), #function)

/** On a duplicate of `ranks`. */
etude_status etude_mpi_open_communicator(etude_error *error, MPI_Comm ranks,
                                         etude_communicator **out);

#endif
