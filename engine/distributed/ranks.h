/* A context's place among the processes of a run, and what their hosts tell each other.
 *
 * All ranks make the same calls that communicate, in the same order. The first failure of any rank
 * breaks the run: each later call that communicates fails, on all of them. */
#ifndef ETUDE_DISTRIBUTED_RANKS_H
#define ETUDE_DISTRIBUTED_RANKS_H

#include "communicator.h"
#include "etude/context.h"

enum { ETUDE_EXCHANGE_BYTES = 64, ETUDE_OCCASION_BYTES = 56 };

typedef struct etude_envelope {
  char occasion[ETUDE_OCCASION_BYTES];
  uint64_t trail;
  _Alignas(double) char contents[ETUDE_EXCHANGE_BYTES];
} etude_envelope;

typedef struct etude_ranks {
  int rank, size, local_rank, local_size, node, nodes;
  bool lie_in_blocks;    /* each node has the same number of ranks, and they are neighbours */
  int sharing_cores;     /* the ranks that run on the same cores as this one, itself included */
  double timeout;        /* seconds */
  int64_t least_sharded; /* elements; fewer cost more in collectives than they save in memory */

  etude_world *world;                 /* NULL if the context has joined none */
  etude_communicator *control, *host; /* for exchanges, and for tensors in the host's memory */
  etude_communicator *device;         /* the back end's own, once it has been needed */
  etude_envelope *envelopes;          /* each rank's, from the last exchange */

  int64_t recorded;       /* collectives put on the tape so far */
  uint64_t trail;         /* a hash of those that have run */
  int64_t bytes_of[4];    /* likewise, the sizes of their larger operands, by kind */
  bool is_filler;         /* the microbatch only keeps this rank in step, and counts for nothing */
  bool guards_reductions; /* backward must not add to a gradient that has been reduced */

  uint8_t *heard; /* from each rank, a bit for each kind of notice */
  bool is_broken, has_told;
  int failed_rank;
  char failure[ETUDE_NOTICE_BYTES];
} etude_ranks;

#define ETUDE_ALONE                                                                                \
  ((etude_ranks){.size = 1, .local_size = 1, .nodes = 1, .sharing_cores = 1, .timeout = 300})

/** Takes the world over, even on failure, and shares the cores unless the threads were chosen. */
etude_status etude_ranks_join(etude_context *ctx, etude_world *world);

/** Waits for the others, but only briefly if the run is broken. Does nothing if it is alone. */
void etude_ranks_leave(etude_context *ctx);

/** Gives all ranks each one's bytes, at most ETUDE_EXCHANGE_BYTES, and fails if they have not come
 *  for the same occasion. Collectives on the tape run first. Needs a world. */
etude_status etude_ranks_exchange(etude_context *ctx, const char *occasion, const void *own,
                                  size_t bytes);

/** What a rank gave to the last exchange. */
const void *etude_ranks_exchanged(const etude_context *ctx, int rank);

/** Sets *flag if any rank has it set. */
etude_status etude_ranks_exchange_any(etude_context *ctx, const char *occasion, bool *flag);

/** Runs a collective on the host's memory, whose sizes an exchange has just settled. */
etude_status etude_ranks_run(etude_context *ctx, const char *occasion,
                             const etude_collective *collective);

/** The communicator for the back end's memory. */
etude_status etude_ranks_communicator(etude_context *ctx, etude_communicator **out);

/** Comes before the back end closes. */
void etude_ranks_forget_device(etude_context *ctx);

/* In waiting.c. */

/** Fails, saying whose failure it was, if the run is broken. */
etude_status etude_ranks_check(etude_context *ctx);

/** Polls until at most so many collectives are unfinished. A failure breaks the run. */
etude_status etude_ranks_await(etude_context *ctx, etude_communicator *communicator,
                               size_t unfinished, const char *occasion);

/** Breaks the run, unless it is broken, and tells the others the context's explanation. Does
 *  nothing if `status` is ETUDE_OK or the context is alone. Returns `status`. */
etude_status etude_ranks_break(etude_context *ctx, etude_status status);

/** In a broken run, whether this is the one rank that should report the failure. */
bool etude_ranks_claim_failure(etude_context *ctx);

/** In a broken run, gives the others a moment to report and to close their files. */
void etude_ranks_linger(etude_context *ctx);

#endif
