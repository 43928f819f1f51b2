/* The terms on which a context lives in its host. All zero is no limits, and no Lua. */
#ifndef ETUDE_TENSOR_HOSTING_H
#define ETUDE_TENSOR_HOSTING_H

#include "etude/context.h"

#include <stdatomic.h>

typedef struct etude_log_sink {
  etude_log_function *write;
  void *user;
} etude_log_sink;

typedef struct etude_hosting {
  int most_threads;
  size_t memory_limit;
  bool restricted;
  int64_t instruction_limit;
  etude_log_sink log;

  void *scripts;                        /* the Lua state that runs its recipes, or NULL */
  void (*close_scripts)(void *scripts); /* NULL if that is the host's to close */
  int sharers;                          /* beyond the first, that have yet to close the context */

  bool has_background;
  _Atomic(const void *) keeper; /* stands for the one thread that may use it; NULL for any */
  atomic_bool is_cancelled;
} etude_hosting;

#endif
