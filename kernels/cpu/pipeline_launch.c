/* Runs a pipeline: each thread takes its rows through every stage, a tile at a time. */
#include "cpu/pipeline.h"

#include "cpu/planning.h"
#include "reference/reference.h"

static void load_call(etude_pipeline_step *step, const etude_arguments *arguments,
                      char *workspace) {
  etude_stage_call *call = &step->call;
  call->arguments = *arguments;
  if (!workspace) return;
  call->shared = workspace + step->shared_at;
  call->partials = workspace + step->partials_at;
  call->scratch = workspace + step->scratch_at;
  for (int i = 0; i < step->binding_count; i++) {
    const etude_pipeline_binding *binding = &step->bindings[i];
    if (binding->kind == ETUDE_BIND_WHOLE)
      call->arguments.out[binding->index] = workspace + binding->offset;
  }
}

static bool stream_tile(const etude_pipeline *pipeline, const etude_pipeline_step *step,
                        etude_tile tile, int worker) {
  etude_stage_call call = step->call;
  tile.first *= step->scale;
  tile.rows *= step->scale;
  if (call.scratch) call.scratch += (size_t)worker * call.stage->scratch_bytes;
  const size_t tiles_at = pipeline->tiles_at + (size_t)worker * pipeline->tile_bytes;

  for (int i = 0; i < step->binding_count; i++) {
    const etude_pipeline_binding *binding = &step->bindings[i];
    const size_t skipped = (size_t)tile.first * binding->row_bytes;
    const int at = binding->index;
    if (binding->kind == ETUDE_BIND_TILE) {
      char *address = pipeline->workspace + tiles_at + binding->offset;
      if (binding->is_output)
        call.arguments.out[at] = address;
      else
        call.arguments.in[at] = address;
    } else if (skipped && binding->is_output) {
      call.arguments.out[at] = (char *)call.arguments.out[at] + skipped;
    } else if (skipped) {
      call.arguments.in[at] = (const char *)call.arguments.in[at] + skipped;
    }
  }
  return call.stage->stream(&call, tile);
}

static int64_t first_row_of(const etude_pipeline *pipeline, int64_t part) {
  if (part == 0) return 0;
  if (part == pipeline->parts) return pipeline->rows;
  return pipeline->grain * (pipeline->grains * part / pipeline->parts);
}

static void stream_part(void *job, int64_t part, int worker) {
  etude_pipeline *pipeline = job;
  const int64_t end = first_row_of(pipeline, part + 1);
  etude_tile tile = {
      .first = first_row_of(pipeline, part),
      .lane = pipeline->sums ? (int)part : 0,
      .opens_lane = pipeline->sums || part == 0,
  };
  for (; tile.first < end; tile.first += tile.rows, tile.opens_lane = false) {
    tile.rows = etude_least(pipeline->tile_rows, end - tile.first);
    for (int i = 0; i < pipeline->count; i++) {
      if (stream_tile(pipeline, &pipeline->steps[i], tile, worker)) continue;
      __atomic_store_n(&pipeline->failed, true, __ATOMIC_RELAXED);
      return;
    }
  }
}

static etude_status stream_all(etude_cpu *cpu, etude_pipeline *pipeline) {
  for (int i = 0; i < pipeline->count; i++)
    if (pipeline->stages[i].begin) ETUDE_TRY(pipeline->stages[i].begin(&pipeline->steps[i].call));

  pipeline->failed = false;
  if (pipeline->is_shared)
    etude_threads_run(cpu->threads, pipeline->parts, stream_part, pipeline);
  else
    for (int64_t part = 0; part < pipeline->parts; part++) stream_part(pipeline, part, 0);
  if (pipeline->failed)
    return etude_fail(cpu->error, ETUDE_ERR_DEVICE, "oneDNN failed while running a kernel");

  for (int i = 0; i < pipeline->count; i++)
    if (pipeline->stages[i].finish) pipeline->stages[i].finish(&pipeline->steps[i].call);
  return ETUDE_OK;
}

etude_status etude_pipeline_launch(etude_cpu *cpu, etude_pipeline *pipeline,
                                   const etude_arguments *arguments, char *workspace) {
  for (int i = 0; i < pipeline->count; i++)
    load_call(&pipeline->steps[i], &arguments[i], workspace);
  if (pipeline->streams) {
    pipeline->workspace = workspace;
    return stream_all(cpu, pipeline);
  }
  const etude_stage *stage = pipeline->stages;
  if (stage->run) return stage->run(&pipeline->steps->call);
  etude_reference_run(stage->task, arguments, &cpu->fault);
  return ETUDE_OK;
}
