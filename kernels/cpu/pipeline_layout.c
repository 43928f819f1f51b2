/* Makes a pipeline: cuts its rows into parts and tiles, and lays out its workspace. */
#include "cpu/pipeline.h"

#include "cpu/fusion.h"
#include "cpu/planning.h"
#include "cpu/split.h"

/* A transient buffer's place in a worker's tile memory. */
typedef struct tile_slot {
  int buffer, last_step;
  size_t offset, bytes;
} tile_slot;

typedef struct tile_memory {
  int count;
  tile_slot slots[ETUDE_MAX_GROUP * ETUDE_MAX_OUTPUTS];
} tile_memory;

static const etude_stage *first_to_sum(const etude_pipeline *pipeline) {
  for (int i = 0; i < pipeline->count; i++)
    if (pipeline->stages[i].partial_bytes) return &pipeline->stages[i];
  return NULL;
}

static void cut_rows(const etude_cpu *cpu, etude_pipeline *pipeline) {
  const etude_tiling tiling = etude_choose_tiling(cpu, pipeline->stages, pipeline->count);
  const int64_t rows = etude_group_rows(pipeline->stages, pipeline->count);
  const int64_t parts = etude_count_parts(cpu, tiling.nanoseconds);
  const etude_stage *summing = first_to_sum(pipeline);

  pipeline->rows = rows;
  pipeline->tile_rows = pipeline->count > 1 ? tiling.rows : rows;
  pipeline->sums = summing != NULL;
  if (summing) {
    pipeline->parts = etude_count_lanes(cpu, summing);
    pipeline->grain = rows / etude_lane_steps(cpu, summing);
  } else {
    /* More parts than threads must not cut tiles short, and all threads get as many. */
    const int64_t least = etude_least(rows, etude_threads_count(cpu->threads));
    const int64_t whole = rows / tiling.rows / least * least;
    pipeline->parts = etude_least(parts, etude_greatest(whole, least));
    pipeline->grain = rows >= 8 * pipeline->parts * tiling.multiple ? tiling.multiple : 1;
  }
  pipeline->grains = etude_divide_up(rows, pipeline->grain);
  pipeline->is_shared = parts > 1 && pipeline->parts > 1;
}

static size_t reserve(size_t *used, size_t bytes) {
  const size_t offset = *used;
  *used += etude_round_up(bytes, ETUDE_CACHE_LINE);
  return offset;
}

static int last_step_to_use(const etude_pipeline *pipeline, int buffer, int writer) {
  for (int step = pipeline->count - 1; step > writer; step--) {
    const etude_task *task = pipeline->stages[step].task;
    for (int i = 0; i < task->inputs; i++)
      if (task->in[i].buffer == buffer) return step;
  }
  return writer;
}

/* The lowest offset at which `bytes` overlap nothing that is alive at `step`. */
static size_t first_fit(const tile_memory *memory, int step, size_t bytes) {
  size_t offset = 0;
  for (bool moved = true; moved;) {
    moved = false;
    for (int i = 0; i < memory->count; i++) {
      const tile_slot *slot = &memory->slots[i];
      const size_t end = slot->offset + slot->bytes;
      if (slot->last_step < step || end <= offset || slot->offset >= offset + bytes) continue;
      offset = end;
      moved = true;
    }
  }
  return offset;
}

static size_t place_tile(etude_pipeline *pipeline, tile_memory *memory, int step,
                         const etude_operand *output) {
  const int64_t rows = pipeline->tile_rows * pipeline->steps[step].scale;
  const size_t span =
      (size_t)(rows - 1) * etude_row_bytes(output) + etude_span_bytes(&output->layout, 1);
  tile_slot slot = {.buffer = output->buffer, .bytes = etude_round_up(span, ETUDE_CACHE_LINE)};
  slot.last_step = last_step_to_use(pipeline, output->buffer, step);
  slot.offset = first_fit(memory, step, slot.bytes);
  memory->slots[memory->count++] = slot;
  if (slot.offset + slot.bytes > pipeline->tile_bytes)
    pipeline->tile_bytes = slot.offset + slot.bytes;
  return slot.offset;
}

static size_t find_tile(const tile_memory *memory, int buffer) {
  for (int i = 0; i < memory->count; i++)
    if (memory->slots[i].buffer == buffer) return memory->slots[i].offset;
  return 0;
}

static void bind_operands(etude_pipeline *pipeline, tile_memory *memory, int at, size_t *used) {
  const etude_stage *stage = &pipeline->stages[at];
  etude_pipeline_step *step = &pipeline->steps[at];
  step->scale = stage->rows / pipeline->rows;
  for (int i = 0; i < stage->task->inputs; i++) {
    const etude_operand *input = &stage->task->in[i];
    if (!stage->sliced_in[i] || input->buffer < 0) continue;
    etude_pipeline_binding *binding = &step->bindings[step->binding_count++];
    *binding = (etude_pipeline_binding){.index = i, .row_bytes = etude_row_bytes(input)};
    if (!input->transient) continue;
    binding->kind = ETUDE_BIND_TILE;
    binding->offset = find_tile(memory, input->buffer);
  }
  for (int i = 0; i < stage->task->outputs; i++) {
    const etude_operand *output = &stage->task->out[i];
    if (output->buffer < 0 || (!stage->sliced_out[i] && !output->transient)) continue;
    etude_pipeline_binding *binding = &step->bindings[step->binding_count++];
    *binding = (etude_pipeline_binding){.is_output = true, .index = i};
    if (!stage->sliced_out[i]) {
      binding->kind = ETUDE_BIND_WHOLE;
      binding->offset = reserve(used, etude_span_bytes(&output->layout, 0));
    } else if (output->transient) {
      binding->kind = ETUDE_BIND_TILE;
      binding->offset = place_tile(pipeline, memory, at, output);
    } else {
      binding->row_bytes = etude_row_bytes(output);
    }
  }
}

static size_t lay_out(etude_cpu *cpu, etude_pipeline *pipeline) {
  const size_t threads = (size_t)etude_threads_count(cpu->threads);
  tile_memory memory = {0};
  size_t used = 0;
  for (int i = 0; i < pipeline->count; i++) {
    const etude_stage *stage = &pipeline->stages[i];
    etude_pipeline_step *step = &pipeline->steps[i];
    const int lanes = etude_count_lanes(cpu, stage);
    step->call = (etude_stage_call){.cpu = cpu, .stage = stage, .lanes = lanes};
    step->shared_at = reserve(&used, stage->shared_bytes);
    step->partials_at = reserve(&used, stage->partial_bytes * (size_t)lanes);
    step->scratch_at = reserve(&used, stage->scratch_bytes * threads);
    if (pipeline->streams) bind_operands(pipeline, &memory, i, &used);
  }
  pipeline->tiles_at = reserve(&used, pipeline->tile_bytes * (pipeline->is_shared ? threads : 1));
  return used;
}

etude_status etude_pipeline_open(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *tasks,
                                 int count, etude_pipeline **out, size_t *workspace_bytes) {
  const size_t steps_bytes = sizeof(etude_pipeline_step) * (size_t)count;
  etude_pipeline *pipeline = etude_allocate(cpu->allocator, 1, sizeof *pipeline + steps_bytes);
  if (pipeline)
    pipeline->stages = etude_allocate(cpu->allocator, (size_t)count, sizeof(etude_stage));
  etude_status status = ETUDE_OK;
  if (!pipeline || !pipeline->stages) {
    status = etude_fail(cpu->error, ETUDE_ERR_MEMORY, "out of memory while planning a kernel");
    goto failed;
  }
  for (; pipeline->count < count; pipeline->count++) {
    status = etude_stage_open_in_bands(cpu, plan, &tasks[pipeline->count],
                                       &pipeline->stages[pipeline->count]);
    if (status) goto failed;
  }

  pipeline->streams = count > 1 || (pipeline->stages->stream && !pipeline->stages->run);
  if (pipeline->streams) cut_rows(cpu, pipeline);
  *workspace_bytes = lay_out(cpu, pipeline);
  *out = pipeline;
  return ETUDE_OK;
failed:
  etude_pipeline_close(cpu, pipeline);
  return status;
}

void etude_pipeline_close(etude_cpu *cpu, etude_pipeline *pipeline) {
  if (!pipeline) return;
  for (int i = 0; i < pipeline->count; i++) etude_stage_close(cpu, &pipeline->stages[i]);
  etude_free(cpu->allocator, pipeline->stages);
  etude_free(cpu->allocator, pipeline);
}
