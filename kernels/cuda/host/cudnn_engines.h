/* Which of cuDNN's engines runs a graph of operations. */
#ifndef ETUDE_CUDA_HOST_CUDNN_ENGINES_H
#define ETUDE_CUDA_HOST_CUDNN_ENGINES_H

#include "cuda/host/cudnn_descriptors.h"

typedef struct etude_cudnn_wishes {
  cudnnHandle_t handle;
  bool is_strict_float32;  /* tensor cores would round it */
  int64_t workspace_bytes; /* more is taken only if no engine does with this */
} etude_cudnn_wishes;

/** Returns an execution plan of the set, or NULL if there is none or the set has failed. */
etude_cudnn_descriptor etude_cudnn_choose_engine(etude_cudnn_set *set, etude_cudnn_descriptor graph,
                                                 etude_cudnn_wishes wishes,
                                                 int64_t *workspace_bytes);

#endif
