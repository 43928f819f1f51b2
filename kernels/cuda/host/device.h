/* The back end's state, and what the files of this folder share. */
#ifndef ETUDE_CUDA_HOST_DEVICE_H
#define ETUDE_CUDA_HOST_DEVICE_H

#include "cuda/host/graphs.h"
#include "cuda/host/library_plans.h"
#include "cuda/host/queue.h"
#include "cuda/host/streams.h"

#include <cublasLt.h>
#include <cudnn.h>

enum { ETUDE_CUDA_TEXT_BYTES = 96 };

typedef struct etude_cuda_card {
  int ordinal;
  char architecture[ETUDE_CUDA_TEXT_BYTES], libraries[ETUDE_CUDA_TEXT_BYTES];
  char description[ETUDE_GPU_TEXT_BYTES];
} etude_cuda_card;

struct etude_cuda_device {
  etude_backend backend;
  const etude_allocator *allocator;
  etude_error *error;
  etude_cuda_card card;

  etude_cuda_streams streams;
  etude_cuda_calls queue;
  etude_cuda_graphs graphs;
  etude_cuda_library_plans plans;
  cublasLtHandle_t cublas;
  cudnnHandle_t cudnn;

  char *scratch;
  etude_cuda_fault_flag fault;
  etude_fault *report; /* the flag's, at the host's address */
};

/** Looks at the calling thread's current device, or at the local rank's if that is the first of
 *  several. Fails, saying why, if there is none to use. */
etude_status etude_cuda_find_card(etude_error *error, etude_cuda_card *card);

etude_status etude_cuda_open_communicator(etude_backend *backend, const etude_meeting *meeting,
                                          etude_communicator **out);

/** Explains the runtime's result, unless it is a success. */
etude_status etude_cuda_check(etude_error *error, cudaError_t result, const char *function);

/** Calls a function of the runtime, and yields a status. */
#define ETUDE_CUDA(device, function, ...)                                                          \
  etude_cuda_check((device)->error, function(__VA_ARGS__), #function)

/** For a result that can be done without. The runtime would keep it for its next caller. */
bool etude_cuda_succeeded(cudaError_t result);

#endif
