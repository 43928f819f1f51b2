/* Work that waits in a stream, or in a graph. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_STREAMS_H
#define ETUDE_TESTS_GPU_DOUBLES_STREAMS_H

#include "gpu/doubles/doubles.h"

#include <stdalign.h>

typedef void doubles_action(const void *details);

/** It is also the runtime's node of a graph. */
typedef struct CUgraphNode_st {
  struct CUgraphNode_st *next;
  bool (*can_run)(const void *details); /* NULL if it waits for nothing outside its stream */
  doubles_action *action;
  size_t bytes;
  alignas(max_align_t) char details[];
} doubles_work;

doubles_work *doubles_new_work(doubles_action *action, const void *details, size_t bytes);

/** Takes the work. It runs later, or else becomes part of the stream's capture. */
cudaError_t doubles_queue(cudaStream_t stream, doubles_work *work);

/** Likewise, for a kernel or a library. */
cudaError_t doubles_launch(cudaStream_t stream, doubles_work *work);

void doubles_finish(cudaStream_t stream);
void doubles_finish_all_streams(void);

/* The graphs' side. */

bool doubles_is_capturing(cudaStream_t stream);
cudaError_t doubles_capture(doubles_work *work);

/** For a call that a capture forbids. Returns whether there is one. */
bool doubles_spoil_capture(void);

/** The kernels' side. Returns NULL if the runtime would refuse these sizes. */
doubles_work *doubles_kernel_work(const struct cudaKernelNodeParams *launch);
bool doubles_is_kernel(const doubles_work *work);

#endif
