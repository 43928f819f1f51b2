/* Collectives between GPUs. They have a stream of their own, which events tie to the compute
 * stream, and are never part of a graph.
 *
 * The communicator is non-blocking, or a lost rank could hold this one for ever. So any call may
 * answer ncclInProgress, and go on in a thread of NCCL's. Until that has ended, no other call is
 * allowed but an abort, and the collective is not yet in its stream. */
#include "base/clock.h"
#include "cuda/host/device.h"
#include "cuda/host/nccl_library.h"

/* Above the default of 0, since other ranks wait for these kernels. */
enum { STREAM_PRIORITY = -1 };

static const double CLOSING_SECONDS = 10;

typedef struct communicator {
  etude_communicator base;
  etude_cuda_device *device;
  etude_nccl_library nccl;
  ncclComm_t ranks; /* NULL after an abort */
  const double *timeout;
  cudaStream_t stream;
  cudaEvent_t computed;

  /* An event follows each collective. The counts start again whenever all have finished. */
  ETUDE_LIST(cudaEvent_t) ends;
  size_t started, joined, finished;
} communicator;

static ncclResult_t state_of(const communicator *self) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t result = self->nccl.CommGetAsyncError(self->ranks, &state);
  return result == ncclSuccess ? state : result;
}

/* Takes a call's answer, and returns its final one, or ncclInProgress if the time is up. */
static ncclResult_t outcome_of(const communicator *self, ncclResult_t result, double seconds) {
  const double start = etude_seconds_now();
  while (result == ncclInProgress) {
    result = state_of(self);
    const double waited = etude_seconds_now() - start;
    if (result != ncclInProgress || waited > seconds) break;
    etude_pause_polling(waited);
  }
  return result;
}

static etude_status check(const communicator *self, ncclResult_t result, const char *occasion) {
  etude_error *error = self->device->error;
  if (result == ncclSuccess) return ETUDE_OK;
  if (result == ncclInProgress)
    return etude_fail(error, ETUDE_ERR_DEVICE,
                      "NCCL had no answer from another rank within the dist_timeout of %g s, in "
                      "%s; NCCL_DEBUG=INFO may tell why",
                      *self->timeout, occasion);
  const char *detail = self->nccl.GetLastError(self->ranks);
  return etude_fail(error, ETUDE_ERR_DEVICE, "NCCL failed in %s: %s%s%s", occasion,
                    self->nccl.GetErrorString(result), *detail ? ": " : "", detail);
}

static ncclDataType_t type_of(etude_dtype dtype) {
  static const ncclDataType_t TYPES[ETUDE_DTYPE_COUNT] = {
      [ETUDE_BOOL] = ncclUint8,      [ETUDE_UINT8] = ncclUint8,     [ETUDE_INT32] = ncclInt32,
      [ETUDE_INT64] = ncclInt64,     [ETUDE_FLOAT16] = ncclFloat16, [ETUDE_BFLOAT16] = ncclBfloat16,
      [ETUDE_FLOAT32] = ncclFloat32, [ETUDE_FLOAT64] = ncclFloat64,
  };
  return TYPES[dtype];
}

static ncclRedOp_t operation_of(etude_reduction reduction) {
  if (reduction == ETUDE_REDUCE_MAX) return ncclMax;
  return reduction == ETUDE_REDUCE_MIN ? ncclMin : ncclSum;
}

static ncclResult_t issue(const communicator *self, const etude_collective *collective) {
  const ncclDataType_t type = type_of(collective->dtype);
  const ncclRedOp_t operation = operation_of(collective->reduction);
  const size_t count = collective->count;
  void *out = collective->out;
  if (collective->kind == ETUDE_ALL_REDUCE)
    return self->nccl.AllReduce(out, out, count, type, operation, self->ranks, self->stream);
  if (collective->kind == ETUDE_BROADCAST)
    return self->nccl.Broadcast(out, out, count, type, collective->root, self->ranks, self->stream);
  if (collective->kind == ETUDE_ALL_GATHER)
    return self->nccl.AllGather(collective->in, out, count, type, self->ranks, self->stream);
  return self->nccl.ReduceScatter(collective->in, out, count, type, operation, self->ranks,
                                  self->stream);
}

static etude_status reserve_end(communicator *self) {
  etude_cuda_device *device = self->device;
  if (self->started < self->ends.count) return ETUDE_OK;
  if (!ETUDE_RESERVE(device->allocator, &self->ends, 1))
    return etude_fail(device->error, ETUDE_ERR_MEMORY, "out of memory for a collective");
  ETUDE_TRY(ETUDE_CUDA(device, cudaEventCreateWithFlags, &self->ends.items[self->ends.count],
                       cudaEventDisableTiming));
  self->ends.count++;
  return ETUDE_OK;
}

/* It waits for other ranks only where NCCL first connects to them, and then with the deadline. */
static etude_status start(etude_communicator *base, const etude_collective *collective) {
  communicator *self = (communicator *)base;
  etude_cuda_device *device = self->device;
  ETUDE_TRY(etude_cuda_submit_piece(device));
  ETUDE_TRY(reserve_end(self));
  ETUDE_TRY(etude_cuda_begin_computing(device));
  ETUDE_TRY(ETUDE_CUDA(device, cudaEventRecord, self->computed, device->streams.compute));
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamWaitEvent, self->stream, self->computed, 0));

  ETUDE_TRY(check(self, outcome_of(self, issue(self, collective), *self->timeout), "a collective"));
  ETUDE_TRY(ETUDE_CUDA(device, cudaEventRecord, self->ends.items[self->started], self->stream));
  self->started++;
  return ETUDE_OK;
}

/* What is held back goes first, to run beside the collectives. */
static etude_status join(etude_communicator *base, size_t unfinished) {
  communicator *self = (communicator *)base;
  etude_cuda_device *device = self->device;
  if (self->started - self->joined <= unfinished) return ETUDE_OK;
  ETUDE_TRY(etude_cuda_submit_piece(device));
  ETUDE_TRY(etude_cuda_begin_computing(device));
  self->joined = self->started - unfinished;
  return ETUDE_CUDA(device, cudaStreamWaitEvent, device->streams.compute,
                    self->ends.items[self->joined - 1], 0);
}

/* NCCL's kernels may also end by giving up, so its state is read after their events. */
static etude_status poll(etude_communicator *base, size_t *unfinished) {
  communicator *self = (communicator *)base;
  for (; self->finished < self->started; self->finished++) {
    const cudaError_t result = cudaEventQuery(self->ends.items[self->finished]);
    if (!etude_cuda_succeeded(result) && result == cudaErrorNotReady) break;
    ETUDE_TRY(etude_cuda_check(self->device->error, result, "cudaEventQuery"));
    base->progress++;
  }
  const ncclResult_t state = state_of(self);
  if (state != ncclInProgress) ETUDE_TRY(check(self, state, "a collective"));

  *unfinished = self->started - self->finished;
  if (!*unfinished) self->started = self->joined = self->finished = 0;
  return ETUDE_OK;
}

/* The abort makes NCCL's kernels quit, so the stream then waits for no other rank. */
static void give_up(etude_communicator *base) {
  communicator *self = (communicator *)base;
  if (!self->ranks) return;
  (void)self->nccl.CommAbort(self->ranks);
  self->ranks = NULL;
  etude_cuda_succeeded(cudaStreamSynchronize(self->stream));
}

/* An abort could cut off what other ranks have yet to receive, so it comes second. */
static void disconnect(communicator *self) {
  const double seconds = *self->timeout < CLOSING_SECONDS ? *self->timeout : CLOSING_SECONDS;
  if (self->started == 0 && state_of(self) == ncclSuccess &&
      outcome_of(self, self->nccl.CommFinalize(self->ranks), seconds) == ncclSuccess)
    (void)self->nccl.CommDestroy(self->ranks);
  else
    give_up(&self->base);
}

static void close_communicator(etude_communicator *base) {
  communicator *self = (communicator *)base;
  const etude_allocator *allocator = self->device->allocator;
  if (self->ranks) disconnect(self);
  for (size_t i = 0; i < self->ends.count; i++)
    etude_cuda_succeeded(cudaEventDestroy(self->ends.items[i]));
  if (self->computed) etude_cuda_succeeded(cudaEventDestroy(self->computed));
  if (self->stream) etude_cuda_succeeded(cudaStreamDestroy(self->stream));
  etude_free(allocator, (void *)self->ends.items);
  etude_free(allocator, self);
}

static const etude_communicator_functions functions = {
    .start = start, .poll = poll, .join = join, .abort = give_up, .close = close_communicator};

static etude_status meet(communicator *self, const etude_meeting *meeting) {
  static const char OCCASION[] = "connecting the gpus";
  ncclUniqueId id = {0};
  if (meeting->rank == 0) ETUDE_TRY(check(self, self->nccl.GetUniqueId(&id), OCCASION));
  ETUDE_TRY(meeting->broadcast(meeting->user, &id, sizeof id));

  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclResult_t result =
      self->nccl.CommInitRankConfig(&self->ranks, meeting->size, id, meeting->rank, &config);
  result = outcome_of(self, result, *self->timeout);
  const etude_status status = check(self, result, OCCASION);
  if (result != ncclInvalidUsage) return status;

  etude_error *error = self->device->error;
  return etude_fail(error, status,
                    "two ranks cannot share a gpu, so start one for each that is visible; that is "
                    "the usual reason why %s",
                    error->message);
}

static etude_status prepare(communicator *self) {
  etude_cuda_device *device = self->device;
  ETUDE_TRY(etude_nccl_load(device->error, &self->nccl));
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamCreateWithPriority, &self->stream, cudaStreamNonBlocking,
                       STREAM_PRIORITY));
  return ETUDE_CUDA(device, cudaEventCreateWithFlags, &self->computed, cudaEventDisableTiming);
}

etude_status etude_cuda_open_communicator(etude_backend *backend, const etude_meeting *meeting,
                                          etude_communicator **out) {
  etude_cuda_device *device = (etude_cuda_device *)backend;
  communicator *self = etude_allocate(device->allocator, 1, sizeof *self);
  if (!self) return etude_fail(device->error, ETUDE_ERR_MEMORY, "out of memory for a communicator");
  self->base.functions = &functions;
  self->device = device;
  self->timeout = meeting->timeout;

  etude_status status = prepare(self);
  if (!status) status = meet(self, meeting);
  if (status) {
    give_up(&self->base);
    close_communicator(&self->base);
    return status;
  }
  *out = &self->base;
  return ETUDE_OK;
}
