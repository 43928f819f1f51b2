/* Runs a list of calls that has come before as CUDA graphs.
 *
 * A graph freezes its calls' parameters. Those of our kernels are updated where they differ, which
 * serves rates, random keys and a new batch's address. Those of a library cannot be, so a library
 * call that has ever differed stays outside, between two graphs.
 *
 * Collectives cut a plan into pieces. Those of like layers have the same calls at other addresses,
 * so each place in a plan has recordings of its own, and a bound of its own on them. */
#ifndef ETUDE_CUDA_HOST_GRAPHS_H
#define ETUDE_CUDA_HOST_GRAPHS_H

#include "cuda/job.h"

typedef struct etude_cuda_recording etude_cuda_recording;

typedef struct etude_cuda_shelf {
  etude_cuda_recording *newest;
  int count;
} etude_cuda_shelf;

typedef struct etude_cuda_graphs {
  ETUDE_LIST(etude_cuda_shelf) shelves; /* by piece */
  size_t piece;                         /* the queue's place in its plan */
  bool tf32; /* as it was for these, since the libraries' calls do not say */
} etude_cuda_graphs;

etude_status etude_cuda_run_queue(etude_cuda_device *device);

void etude_cuda_forget_graphs(etude_cuda_device *device);

#endif
