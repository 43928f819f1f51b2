/* Times each launch for a profiler. Plans stay as they are, so it changes no result. */
#ifndef ETUDE_TENSOR_TIMING_H
#define ETUDE_TENSOR_TIMING_H

#include "tensor/plan.h"

/** Launches past this many are only counted, so that timing left on cannot fill the memory. */
enum { ETUDE_MAX_TIMED_LAUNCHES = 1 << 18 };

typedef struct etude_timed_launch {
  double start, end; /* in seconds */
  size_t first_name; /* of its operators, in `names` */
  int operators;
  etude_layout result; /* the last operator's first output, if has_result */
  bool has_result;
} etude_timed_launch;

typedef struct etude_timing {
  double (*clock)(void); /* timing is on while this is set */
  ETUDE_LIST(etude_timed_launch) launches;
  ETUDE_LIST(const char *) names;
  uint64_t dropped;
} etude_timing;

/* Around the launch of a step, if there is a clock. */
etude_status etude_timing_before(etude_context *ctx, bool is_first, double *start);
etude_status etude_timing_after(etude_context *ctx, const etude_plan *plan, const etude_step *step,
                                double start);

/** Forgets the launches so far. Timing stays on or off. */
void etude_timing_clear(etude_context *ctx);

#endif
