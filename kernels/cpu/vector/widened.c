/* Runs a float32 stage on 16-bit operands: they are widened, and its results are rounded.
 *
 * A stage that streams does so a few rows at a time, in the worker's scratch memory, and can still
 * be fused. Operands that are not sliced are copied whole, into shared memory. A copy has its
 * operand's strides, gaps and all. */
#include "cpu/fusion.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/planners.h"

enum {
  OPERANDS = ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS,
  PIECE = 16 * 1024,      /* elements of a whole operand that one thread converts at a time */
  CHUNK_BYTES = 96 << 10, /* of the copies of the rows that are widened together */
  ROWS_FOR_A_THREAD = 4,  /* with fewer, a stage's `run` shares the work better */
};

/* A 16-bit or a sliced operand. */
typedef struct operand_use {
  bool is_output, is_sliced;
  int index;
  size_t row_bytes;
  etude_converter *convert; /* NULL unless it is 16-bit */
  size_t copy_at;
  int64_t stride, span; /* in elements; the span is of one row if it is sliced */
} operand_use;

typedef struct widened {
  etude_task task;
  etude_stage inner; /* its shared and scratch memory come first */
  int64_t chunk_rows;
  int use_count;
  operand_use uses[OPERANDS];
} widened;

static bool is_narrow(const etude_operand *operand) {
  const etude_dtype dtype = operand->layout.dtype;
  return operand->buffer >= 0 && (dtype == ETUDE_BFLOAT16 || dtype == ETUDE_FLOAT16);
}

static int64_t span_of(const etude_operand *operand, int axis) {
  return (int64_t)(etude_span_bytes(&operand->layout, axis) /
                   etude_dtype_bytes(operand->layout.dtype));
}

static char *address_of(const etude_arguments *arguments, const operand_use *use) {
  return use->is_output ? arguments->out[use->index] : (char *)arguments->in[use->index];
}

static void point_at(etude_arguments *arguments, const operand_use *use, void *address) {
  if (use->is_output)
    arguments->out[use->index] = address;
  else
    arguments->in[use->index] = address;
}

/* Widens an input, or rounds an output. */
static void convert(const operand_use *use, void *narrow, void *wide, int64_t count) {
  if (use->is_output)
    use->convert(narrow, wide, count);
  else
    use->convert(wide, narrow, count);
}

typedef struct conversion {
  const operand_use *use;
  uint16_t *narrow;
  float *wide;
} conversion;

static void convert_piece(void *data, int64_t index, int worker) {
  (void)worker;
  const conversion *job = data;
  const int64_t first = index * PIECE;
  convert(job->use, job->narrow + first, job->wide + first,
          etude_least(PIECE, job->use->span - first));
}

static void convert_whole(const etude_stage_call *call, bool outputs) {
  const widened *plan = call->stage->state;
  for (const operand_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
    if (use->is_sliced || use->is_output != outputs) continue;
    conversion job = {use, (uint16_t *)address_of(&call->arguments, use),
                      (float *)((char *)call->shared + use->copy_at)};
    const int64_t pieces = etude_divide_up(use->span, PIECE);
    if (pieces > 2)
      etude_threads_run(call->cpu->threads, pieces, convert_piece, &job);
    else
      convert(use, job.narrow, job.wide, use->span);
  }
}

static etude_stage_call inner_call(const etude_stage_call *call) {
  const widened *plan = call->stage->state;
  etude_stage_call inner = *call;
  inner.stage = &plan->inner;
  for (const operand_use *use = plan->uses; use < plan->uses + plan->use_count; use++)
    if (!use->is_sliced) point_at(&inner.arguments, use, (char *)call->shared + use->copy_at);
  return inner;
}

static etude_status run(const etude_stage_call *call) {
  const etude_stage_call inner = inner_call(call);
  convert_whole(call, false);
  ETUDE_TRY(inner.stage->run(&inner));
  convert_whole(call, true);
  return ETUDE_OK;
}

static etude_status begin(const etude_stage_call *call) {
  const etude_stage_call inner = inner_call(call);
  convert_whole(call, false);
  return inner.stage->begin ? inner.stage->begin(&inner) : ETUDE_OK;
}

static void finish(const etude_stage_call *call) {
  const etude_stage_call inner = inner_call(call);
  if (inner.stage->finish) inner.stage->finish(&inner);
  convert_whole(call, true);
}

static int64_t chunk_span(const operand_use *use, int64_t rows) {
  return (rows - 1) * use->stride + use->span;
}

/* The chunk starts `skipped` rows into the call's tile. */
static bool stream_chunk(const etude_stage_call *call, etude_tile chunk, int64_t skipped) {
  const widened *plan = call->stage->state;
  etude_stage_call inner = inner_call(call);
  char *rows[OPERANDS] = {0};
  for (int i = 0; i < plan->use_count; i++) {
    const operand_use *use = &plan->uses[i];
    if (!use->is_sliced) continue;
    rows[i] = address_of(&call->arguments, use) + (size_t)skipped * use->row_bytes;
    point_at(&inner.arguments, use, use->convert ? call->scratch + use->copy_at : rows[i]);
    if (use->convert && !use->is_output)
      convert(use, rows[i], call->scratch + use->copy_at, chunk_span(use, chunk.rows));
  }
  if (!plan->inner.stream(&inner, chunk)) return false;
  for (int i = 0; i < plan->use_count; i++) {
    const operand_use *use = &plan->uses[i];
    if (use->is_sliced && use->convert && use->is_output)
      convert(use, rows[i], call->scratch + use->copy_at, chunk_span(use, chunk.rows));
  }
  return true;
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const widened *plan = call->stage->state;
  for (int64_t done = 0; done < tile.rows; done += plan->chunk_rows) {
    const etude_tile chunk = {tile.first + done, etude_least(plan->chunk_rows, tile.rows - done),
                              tile.lane, tile.opens_lane && done == 0};
    if (!stream_chunk(call, chunk, done)) return false;
  }
  return true;
}

static void discard(etude_cpu *cpu, etude_stage *stage) {
  etude_stage_close(cpu, &((widened *)stage->state)->inner);
}

/* Whether a run of rows can be converted as one stretch that holds no other row's elements. */
static bool has_separate_rows(const etude_operand *operand) {
  const int64_t stride = operand->layout.strides[0];
  return !is_narrow(operand) || operand->layout.shape[0] == 1 || stride == 0 ||
         span_of(operand, 1) <= stride;
}

static bool should_stream(const etude_cpu *cpu, const etude_task *task, const etude_stage *inner) {
  if (!inner->stream) return false;
  for (int i = 0; i < task->inputs; i++)
    if (inner->sliced_in[i] && !has_separate_rows(&task->in[i])) return false;
  for (int i = 0; i < task->outputs; i++)
    if (inner->sliced_out[i] && !has_separate_rows(&task->out[i])) return false;
  return !inner->run || inner->rows >= (int64_t)ROWS_FOR_A_THREAD * etude_ways(cpu);
}

static void add_use(widened *plan, const etude_operand *operand, operand_use use) {
  const etude_dtype dtype = operand->layout.dtype;
  if (is_narrow(operand))
    use.convert = use.is_output ? ETUDE_ISA_NAME(converter)(dtype, ETUDE_FLOAT32)
                                : ETUDE_ISA_NAME(converter)(ETUDE_FLOAT32, dtype);
  if (operand->buffer < 0 || (!use.convert && !use.is_sliced)) return;
  use.row_bytes = etude_row_bytes(operand);
  use.stride = operand->layout.strides[0];
  use.span = span_of(operand, use.is_sliced ? 1 : 0);
  plan->uses[plan->use_count++] = use;
}

static int64_t choose_chunk_rows(const widened *plan) {
  int64_t row_floats = 1;
  for (const operand_use *use = plan->uses; use < plan->uses + plan->use_count; use++)
    if (use->is_sliced && use->convert) row_floats += use->stride;
  const int64_t multiple = etude_greatest(plan->inner.tile_rows, 1);
  const int64_t fitting = CHUNK_BYTES / (int64_t)sizeof(float) / row_floats;
  const int64_t wanted = etude_greatest(fitting, etude_greatest(plan->inner.least_tile_rows, 1));
  return etude_least(etude_divide_up(wanted, multiple) * multiple, plan->inner.rows);
}

static void wrap_inner(etude_stage *stage, widened *plan, bool streams) {
  const etude_task *task = stage->task;
  const etude_stage *inner = &plan->inner;
  if (streams) {
    *stage = *inner;
    stage->begin = begin;
    stage->stream = stream;
    stage->finish = finish;
  }
  stage->task = task;
  stage->state = plan;
  stage->discard = discard;
  stage->run = streams ? NULL : run;
  stage->nanoseconds = inner->nanoseconds;
  stage->shared_bytes = inner->shared_bytes;
  stage->scratch_bytes = inner->scratch_bytes;
  /* A `run` may use the partial results of all its lanes. */
  stage->rows = inner->rows;
  stage->partial_bytes = inner->partial_bytes;
}

static void place_copies(etude_stage *stage, widened *plan) {
  const etude_task *task = stage->task;
  for (int i = 0; i < task->inputs; i++)
    add_use(plan, &task->in[i], (operand_use){false, stage->sliced_in[i], .index = i});
  for (int i = 0; i < task->outputs; i++)
    add_use(plan, &task->out[i], (operand_use){true, stage->sliced_out[i], .index = i});
  plan->chunk_rows = choose_chunk_rows(plan);

  for (operand_use *use = plan->uses; use < plan->uses + plan->use_count; use++) {
    if (!use->convert) continue;
    size_t *bytes = use->is_sliced ? &stage->scratch_bytes : &stage->shared_bytes;
    use->copy_at = *bytes;
    *bytes +=
        etude_padded_bytes(chunk_span(use, use->is_sliced ? plan->chunk_rows : 1), sizeof(float));
    stage->nanoseconds += (double)chunk_span(use, use->is_sliced ? stage->rows : 1) / LANES;
  }
}

/* Returns whether there was any. */
static bool widen_types(etude_operand *operands, int count) {
  bool found = false;
  for (int i = 0; i < count; i++) {
    if (!is_narrow(&operands[i])) continue;
    operands[i].layout.dtype = ETUDE_FLOAT32;
    found = true;
  }
  return found;
}

etude_status ETUDE_ISA_NAME(plan_widened)(etude_cpu *cpu, etude_stage *stage,
                                          etude_stage_planner *plan_inner) {
  const etude_task *task = stage->task;
  etude_task wide = *task;
  const bool reads_narrow = widen_types(wide.in, wide.inputs);
  if (!widen_types(wide.out, wide.outputs) && !reads_narrow) return ETUDE_OK;

  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL, sizeof(widened)));
  stage->discard = discard;
  widened *plan = stage->state;
  plan->task = wide;
  ETUDE_TRY(etude_stage_open(cpu, plan_inner, &plan->task, &plan->inner));

  const bool streams = should_stream(cpu, task, &plan->inner);
  if (!streams && !plan->inner.run) return ETUDE_OK;
  wrap_inner(stage, plan, streams);
  place_copies(stage, plan);
  return ETUDE_OK;
}
