#include "cpu/planning.h"

#include "cpu/bands.h"

#include <string.h>

static etude_status out_of_memory(etude_cpu *cpu) {
  return etude_fail(cpu->error, ETUDE_ERR_MEMORY, "out of memory while planning a kernel");
}

etude_status etude_stage_open(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *task,
                              etude_stage *stage) {
  *stage = (etude_stage){.task = task};
  const etude_status status = plan(cpu, stage);
  if (status) etude_stage_close(cpu, stage);
  return status;
}

etude_status etude_stage_open_in_bands(etude_cpu *cpu, etude_stage_planner *plan,
                                       const etude_task *task, etude_stage *stage) {
  etude_task banded;
  etude_task *kept = NULL;
  const int64_t bands = etude_cut_into_bands(task, &banded);
  if (bands > 1) {
    kept = etude_allocate(cpu->allocator, 1, sizeof *kept);
    if (!kept) return out_of_memory(cpu);
    *kept = banded;
  }
  const etude_status status = etude_stage_open(cpu, plan, kept ? kept : task, stage);
  if (status) {
    etude_free(cpu->allocator, kept);
    return status;
  }
  stage->banded = kept;
  stage->bands = bands;
  return ETUDE_OK;
}

void etude_stage_close(etude_cpu *cpu, etude_stage *stage) {
  if (stage->discard) stage->discard(cpu, stage);
  etude_free(cpu->allocator, stage->banded);
  etude_free(cpu->allocator, stage->state);
  *stage = (etude_stage){0};
}

etude_status etude_stage_keep(etude_cpu *cpu, etude_stage *stage, const void *state, size_t bytes) {
  stage->state = etude_allocate(cpu->allocator, 1, bytes);
  if (!stage->state) return out_of_memory(cpu);
  if (state) memcpy(stage->state, state, bytes);
  return ETUDE_OK;
}

void etude_stage_slice(etude_stage *stage, int64_t rows, unsigned inputs, unsigned outputs) {
  const etude_task *task = stage->task;
  stage->rows = rows;
  for (int i = 0; i < task->inputs; i++)
    stage->sliced_in[i] = (inputs >> i & 1) && task->in[i].buffer >= 0;
  for (int i = 0; i < task->outputs; i++)
    stage->sliced_out[i] = (outputs >> i & 1) && task->out[i].buffer >= 0;
}

void etude_cpu_set_fault(etude_cpu *cpu, etude_fault fault) {
  etude_fault_kind none = ETUDE_FAULT_NONE;
  if (!__atomic_compare_exchange_n(&cpu->fault.kind, &none, fault.kind, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED))
    return;
  cpu->fault.site = fault.site;
  cpu->fault.value = fault.value;
  cpu->fault.limit = fault.limit;
}

static void raise_lane_faults(const etude_stage_call *call) {
  for (int lane = 0; lane < call->lanes; lane++) {
    etude_fault *fault = etude_lane_partial(call, lane);
    if (!fault->kind) continue;
    fault->site = call->arguments.site;
    etude_cpu_set_fault(call->cpu, *fault);
  }
}

void etude_stage_collect_faults(etude_stage *stage) {
  stage->partial_bytes = etude_padded_bytes(1, sizeof(etude_fault));
  stage->finish = raise_lane_faults;
}

etude_fault *etude_lane_fault(const etude_stage_call *call, etude_tile tile) {
  etude_fault *fault = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane) fault->kind = ETUDE_FAULT_NONE;
  return fault;
}
