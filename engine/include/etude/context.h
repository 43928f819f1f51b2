/* A context holds all of the engine's state. */
#ifndef ETUDE_CONTEXT_H
#define ETUDE_CONTEXT_H

#include <etude/types.h>

typedef struct etude_context etude_context;

typedef enum etude_log_level {
  ETUDE_LOG_INFO, /* what a recipe prints */
  ETUDE_LOG_WARNING,
  ETUDE_LOG_ERROR, /* what has stopped training in the background */
} etude_log_level;

typedef void etude_log_function(etude_log_level level, const char *message, void *user);

/** Called once, when Etude no longer needs what `user` stands for. It must not call this API. */
typedef void etude_release_function(void *user);

typedef struct etude_options {
  size_t size;
  /** The most threads that compute, the caller's among them; a recipe cannot raise it. By default
   *  there is one for each core, and no cap. */
  int threads;
  const char *device; /* "cpu", "gpu" or "reference"; by default ETUDE_DEVICE, or else "cpu" */
  /** By default malloc's. It must last until the context, and all that came from it, is gone. */
  const etude_allocator *allocator;
  size_t memory_limit; /* in bytes, of all that goes through the allocator */
  /** Without it, what a recipe prints and warns of is dropped. */
  etude_log_function *log;
  void *log_user;
  /** Recipes get no files, processes, network, native modules or bytecode. */
  bool restricted;
  /** The most Lua instructions that one call of this API, or one step of a fit, may take. */
  int64_t instruction_limit;
} etude_options;

/** Such as "0.1.0". */
ETUDE_API const char *etude_version(void);

/** Makes no Lua state until a recipe needs one. Explained by etude_last_error(NULL). */
ETUDE_API etude_status etude_open(const etude_options *options, etude_context **out);

/** Release its tensors, optimizers, trainers and background first. Its predictors and queues may
 *  outlive it. */
ETUDE_API void etude_close(etude_context *context);

/** Explains the context's last failure, until its next call. With NULL, it explains this thread's
 *  last failure in a function that any thread may call, or that has no context. */
ETUDE_API const char *etude_last_error(const etude_context *context);

/** For a callback to explain its own failure. Returns `status`. */
ETUDE_API etude_status etude_set_error(etude_context *context, etude_status status,
                                       const char *message);

/** Decides all later draws, initial weights among them. It is 0 at first. */
ETUDE_API etude_status etude_seed(etude_context *context, uint64_t seed);

/** Makes the context one rank of a run, after which its trainers work together with the others'.
 *  All ranks call it, before they make a trainer. `communicator` points to an MPI_Comm, which is
 *  duplicated. With NULL it is MPI_COMM_WORLD, and if the host has not initialised MPI, this does,
 *  and etude_close finalizes it. Closing waits for the other ranks, and comes before MPI_Finalize.
 *
 *  A failed step then fails the other ranks too, for good: end the job, as with MPI_Abort. */
ETUDE_API etude_status etude_join(etude_context *context, const void *communicator);

#endif
