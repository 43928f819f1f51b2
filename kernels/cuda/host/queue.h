/* Launches are held back as a list of calls until their plan is complete. So neighbours can be
 * merged, and a list that comes again can run as a graph. */
#ifndef ETUDE_CUDA_HOST_QUEUE_H
#define ETUDE_CUDA_HOST_QUEUE_H

#include "cuda/job.h"

#include <cuda_runtime_api.h>

/** Puts a library's work on the compute stream. The parameters alone decide what that is. */
typedef etude_status etude_cuda_library_call(etude_cuda_device *device, const void *parameters);

/** Of a kernel, or else of a library. */
typedef struct etude_cuda_call {
  const void *kernel;
  etude_cuda_library_call *library;
  uint32_t blocks, threads;
  size_t offset, bytes; /* of its parameters */
} etude_cuda_call;

typedef struct etude_cuda_calls {
  ETUDE_LIST(etude_cuda_call) list;
  ETUDE_LIST(char) parameters;
} etude_cuda_calls;

static inline char *etude_cuda_parameters_of(const etude_cuda_calls *calls, size_t index) {
  return calls->parameters.items + calls->list.items[index].offset;
}

static inline void etude_cuda_clear_calls(etude_cuda_calls *calls) {
  calls->list.count = calls->parameters.count = 0;
}

void etude_cuda_free_calls(etude_cuda_device *device, etude_cuda_calls *calls);

void etude_cuda_queue_library(etude_cuda_job *job, etude_cuda_library_call *library,
                              const void *parameters, size_t bytes);

/** Puts one call of the queue on the compute stream. */
etude_status etude_cuda_issue(etude_cuda_device *device, size_t index);

/** Starts the queue, and empties it. */
etude_status etude_cuda_submit(etude_cuda_device *device);

/** Likewise, in the midst of a plan. */
etude_status etude_cuda_submit_piece(etude_cuda_device *device);

#endif
