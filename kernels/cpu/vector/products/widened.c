/* 16-bit products where nothing computes them directly: the operands are widened to float32, the
 * float32 stage runs, and its results are rounded. */
#include "cpu/vector/convert.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/sizes.h"

enum { OPERANDS = 5, FIRST_OUTPUT = 3, PIECE = 16 * 1024 };

typedef struct widened {
  etude_task task;
  etude_stage inner;
  int lanes; /* if the inner stage only streams */
  /* Shared memory holds the inner stage's, then its partials, then the copies. A copy has its
   * operand's strides, gaps and all. */
  size_t copy_at[OPERANDS];
  int64_t spans[OPERANDS];
} widened;

typedef struct conversion {
  etude_dtype to_dtype, from_dtype;
  char *to;
  const char *from;
  int64_t count;
} conversion;

static void convert_piece(void *job, int64_t index, int worker) {
  (void)worker;
  const conversion *all = job;
  const int64_t first = index * PIECE;
  etude_converter *converter = ETUDE_ISA_NAME(converter)(all->to_dtype, all->from_dtype);
  converter(all->to + (size_t)first * etude_dtype_bytes(all->to_dtype),
            all->from + (size_t)first * etude_dtype_bytes(all->from_dtype),
            etude_least(PIECE, all->count - first));
}

static void convert(const etude_stage_call *call, conversion job) {
  run_parts(call, etude_divide_up(job.count, PIECE), convert_piece, &job);
}

static void stream_lane(void *job, int64_t lane, int worker) {
  etude_stage_call call = *(const etude_stage_call *)job;
  const etude_stage *stage = call.stage;
  const index_range rows = even_piece(stage->rows, call.lanes, lane);
  call.scratch = worker_scratch(&call, worker);
  for (int i = 0; i < stage->task->inputs; i++) {
    const int64_t skipped = rows.first * stage->task->in[i].layout.strides[0];
    call.arguments.in[i] = (const float *)call.arguments.in[i] + skipped;
  }
  stage->stream(&call, (etude_tile){rows.first, rows.count, (int)lane, true});
}

static etude_status run_inner(etude_stage_call *call) {
  if (call->stage->run) return call->stage->run(call);
  /* Only our weight gradient has no `run`: it slices its inputs, has no `begin` and cannot fail. */
  run_parts(call, call->lanes, stream_lane, call);
  call->stage->finish(call);
  return ETUDE_OK;
}

static etude_status run(const etude_stage_call *call) {
  const widened *plan = call->stage->state;
  const etude_dtype dtype = call->stage->task->out[0].layout.dtype;
  char *shared = call->shared;
  etude_stage_call inner = *call;
  inner.stage = &plan->inner;
  inner.partials = shared + plan->inner.shared_bytes;
  inner.lanes = plan->lanes;

  for (int i = 0; i < OPERANDS; i++) {
    if (!plan->spans[i]) continue;
    char *copy = shared + plan->copy_at[i];
    if (i >= FIRST_OUTPUT) {
      inner.arguments.out[i - FIRST_OUTPUT] = copy;
      continue;
    }
    inner.arguments.in[i] = copy;
    convert(call, (conversion){ETUDE_FLOAT32, dtype, copy, call->arguments.in[i], plan->spans[i]});
  }
  ETUDE_TRY(run_inner(&inner));
  for (int i = FIRST_OUTPUT; i < OPERANDS; i++) {
    void *output = call->arguments.out[i - FIRST_OUTPUT];
    convert(call,
            (conversion){dtype, ETUDE_FLOAT32, output, shared + plan->copy_at[i], plan->spans[i]});
  }
  return ETUDE_OK;
}

static void discard(etude_cpu *cpu, etude_stage *stage) {
  etude_stage_close(cpu, &((widened *)stage->state)->inner);
}

static int64_t span_of(const etude_layout *layout) {
  int64_t span = 1;
  for (int axis = 0; axis < layout->rank; axis++)
    span += (layout->shape[axis] - 1) * layout->strides[axis];
  return span;
}

etude_status ETUDE_ISA_NAME(plan_widened)(etude_cpu *cpu, etude_stage *stage,
                                          etude_stage_planner *plan_inner) {
  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL, sizeof(widened)));
  stage->discard = discard;
  widened *plan = stage->state;
  etude_task *task = &plan->task;
  *task = *stage->task;
  for (int i = 0; i < OPERANDS; i++) {
    const int output = i - FIRST_OUTPUT;
    if (output < 0 ? !has_input(task, i) : !has_output(task, output)) continue;
    etude_layout *layout = output < 0 ? &task->in[i].layout : &task->out[output].layout;
    layout->dtype = ETUDE_FLOAT32;
    plan->spans[i] = span_of(layout);
  }
  etude_stage *inner = &plan->inner;
  ETUDE_TRY(etude_stage_open(cpu, plan_inner, task, inner));

  plan->lanes = (int)etude_least(inner->rows, etude_threads_count(cpu->threads));
  stage->shared_bytes = inner->shared_bytes + (size_t)plan->lanes * inner->partial_bytes;
  for (int i = 0; i < OPERANDS; i++) {
    plan->copy_at[i] = stage->shared_bytes;
    stage->shared_bytes += float_bytes(plan->spans[i]);
  }
  stage->scratch_bytes = inner->scratch_bytes;
  stage->nanoseconds = inner->nanoseconds;
  stage->run = run;
  return ETUDE_OK;
}
