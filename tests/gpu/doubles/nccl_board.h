/* NCCL's double. The ranks are real processes of one machine, which share a board in memory. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_NCCL_BOARD_H
#define ETUDE_TESTS_GPU_DOUBLES_NCCL_BOARD_H

#include "gpu/doubles/streams.h"

#include <stdatomic.h>

/* The back end finds these with dlsym. */
#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

enum { DOUBLES_MOST_RANKS = 8, DOUBLES_MOST_SENT_BYTES = 16 << 20 };

/** What all ranks must agree on. */
typedef struct doubles_request {
  int64_t kind, type, operation, root;
  size_t count;
} doubles_request;

/** One rank's part of the board. Joining is meeting 1, and each collective is a further one. */
typedef struct doubles_seat {
  _Atomic int64_t arrived, left; /* the last such meetings */
  int card;
  doubles_request request;
  alignas(max_align_t) char sent[DOUBLES_MOST_SENT_BYTES];
} doubles_seat;

struct ncclComm {
  doubles_seat *seats;
  int rank, size;
  int64_t meetings;   /* that were asked for */
  ncclResult_t state; /* as the caller last saw it */
  bool has_joined, is_silent, is_finalized, is_aborted;
  cudaStream_t stream;
  doubles_work *pending; /* for that stream, once the call is no longer in progress */
};

/** Takes the rank's seat at that meeting, unless it is silent. Returns whether all have. */
bool doubles_nccl_arrive(ncclComm_t comm, int64_t meeting);

/** Aborts unless the communicator may be used. */
void doubles_nccl_expect_ready(ncclComm_t comm);

#endif
