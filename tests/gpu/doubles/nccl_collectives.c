/* When its stream reaches a collective, a rank puts what it sends on the board. The stream goes on
 * once all have, and each works out its own result. */
#include "gpu/doubles/memory.h"
#include "gpu/doubles/nccl_board.h"
#include "gpu/doubles/numbers.h"

#include <math.h>
#include <string.h>

enum { ALL_REDUCE, BROADCAST, ALL_GATHER, REDUCE_SCATTER };

typedef struct collective {
  doubles_request request;
  const char *in;
  char *out;
  ncclComm_t comm;
  int64_t meeting;
} collective;

static cudaDataType_t real_type(int64_t type) {
  if (type == ncclFloat16) return CUDA_R_16F;
  if (type == ncclBfloat16) return CUDA_R_16BF;
  if (type == ncclFloat32) return CUDA_R_32F;
  if (type == ncclFloat64) return CUDA_R_64F;
  doubles_abort("NCCL's type %d is unknown here", (int)type);
}

static size_t width_of(int64_t type) {
  if (type == ncclUint8) return sizeof(uint8_t);
  if (type == ncclInt32) return sizeof(int32_t);
  return type == ncclInt64 ? sizeof(int64_t) : doubles_bytes_of(real_type(type));
}

/* Of the operand that has a block for each rank in that kind of collective. */
static size_t bytes_of(const collective *self, int kind) {
  const size_t blocks = self->request.kind == kind ? (size_t)self->comm->size : 1;
  return blocks * self->request.count * width_of(self->request.type);
}

static bool can_run(const void *details) {
  const collective *self = details;
  ncclComm_t comm = self->comm;
  if (comm->is_aborted) return true;
  doubles_seat *own = &comm->seats[comm->rank];
  if (own->arrived < self->meeting) {
    for (int rank = 0; rank < comm->size; rank++)
      if (comm->seats[rank].left < self->meeting - 1) return false;
    own->request = self->request;
    memcpy(own->sent, self->in, bytes_of(self, REDUCE_SCATTER));
  }
  return doubles_nccl_arrive(comm, self->meeting);
}

static int64_t combined_integers(int64_t operation, int64_t a, int64_t b) {
  if (operation == ncclSum) return (int64_t)((uint64_t)a + (uint64_t)b);
  return (a < b) == (operation == ncclMin) ? a : b;
}

static double combined_reals(int64_t operation, double a, double b) {
  if (operation == ncclSum) return a + b;
  return operation == ncclMin ? fmin(a, b) : fmax(a, b);
}

static void combine(const doubles_request *request, void *totals, const void *terms, int64_t at) {
  if (request->type == ncclUint8) {
    uint8_t *total = (uint8_t *)totals + at;
    *total = (uint8_t)combined_integers(request->operation, *total, ((const uint8_t *)terms)[at]);
  } else if (request->type == ncclInt64) {
    int64_t *total = (int64_t *)totals + at;
    *total = combined_integers(request->operation, *total, ((const int64_t *)terms)[at]);
  } else {
    const cudaDataType_t type = real_type(request->type);
    const double total = doubles_load(type, totals, at);
    doubles_store(type, totals, at,
                  combined_reals(request->operation, total, doubles_load(type, terms, at)));
  }
}

static void take_from(const collective *self, int rank) {
  const doubles_request *request = &self->request;
  const doubles_seat *seat = &self->comm->seats[rank];
  if (memcmp(&seat->request, request, sizeof *request) != 0)
    doubles_abort("ranks %d and %d meet for different collectives", self->comm->rank, rank);

  const size_t bytes = request->count * width_of(request->type);
  const char *sent = seat->sent;
  if (request->kind == REDUCE_SCATTER) sent += (size_t)self->comm->rank * bytes;
  if (request->kind == ALL_GATHER)
    memcpy(self->out + (size_t)rank * bytes, sent, bytes);
  else if (rank == request->root)
    memcpy(self->out, sent, bytes);
  else if (request->kind != BROADCAST)
    for (int64_t i = 0; i < (int64_t)request->count; i++) combine(request, self->out, sent, i);
}

static void run(const void *details) {
  const collective *self = details;
  ncclComm_t comm = self->comm;
  if (comm->is_aborted) return;
  for (int rank = 0; rank < comm->size; rank++) take_from(self, rank);
  comm->seats[comm->rank].left = self->meeting;
}

static ncclResult_t begin(doubles_request request, const void *in, void *out, ncclComm_t comm,
                          cudaStream_t stream) {
  doubles_nccl_expect_ready(comm);
  if (doubles_fails("ncclCollective")) return ncclSystemError;
  if (request.root < 0 || request.root >= comm->size) return ncclInvalidArgument;
  if (request.operation != ncclSum && request.operation != ncclMax && request.operation != ncclMin)
    doubles_abort("this kind of reduction is unknown");
  if (doubles_is_capturing(stream) || (comm->stream && comm->stream != stream))
    doubles_abort("a collective is captured, or changes its stream");

  const collective details = {request, in, out, comm, ++comm->meetings};
  const size_t width = width_of(request.type);
  doubles_expect_device(in, bytes_of(&details, REDUCE_SCATTER), width, "what a rank sends");
  doubles_expect_device(out, bytes_of(&details, ALL_GATHER), width, "what a rank receives");
  if (bytes_of(&details, REDUCE_SCATTER) > DOUBLES_MOST_SENT_BYTES)
    doubles_abort("a collective is too large for the board");

  comm->stream = stream;
  comm->pending = doubles_new_work(run, &details, sizeof details);
  comm->pending->can_run = can_run;
  doubles_counts.collectives++;
  return comm->state = ncclInProgress;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  const doubles_request request = {ALL_REDUCE, datatype, op, 0, count};
  return begin(request, sendbuff, recvbuff, comm, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  const doubles_request request = {BROADCAST, datatype, ncclSum, root, count};
  return begin(request, sendbuff, recvbuff, comm, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  const doubles_request request = {ALL_GATHER, datatype, ncclSum, 0, sendcount};
  return begin(request, sendbuff, recvbuff, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  const doubles_request request = {REDUCE_SCATTER, datatype, op, 0, recvcount};
  return begin(request, sendbuff, recvbuff, comm, stream);
}
