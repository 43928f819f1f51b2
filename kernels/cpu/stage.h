/* A stage is one task, planned for the CPU.
 *
 * Most kernels treat the rows of a batch (the slices along axis 0) independently, or only sum over
 * them. Such a stage *streams*. A group of streaming stages runs a few rows at a time, each thread
 * taking its tile through every stage while the tile is in cache. That one mechanism is all of this
 * back end's fusion.
 *
 * Stages may differ in their rows, if the fewest divide the others' (see bands.h).
 *
 * For sums, the rows are cut into *lanes*, by the counts of rows and ways alone. A lane's rows
 * arrive in order, and its partial result must not depend on how they are tiled. So a stage gives
 * the same bits alone as in any group. */
#ifndef ETUDE_CPU_STAGE_H
#define ETUDE_CPU_STAGE_H

#include "backend.h"
#include "base/threads.h"

typedef struct etude_onednn etude_onednn;
typedef struct etude_stage etude_stage;

/** What stages may use of the back end. */
typedef struct etude_cpu {
  const etude_allocator *allocator;
  etude_error *error;
  etude_threads *threads;
  const etude_backend *backend;
  etude_onednn *onednn; /* NULL until a stage first needs it */
  etude_fault fault;    /* workers set it through etude_cpu_set_fault */
} etude_cpu;

/** One launch of a stage. Its three kinds of memory are 64-byte aligned and start as rubbish. */
typedef struct etude_stage_call {
  etude_cpu *cpu;
  const etude_stage *stage;
  /** In `stream`, a sliced operand points at the tile's first row. */
  etude_arguments arguments;
  void *shared;
  char *partials; /* lane i's starts at i * partial_bytes */
  int lanes;
  char *scratch; /* in `stream`, this worker's; elsewhere worker i's is at i * scratch_bytes */
} etude_stage_call;

typedef struct etude_tile {
  int64_t first, rows;
  int lane;
  bool opens_lane; /* the lane's partial result starts here */
} etude_tile;

struct etude_stage {
  const etude_task *task;
  etude_task *banded; /* if `task` was cut into bands, it is this copy, which the stage owns */
  int64_t bands;      /* the rows that make a sample */
  void *state; /* from the allocator, and freed with the stage, after `discard` if there is one */
  void (*discard)(etude_cpu *cpu, etude_stage *stage);

  double nanoseconds; /* a rough time on one core, so that tiny work wakes no threads */
  size_t shared_bytes, partial_bytes, scratch_bytes; /* multiples of 64 */

  /** Does the whole task, using the threads as it likes. Preferred when the stage is alone. */
  etude_status (*run)(const etude_stage_call *call);

  /* The streaming form, which needs at least one row. A stage has either form, or both. */
  int64_t rows;
  int64_t tile_rows;       /* tiles of a multiple of this many rows are efficient; 0 means 1 */
  int64_t least_tile_rows; /* smaller tiles lose more than any fusion gains */
  bool sliced_in[ETUDE_MAX_INPUTS], sliced_out[ETUDE_MAX_OUTPUTS]; /* by strides[0] */
  /** Optional. Before any tile, on the calling thread, without the sliced operands. */
  etude_status (*begin)(const etude_stage_call *call);
  /** Returns false if a library failed. */
  bool (*stream)(const etude_stage_call *call, etude_tile tile);
  /** Optional. After all tiles, on the calling thread; writes the outputs that are not sliced. */
  void (*finish)(const etude_stage_call *call);
};

/** Fills in a stage that is all zero but for its task. Leaving both forms out passes the task to
 * the reference kernel. Must be cheap, as `fuse` calls it too: cache whatever is slow to make. */
typedef etude_status etude_stage_planner(etude_cpu *cpu, etude_stage *stage);

/** Keeps the first fault. Safe on any thread. */
void etude_cpu_set_fault(etude_cpu *cpu, etude_fault fault);

/** Frees oneDNN's engine and cached primitives. Accepts NULL. */
void etude_onednn_close(etude_onednn *onednn);

#endif
