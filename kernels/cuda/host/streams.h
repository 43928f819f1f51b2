/* Two streams that act as the one ordered stream of backend.h, and the copies to and from the
 * host. */
#ifndef ETUDE_CUDA_HOST_STREAMS_H
#define ETUDE_CUDA_HOST_STREAMS_H

#include "cuda/job.h"

#include <cuda_runtime_api.h>

typedef struct etude_cuda_streams {
  cudaStream_t compute, copy;
  cudaEvent_t copied;
  bool computing; /* the host has not waited since work was put on `compute` */
  bool copying;   /* `compute` does not yet wait for all that is on `copy` */

  char *staging; /* pinned; it fills up until the host next waits */
  char *landing; /* its twin on the device, or NULL */
  size_t capacity, used;
} etude_cuda_streams;

etude_status etude_cuda_open_streams(etude_cuda_device *device);
void etude_cuda_close_streams(etude_cuda_device *device);

/** Comes before any work on the compute stream. */
etude_status etude_cuda_begin_computing(etude_cuda_device *device);

/** Submits the queue and waits for both streams, unless they are known to be idle. */
etude_status etude_cuda_drain(etude_cuda_device *device);

etude_status etude_cuda_upload(etude_cuda_device *device, char *address, const char *host,
                               size_t bytes);
etude_status etude_cuda_download(etude_cuda_device *device, char *host, const char *address,
                                 size_t bytes);

#endif
