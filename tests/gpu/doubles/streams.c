/* Streams, events and copies. */
#include "gpu/doubles/streams.h"

#include "gpu/doubles/memory.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_STREAMS = 64, NAP_NANOSECONDS = 1000000, MOST_NAPS = 20000 };

/** A slot keeps counting when it is used again, so an old event on it has always passed. */
struct CUstream_st {
  bool lives;
  bool is_urgent; /* which only that of the collectives is */
  doubles_work *first, *last;
  int64_t queued, done;
};

/** A place in a stream. */
struct CUevent_st {
  cudaStream_t stream;
  int64_t position;
};

static struct CUstream_st streams[MOST_STREAMS];

static void expect_stream(cudaStream_t stream) {
  if (!stream) doubles_abort("the default stream is used, which waits for all others");
  if (!stream->lives) doubles_abort("a stream is used after its end");
}

static bool is_left_out(const char *function) {
  return strcmp(doubles_settings.without, function) == 0;
}

/* Returns false if another rank holds the stream up before that place. */
static bool run_up_to(const void *details) {
  const struct CUevent_st *place = details;
  cudaStream_t stream = place->stream;
  while (stream && stream->done < place->position) {
    doubles_work *work = stream->first;
    doubles_unlock_memory();
    if (work->can_run && !work->can_run(work->details)) return false;
    stream->first = work->next;
    if (work->action) work->action(work->details);
    free(work);
    stream->done++;
  }
  return true;
}

static bool advance(cudaStream_t stream) {
  const bool has_finished = run_up_to(&(struct CUevent_st){stream, stream->queued});
  doubles_lock_memory();
  return has_finished;
}

void doubles_finish(cudaStream_t stream) {
  for (int naps = 0; !advance(stream); naps++) {
    if (naps == MOST_NAPS) doubles_abort("the host waits for another rank, with no deadline");
    (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  }
}

void doubles_finish_all_streams(void) {
  doubles_counts.host_waits++;
  for (int i = 0; i < MOST_STREAMS; i++) doubles_finish(&streams[i]);
}

doubles_work *doubles_new_work(doubles_action *action, const void *details, size_t bytes) {
  doubles_work *work = doubles_allocate(sizeof *work + bytes);
  work->action = action;
  work->bytes = bytes;
  if (details) memcpy(work->details, details, bytes);
  return work;
}

cudaError_t doubles_queue(cudaStream_t stream, doubles_work *work) {
  expect_stream(stream);
  if (doubles_is_capturing(stream)) return doubles_capture(work);
  *(stream->first ? &stream->last->next : &stream->first) = work;
  stream->last = work;
  stream->queued++;
  if (doubles_settings.eager) advance(stream);
  return cudaSuccess;
}

cudaError_t doubles_launch(cudaStream_t stream, doubles_work *work) {
  if (!doubles_is_capturing(stream)) doubles_counts.launches++;
  return doubles_queue(stream, work);
}

static cudaStream_t new_stream(unsigned flags, bool is_urgent) {
  if (flags != cudaStreamNonBlocking) doubles_abort("a stream would wait for the default one");
  for (int i = 0; i < MOST_STREAMS; i++) {
    if (streams[i].lives) continue;
    streams[i].lives = true;
    streams[i].is_urgent = is_urgent;
    doubles_counts.objects++;
    return &streams[i];
  }
  doubles_abort("there are too many streams");
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  *pStream = new_stream(flags, false);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned flags, int priority) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  *pStream = new_stream(flags, priority < 0);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  expect_stream(stream);
  doubles_finish(stream);
  stream->lives = false;
  doubles_counts.objects--;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  expect_stream(stream);
  if (doubles_is_capturing(stream) && doubles_spoil_capture())
    return doubles_error(cudaErrorStreamCaptureUnsupported);
  doubles_counts.host_waits++;
  if (!is_left_out(__func__)) doubles_finish(stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  if (flags != cudaEventDisableTiming) doubles_abort("an event has unknown flags");
  *event = doubles_allocate(sizeof **event);
  doubles_counts.objects++;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  free(event);
  doubles_counts.objects--;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  expect_stream(stream);
  if (doubles_is_capturing(stream)) doubles_abort("an event is recorded within a capture");
  *event = (struct CUevent_st){stream, stream->queued};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  const bool has_passed = run_up_to(event);
  doubles_lock_memory();
  return has_passed ? cudaSuccess : doubles_error(cudaErrorNotReady);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  if (flags || doubles_is_capturing(stream)) doubles_abort("this kind of wait is unknown");
  if (is_left_out(__func__)) return cudaSuccess;
  expect_stream(stream);
  if (stream->is_urgent && is_left_out("wait_before_collectives")) return cudaSuccess;
  if (event->stream && event->stream->is_urgent && is_left_out("wait_after_collectives"))
    return cudaSuccess;
  doubles_work *work = doubles_new_work(NULL, event, sizeof *event);
  work->can_run = run_up_to;
  return doubles_queue(stream, work);
}

/** Without a source, it fills. */
typedef struct transfer {
  void *to;
  const void *from;
  size_t bytes;
  int byte;
} transfer;

static void move_bytes(const void *details) {
  enum { MOST_DRY_BYTES = 4096 };
  const transfer *move = details;
  if (doubles_settings.dry && move->bytes > MOST_DRY_BYTES) return;
  if (move->from)
    memcpy(move->to, move->from, move->bytes);
  else
    memset(move->to, move->byte, move->bytes);
}

static void expect_side(const void *address, size_t bytes, bool is_host) {
  if (is_host)
    doubles_expect_pinned(address, bytes);
  else
    doubles_expect_device(address, bytes, 1, "one side of a copy");
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  expect_side(dst, count, kind == cudaMemcpyDeviceToHost);
  expect_side(src, count, kind == cudaMemcpyHostToDevice);
  if (kind == cudaMemcpyHostToDevice) doubles_counts.bytes_to_device += (int64_t)count;
  if (kind == cudaMemcpyDeviceToHost) doubles_counts.bytes_to_host += (int64_t)count;
  if (kind == cudaMemcpyDeviceToDevice) doubles_counts.bytes_within += (int64_t)count;

  const transfer move = {dst, src, count, 0};
  const bool is_next = stream && !stream->first;
  const cudaError_t result =
      doubles_queue(stream, doubles_new_work(move_bytes, &move, sizeof move));
  if (doubles_settings.copies_first && kind == cudaMemcpyHostToDevice && is_next) advance(stream);
  return result;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  doubles_expect_device(devPtr, count, 1, "what is filled");
  const transfer move = {devPtr, NULL, count, value};
  return doubles_queue(stream, doubles_new_work(move_bytes, &move, sizeof move));
}
