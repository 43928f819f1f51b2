/* Which kernel does an attention. All of them take 16-bit operands too, and widen a head's rows. */
#include "cpu/vector/attention/head.h"
#include "cpu/vector/planners.h"

/** Up to this many queries are faster one by one. */
enum { FEW_QUERIES = 3 };

/* An odd number of cache lines, so that a column of rows spreads over the sets of the cache. */
static int64_t row_stride(int64_t width) {
  const int64_t line = ETUDE_CACHE_LINE / sizeof(float);
  return (etude_divide_up(width, line) | 1) * line;
}

etude_status ETUDE_ISA_NAME(plan_attention)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_layout *query = &task->in[QUERY].layout;
  const etude_layout *key = &task->in[KEY].layout;
  /* These are left to the reference. */
  if (query->dtype == ETUDE_FLOAT64 || !etude_numel(query) || !etude_numel(key)) return ETUDE_OK;

  const attention_plan plan = {
      .heads = query->shape[0] * query->shape[1],
      .queries = query->shape[2],
      .keys = key->shape[2],
      .width = query->shape[3],
      .stride = row_stride(query->shape[3]),
      .pieces = 1,
      .causal = task->attributes.variant == 1,
      .widen = ETUDE_ISA_NAME(converter)(ETUDE_FLOAT32, query->dtype),
      .narrow = ETUDE_ISA_NAME(converter)(query->dtype, ETUDE_FLOAT32),
  };
  ETUDE_TRY(etude_stage_keep(cpu, stage, &plan, sizeof plan));
  const double multiplies = 2 * (double)etude_numel(query) * (double)plan.keys;
  stage->nanoseconds = multiplies / MULTIPLIES_PER_NANOSECOND;
  if (task->kernel == ETUDE_KERNEL_ATTENTION_GRAD)
    ETUDE_ISA_NAME(plan_attention_backward)(cpu, stage);
  else if (plan.queries <= FEW_QUERIES)
    ETUDE_ISA_NAME(plan_attention_decoding)(stage);
  else
    ETUDE_ISA_NAME(plan_attention_forward)(cpu, stage);
  return ETUDE_OK;
}
