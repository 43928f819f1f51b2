/* NCCL's functions. The library is large, and one GPU needs none of it, so it is loaded late. */
#ifndef ETUDE_CUDA_HOST_NCCL_LIBRARY_H
#define ETUDE_CUDA_HOST_NCCL_LIBRARY_H

#include "base/status.h"

#include <nccl.h>

// clang-format off
#define ETUDE_NCCL_FUNCTIONS(X) \
  X(GetErrorString) X(GetLastError) X(GetUniqueId) \
  X(CommInitRankConfig) X(CommGetAsyncError) X(CommFinalize) X(CommDestroy) X(CommAbort) \
  X(AllReduce) X(Broadcast) X(AllGather) X(ReduceScatter)
// clang-format on

typedef struct etude_nccl_library {
#define FIELD(name) __typeof__(nccl##name) *(name);
  ETUDE_NCCL_FUNCTIONS(FIELD)
#undef FIELD
} etude_nccl_library;

/** The library then stays, since its threads may outlive a communicator. */
etude_status etude_nccl_load(etude_error *error, etude_nccl_library *out);

#endif
