/* Starting MPI, finding out who is there, and notices. */
#include "base/allocator.h"
#include "mpi/collectives.h"
#include "mpi/plugin.h"

enum { NOTICE_TAG = 1 };

typedef struct world {
  etude_world base;
  etude_error *error;
  MPI_Comm ranks;
  bool has_started_mpi;
  etude_notice told[ETUDE_NOTICE_KINDS]; /* which MPI may read at any later time */
  bool has_told[ETUDE_NOTICE_KINDS];
} world;

static etude_status open_communicator(etude_world *base, etude_communicator **out) {
  const world *self = (world *)base;
  return etude_mpi_open_communicator(self->error, self->ranks, out);
}

static void tell(etude_world *base, int rank, const etude_notice *notice) {
  world *self = (world *)base;
  etude_notice *kept = &self->told[notice->kind];
  if (!self->has_told[notice->kind]) *kept = *notice;
  self->has_told[notice->kind] = true;
  MPI_Request request = MPI_REQUEST_NULL;
  /* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a freed request needs no wait. */
  if (MPI_Isend(kept, sizeof *kept, MPI_BYTE, rank, NOTICE_TAG, self->ranks, &request) ==
      MPI_SUCCESS)
    (void)MPI_Request_free(&request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static bool hear(etude_world *base, int *rank, etude_notice *notice) {
  const world *self = (world *)base;
  int has_arrived = 0;
  MPI_Status envelope;
  if (MPI_Iprobe(MPI_ANY_SOURCE, NOTICE_TAG, self->ranks, &has_arrived, &envelope) != MPI_SUCCESS ||
      !has_arrived)
    return false;
  *rank = envelope.MPI_SOURCE;
  return MPI_Recv(notice, sizeof *notice, MPI_BYTE, *rank, NOTICE_TAG, self->ranks,
                  MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

/* Out of order, any of these calls could wait for ever. */
static void close_world(etude_world *base, bool is_orderly) {
  world *self = (world *)base;
  if (!is_orderly) return;
  (void)MPI_Comm_free(&self->ranks);
  if (self->has_started_mpi) (void)MPI_Finalize();
  etude_free(&etude_system_allocator, self);
}

static const etude_world_functions functions = {open_communicator, tell, hear, close_world};

static etude_status start_mpi(world *self, bool may_start) {
  int has_begun = 0;
  int has_ended = 0;
  int threading = 0;
  (void)MPI_Initialized(&has_begun);
  (void)MPI_Finalized(&has_ended);
  if (has_ended || (!has_begun && !may_start))
    return etude_fail(self->error, ETUDE_ERR_ARGUMENT, "MPI %s",
                      has_ended ? "has been finalized, and cannot start again"
                                : "must be initialised before a communicator is handed over");
  if (has_begun) return ETUDE_OK;
  self->has_started_mpi = true;
  return ETUDE_MPI(self->error, MPI_Init_thread, NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
}

static etude_status find_neighbours(world *self) {
  etude_world *base = &self->base;
  MPI_Comm machine = MPI_COMM_NULL;
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_split_type, self->ranks, MPI_COMM_TYPE_SHARED,
                      base->rank, MPI_INFO_NULL, &machine));
  (void)MPI_Comm_rank(machine, &base->local_rank);
  (void)MPI_Comm_size(machine, &base->local_size);
  base->leader = base->rank;
  const etude_status status =
      ETUDE_MPI(self->error, MPI_Bcast, &base->leader, 1, MPI_INT, 0, machine);
  (void)MPI_Comm_free(&machine);
  return status;
}

static etude_status enter(world *self, const MPI_Comm *given) {
  ETUDE_TRY(start_mpi(self, !given));
  if (given && *given == MPI_COMM_NULL)
    return etude_fail(self->error, ETUDE_ERR_ARGUMENT, "the communicator is MPI_COMM_NULL");
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_dup, given ? *given : MPI_COMM_WORLD, &self->ranks));
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_set_errhandler, self->ranks, MPI_ERRORS_RETURN));
  (void)MPI_Comm_rank(self->ranks, &self->base.rank);
  (void)MPI_Comm_size(self->ranks, &self->base.size);
  return find_neighbours(self);
}

/* A world that has failed is never freed, so its memory is the system's and not a host's. */
static etude_status open_world(etude_error *error, const void *communicator, etude_world **out) {
  world *self = etude_allocate(&etude_system_allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for MPI");
  self->base.functions = &functions;
  self->error = error;
  const etude_status status = enter(self, communicator);
  if (status)
    etude_free(&etude_system_allocator, self);
  else
    *out = &self->base;
  return status;
}

const etude_mpi_entry etude_mpi_plugin = {ETUDE_COMMUNICATOR_VERSION, open_world};
