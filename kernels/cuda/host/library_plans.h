/* The plans that cuBLASLt and cuDNN have made, by what they were asked for. */
#ifndef ETUDE_CUDA_HOST_LIBRARY_PLANS_H
#define ETUDE_CUDA_HOST_LIBRARY_PLANS_H

#include "cuda/job.h"

/** A key has no padding. A plan begins as zeros, and is destroyed even if making it failed. */
typedef struct etude_cuda_library {
  size_t key_bytes, plan_bytes;
  etude_status (*make)(etude_cuda_device *device, const void *key, void *plan);
  void (*destroy)(void *plan);
} etude_cuda_library;

typedef struct etude_cuda_library_plan {
  uint64_t hash;
  const etude_cuda_library *library;
  char *key_and_plan;
} etude_cuda_library_plan;

typedef ETUDE_LIST(etude_cuda_library_plan) etude_cuda_library_plans;

/** Finds the plan or makes it. It lasts until one of the functions below is called. */
etude_status etude_cuda_plan_for(etude_cuda_device *device, const etude_cuda_library *library,
                                 const void *key, const void **plan);

/** Starts afresh if there are too many. */
etude_status etude_cuda_bound_library_plans(etude_cuda_device *device);

/** Nothing may be running, and no graph may be left. */
void etude_cuda_forget_library_plans(etude_cuda_device *device);

#endif
