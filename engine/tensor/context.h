/* A context holds all of the engine's state. One thread uses it at a time. */
#ifndef ETUDE_TENSOR_CONTEXT_H
#define ETUDE_TENSOR_CONTEXT_H

#include "backend.h"
#include "distributed/ranks.h"
#include "tensor/frame.h"
#include "tensor/hosting.h"
#include "tensor/labels.h"
#include "tensor/plan_cache.h"
#include "tensor/pool.h"
#include "tensor/random.h"
#include "tensor/recompute.h"
#include "tensor/tape.h"
#include "tensor/tensor.h"
#include "tensor/timing.h"

/** What is left 0 stays as it was last given. If it never was, it comes from the environment
 *  variable beside it, or else is the default. `eager` always counts, once the context is open. */
typedef struct etude_settings {
  const char *device;          /* ETUDE_DEVICE: "cpu", "gpu" or "reference" */
  const char *instruction_set; /* ETUDE_ISA */
  int threads;                 /* ETUDE_THREADS */
  bool eager;                  /* ETUDE_EAGER=1: run each operator alone and at once */
  etude_backend_open *open;    /* a back end that has no name, in place of `device` */
} etude_settings;

enum { ETUDE_SET_NAME_BYTES = 32 };

/** The settings that were given so far. */
typedef struct etude_choices {
  etude_backend_open *open;
  char instruction_set[ETUDE_SET_NAME_BYTES];
  int threads;
} etude_choices;

/** Tells where the user's program is, for errors that are found later. */
typedef struct etude_locator {
  void (*write)(void *user, char *text, size_t bytes); /* "train.lua:14", or "" */
  void (*forget)(void *user); /* the host is calling, so the last place may be gone */
  void *user;
} etude_locator;

/** Is told of each operator that is called, to make a program of them. Both may fail the frame. */
typedef struct etude_tracer {
  void (*call)(etude_context *ctx, const etude_call *call);
  void (*alias)(etude_context *ctx, const etude_tensor *source, etude_tensor *alias);
} etude_tracer;

struct etude_context {
  etude_allocator allocator;
  etude_error error;
  etude_backend *backend;
  etude_choices choices;
  etude_hosting hosting;
  etude_ranks ranks;
  etude_locator locator;
  bool eager;
  bool grad_enabled;
  etude_dtype precision;           /* what products cast float32 operands to */
  etude_fault_kind reported_fault; /* by the latest etude_wait */

  etude_pool pool;
  etude_tape tape;
  etude_plan_cache plans;
  etude_frames frames;
  etude_random random;
  etude_labels labels;
  etude_timing timing;
  etude_region *region; /* the open one, or NULL */
  etude_tracer *tracer; /* or NULL */

  uint64_t regions_opened, traces_begun;
  uint64_t origins_made; /* orders the gradient graph */
  uint64_t backward_passes;
  bool met_new_leaf;             /* the last backward reached a leaf that the one before did not */
  etude_storage *newest_storage; /* of all that live */
};

/** The caller owns *out. A failure is explained in `error`. */
etude_status etude_context_open(const etude_allocator *allocator, const etude_settings *settings,
                                etude_error *error, etude_context **out);

/** Changes the back end, and moves every tensor to the new one. On failure the old one stays. */
etude_status etude_context_configure(etude_context *ctx, const etude_settings *settings);

/** They hold for what is recorded from now on, so a change runs the tape first. */
etude_status etude_context_set_modes(etude_context *ctx, etude_modes modes);

/** As many of the threads that are wanted, beside the caller's, as the host allows. */
int etude_spare_threads(const etude_context *ctx, int wanted);

/** Tells the planner of a limit that the allocator keeps; 0 for none. */
void etude_context_limit_memory(etude_context *ctx, size_t bytes);

/** Release every tensor first. With sharers, the last to call it closes it. Accepts NULL. */
void etude_context_close(etude_context *ctx);

/** Explains that `what` did not fit in host memory. */
#define etude_out_of_memory(ctx, what)                                                             \
  etude_fail(&(ctx)->error, ETUDE_ERR_MEMORY, "out of memory for %s", (what))

#endif
