/* Runs a list of calls that has come before as CUDA graphs.
 *
 * A graph freezes its calls' parameters. Those of our kernels are updated where they differ, which
 * serves rates, random keys and a new batch's address. Those of a library cannot be, so a library
 * call that has ever differed stays outside, between two graphs. */
#ifndef ETUDE_CUDA_HOST_GRAPHS_H
#define ETUDE_CUDA_HOST_GRAPHS_H

#include "cuda/job.h"

typedef struct etude_cuda_recording etude_cuda_recording;

typedef struct etude_cuda_graphs {
  etude_cuda_recording *newest;
  int count;
  bool tf32; /* as it was for these, since the libraries' calls do not say */
} etude_cuda_graphs;

etude_status etude_cuda_run_queue(etude_cuda_device *device);

void etude_cuda_forget_graphs(etude_cuda_device *device);

#endif
