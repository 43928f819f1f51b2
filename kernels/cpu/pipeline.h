/* A group of stages, laid out in its workspace and ready to launch. */
#ifndef ETUDE_CPU_PIPELINE_H
#define ETUDE_CPU_PIPELINE_H

#include "cpu/stage.h"

/** An operand whose address the pipeline supplies or moves. */
typedef struct etude_pipeline_binding {
  enum {
    ETUDE_BIND_ROWS,  /* the tile's rows of the caller's memory */
    ETUDE_BIND_TILE,  /* transient: at `offset` in the worker's tile memory */
    ETUDE_BIND_WHOLE, /* transient but not sliced: at `offset` in the workspace */
  } kind;
  bool is_output;
  int index;
  size_t row_bytes, offset;
} etude_pipeline_binding;

typedef struct etude_pipeline_step {
  etude_stage_call call; /* of the launch in progress */
  int64_t scale;         /* the stage's rows to one of the pipeline's */
  size_t shared_at, partials_at, scratch_at;
  int binding_count;
  etude_pipeline_binding bindings[ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS];
} etude_pipeline_step;

typedef struct etude_pipeline {
  int count;
  etude_stage *stages;
  bool streams;

  /* Part i starts at row grain * (grains * i / parts). If a stage sums, the parts are the lanes. */
  int64_t rows, parts, grain, grains;
  bool sums, is_shared;
  int64_t tile_rows;
  size_t tiles_at, tile_bytes; /* each worker has tile_bytes */

  char *workspace; /* of the launch in progress */
  bool failed;     /* likewise */
  etude_pipeline_step steps[];
} etude_pipeline;

/** Takes one task, or a group that etude_cpu_fuse chose. */
etude_status etude_pipeline_open(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *tasks,
                                 int count, etude_pipeline **out, size_t *workspace_bytes);

/** Accepts NULL. */
void etude_pipeline_close(etude_cpu *cpu, etude_pipeline *pipeline);

etude_status etude_pipeline_launch(etude_cpu *cpu, etude_pipeline *pipeline,
                                   const etude_arguments *arguments, char *workspace);

#endif
