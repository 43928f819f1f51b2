/* A collective travels in pieces, one at a time, through buffers of our own. MPI cannot take back a
 * collective, so it must never hold an address of the caller's. Pieces also bound what MPI
 * allocates, which is as much again as it is given. */
#include "mpi/collectives.h"

#include "base/allocator.h"
#include "base/conversions.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 20 };

typedef struct communicator {
  etude_communicator base;
  etude_error *error;
  MPI_Comm ranks;
  MPI_Op bfloat16_sum;
  int rank, size;
  bool is_aborted;

  ETUDE_LIST(etude_collective) queue;
  size_t first;        /* in the queue */
  size_t done, moving; /* its elements; the second are in `request`, if there are any */
  MPI_Request request;
  _Alignas(double) char sent[PIECE_BYTES], received[PIECE_BYTES];
} communicator;

etude_status etude_mpi_check(etude_error *error, int result, const char *function) {
  if (result == MPI_SUCCESS) return ETUDE_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  (void)MPI_Error_string(result, text, &length);
  return etude_fail(error, ETUDE_ERR_DEVICE, "%s failed: %s", function, text);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature. */
static void add_bfloat16(void *terms, void *totals, int *count, MPI_Datatype *type) {
  (void)type;
  const uint16_t *term = terms;
  uint16_t *total = totals;
  for (int i = 0, end = *count; i < end; i++) {
    /* A NaN here comes from two bfloat16, so its low bits are clear. */
    const float sum = etude_bfloat16_to_float(total[i]) + etude_bfloat16_to_float(term[i]);
    total[i] = (uint16_t)etude_nearest_bfloat16(sum);
  }
}

static MPI_Datatype type_of(etude_dtype dtype) {
  if (dtype == ETUDE_FLOAT32) return MPI_FLOAT;
  if (dtype == ETUDE_FLOAT64) return MPI_DOUBLE;
  if (dtype == ETUDE_INT64) return MPI_INT64_T;
  if (dtype == ETUDE_INT32) return MPI_INT32_T;
  return etude_dtype_is_float(dtype) ? MPI_UINT16_T : MPI_UINT8_T;
}

static MPI_Op operation_of(const communicator *self, const etude_collective *collective) {
  if (collective->reduction == ETUDE_REDUCE_MAX) return MPI_MAX;
  if (collective->reduction == ETUDE_REDUCE_MIN) return MPI_MIN;
  return collective->dtype == ETUDE_BFLOAT16 ? self->bfloat16_sum : MPI_SUM;
}

static size_t blocks_in(const communicator *self, const etude_collective *collective) {
  return collective->kind == ETUDE_REDUCE_SCATTER ? (size_t)self->size : 1;
}

static size_t blocks_out(const communicator *self, const etude_collective *collective) {
  return collective->kind == ETUDE_ALL_GATHER ? (size_t)self->size : 1;
}

static void pack(communicator *self, const etude_collective *collective) {
  const size_t width = etude_dtype_bytes(collective->dtype);
  const size_t most =
      PIECE_BYTES / width / (blocks_in(self, collective) * blocks_out(self, collective));
  const size_t left = collective->count - self->done;
  self->moving = left < most ? left : most;

  const bool is_broadcast = collective->kind == ETUDE_BROADCAST;
  if (is_broadcast && collective->root != self->rank) return;
  const char *from = collective->in ? collective->in : collective->out;
  char *to = is_broadcast ? self->received : self->sent;
  for (size_t block = 0; block < blocks_in(self, collective); block++)
    memcpy(to + block * self->moving * width,
           from + (block * collective->count + self->done) * width, self->moving * width);
}

static void unpack(communicator *self, const etude_collective *collective) {
  const size_t width = etude_dtype_bytes(collective->dtype);
  for (size_t block = 0; block < blocks_out(self, collective); block++)
    memcpy((char *)collective->out + (block * collective->count + self->done) * width,
           self->received + block * self->moving * width, self->moving * width);
  self->done += self->moving;
  self->moving = 0;
  self->base.progress++;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test
static etude_status send_piece(communicator *self, const etude_collective *collective) {
  pack(self, collective);
  const int count = (int)self->moving;
  MPI_Datatype type = type_of(collective->dtype);
  MPI_Op operation = operation_of(self, collective);
  if (collective->kind == ETUDE_ALL_REDUCE)
    return ETUDE_MPI(self->error, MPI_Iallreduce, self->sent, self->received, count, type,
                     operation, self->ranks, &self->request);
  if (collective->kind == ETUDE_BROADCAST)
    return ETUDE_MPI(self->error, MPI_Ibcast, self->received, count, type, collective->root,
                     self->ranks, &self->request);
  if (collective->kind == ETUDE_ALL_GATHER)
    return ETUDE_MPI(self->error, MPI_Iallgather, self->sent, count, type, self->received, count,
                     type, self->ranks, &self->request);
  return ETUDE_MPI(self->error, MPI_Ireduce_scatter_block, self->sent, self->received, count, type,
                   operation, self->ranks, &self->request);
}

static etude_status poll(etude_communicator *base, size_t *unfinished) {
  communicator *self = (communicator *)base;
  while (self->first < self->queue.count) {
    const etude_collective *collective = &self->queue.items[self->first];
    int has_arrived = 0;
    if (!self->moving) ETUDE_TRY(send_piece(self, collective));
    ETUDE_TRY(ETUDE_MPI(self->error, MPI_Test, &self->request, &has_arrived, MPI_STATUS_IGNORE));
    if (!has_arrived) break;
    unpack(self, collective);
    if (self->done < collective->count) continue;
    self->done = 0;
    self->first++;
  }
  *unfinished = self->queue.count - self->first;
  if (!*unfinished) self->first = self->queue.count = 0;
  return ETUDE_OK;
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static etude_status start(etude_communicator *base, const etude_collective *collective) {
  communicator *self = (communicator *)base;
  if (!ETUDE_RESERVE(&etude_system_allocator, &self->queue, 1))
    return etude_fail(self->error, ETUDE_ERR_MEMORY, "out of memory for a collective");
  self->queue.items[self->queue.count++] = *collective;
  return ETUDE_OK;
}

static void give_up(etude_communicator *base) {
  ((communicator *)base)->is_aborted = true;
}

/* After an abort, MPI may still write to the buffers, so they stay. */
static void close_communicator(etude_communicator *base) {
  communicator *self = (communicator *)base;
  etude_free(&etude_system_allocator, self->queue.items);
  if (self->is_aborted) return;
  if (self->bfloat16_sum != MPI_OP_NULL) (void)MPI_Op_free(&self->bfloat16_sum);
  if (self->ranks != MPI_COMM_NULL) (void)MPI_Comm_free(&self->ranks);
  etude_free(&etude_system_allocator, self);
}

static const etude_communicator_functions functions = {
    .start = start, .poll = poll, .abort = give_up, .close = close_communicator};

static etude_status connect_to(communicator *self, MPI_Comm ranks) {
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_dup, ranks, &self->ranks));
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_rank, self->ranks, &self->rank));
  ETUDE_TRY(ETUDE_MPI(self->error, MPI_Comm_size, self->ranks, &self->size));
  return ETUDE_MPI(self->error, MPI_Op_create, add_bfloat16, true, &self->bfloat16_sum);
}

etude_status etude_mpi_open_communicator(etude_error *error, MPI_Comm ranks,
                                         etude_communicator **out) {
  communicator *self = etude_allocate(&etude_system_allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a communicator");
  self->base.functions = &functions;
  self->error = error;
  self->ranks = MPI_COMM_NULL;
  self->bfloat16_sum = MPI_OP_NULL;
  const etude_status status = connect_to(self, ranks);
  if (status)
    close_communicator(&self->base);
  else
    *out = &self->base;
  return status;
}
