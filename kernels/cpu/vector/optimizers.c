/* The updates of weights, each in one pass, and the check that gates them. */
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum { GRAIN = 256 };
enum { WEIGHTS, STEPS, FIRST_STATE, SECOND_STATE };

/* What a launch works out once, for all of its ranges. */
typedef struct update {
  etude_range *range;
  bool is_first_step;
  float step_size, inverse_root_correction;
} update;

static int64_t count_of(const etude_stage_call *call) {
  return *(const int64_t *)call->stage->state;
}

static float scalar(const etude_stage_call *call, int index) {
  return (float)call->arguments.scalars[index].real;
}

static float one_less(const etude_stage_call *call, int index) {
  return (float)(1 - call->arguments.scalars[index].real);
}

static void check_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const float *x = (const float *)call->arguments.in[0] + first;
  /* A finite number less itself has no bits set. */
  ints seen = {0};
  FOR_EACH_VECTOR(count, {
    const floats value = load_lanes(x + at, lanes);
    seen |= (ints)(value - value); /* NOLINT(misc-redundant-expression) */
  });
  if (!any_lane(is_nan((floats)seen))) return;
  const etude_fault fault = {.kind = ETUDE_FAULT_NOT_FINITE,
                             .site = call->arguments.site,
                             .value = call->arguments.scalars[0].integer};
  etude_cpu_set_fault(call->cpu, fault);
}

static etude_status run_check(const etude_stage_call *call) {
  etude_split(call, count_of(call), GRAIN, check_range);
  return ETUDE_OK;
}

/* The state of an idle weight decays through the subnormal numbers, which x86 handles slowly. They
 * count as zero here, and the thread's mode is put back as it was. */
static void update_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const update *step = call->shared;
#ifdef __x86_64__
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  step->range(call, first, count);
  _mm_setcsr(mode);
#else
  step->range(call, first, count);
#endif
}

static void sgd_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const float *gradients = (const float *)call->arguments.in[0] + first;
  float *weights = (float *)call->arguments.out[WEIGHTS] + first;
  float *velocities = call->arguments.out[FIRST_STATE];
  if (velocities) velocities += first;
  const floats descent = splat(-scalar(call, 0));
  const floats decay = splat(scalar(call, 1));
  const floats momentum = splat(scalar(call, 2));
  const floats undamped = splat(one_less(call, 3));
  const bool is_nesterov = call->stage->task->attributes.variant == 1;
  const bool is_first_step = ((const update *)call->shared)->is_first_step;

  FOR_EACH_VECTOR(count, {
    const floats p = load_lanes(weights + at, lanes);
    const floats g = multiply_add(decay, p, load_lanes(gradients + at, lanes));
    floats direction = g;
    if (velocities) {
      floats b = g;
      if (!is_first_step)
        b = multiply_add(momentum, load_lanes(velocities + at, lanes), undamped * g);
      store_lanes(velocities + at, b, lanes);
      direction = is_nesterov ? multiply_add(momentum, b, g) : b;
    }
    store_lanes(weights + at, multiply_add(descent, direction, p), lanes);
  });
}

static void adam_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const update *step = call->shared;
  const float *gradients = (const float *)call->arguments.in[0] + first;
  float *weights = (float *)call->arguments.out[WEIGHTS] + first;
  float *means = (float *)call->arguments.out[FIRST_STATE] + first;
  float *squares = (float *)call->arguments.out[SECOND_STATE] + first;
  const floats shrink = splat(scalar(call, 1));
  const floats beta1 = splat(scalar(call, 2));
  const floats beta2 = splat(scalar(call, 3));
  const floats eps = splat(scalar(call, 4));
  const floats fresh1 = splat(one_less(call, 2));
  const floats fresh2 = splat(one_less(call, 3));
  const floats descent = splat(-step->step_size);
  const floats unbias = splat(step->inverse_root_correction);

  FOR_EACH_VECTOR(count, {
    const floats g = load_lanes(gradients + at, lanes);
    const floats m = multiply_add(beta1, load_lanes(means + at, lanes), fresh1 * g);
    const floats v = multiply_add(beta2, load_lanes(squares + at, lanes), fresh2 * g * g);
    const floats change = descent * m / multiply_add(square_root(v), unbias, eps);
    const floats p = multiply_add(shrink, load_lanes(weights + at, lanes), change);
    store_lanes(means + at, m, lanes);
    store_lanes(squares + at, v, lanes);
    store_lanes(weights + at, p, lanes);
  });
}

static etude_status run_update(const etude_stage_call *call) {
  if (call->cpu->fault.kind) return ETUDE_OK;
  const etude_scalar *scalars = call->arguments.scalars;
  const int64_t steps = (int64_t)++ * (uint64_t *)call->arguments.out[STEPS];
  update *step = call->shared;
  *step = (update){.range = sgd_range, .is_first_step = steps == 1};
  if (call->stage->task->kernel == ETUDE_KERNEL_ADAM) {
    step->range = adam_range;
    step->step_size = (float)(scalars[0].real / (1 - pow(scalars[2].real, (double)steps)));
    step->inverse_root_correction = (float)(1 / sqrt(1 - pow(scalars[3].real, (double)steps)));
  }
  etude_split(call, count_of(call), GRAIN, update_range);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_check_finite)(etude_cpu *cpu, etude_stage *stage) {
  if (!etude_holds_floats(&stage->task->in[0])) return ETUDE_OK;
  const int64_t count = etude_numel(&stage->task->in[0].layout);
  stage->nanoseconds = (double)count * 0.05;
  stage->run = run_check;
  return etude_stage_keep(cpu, stage, &count, sizeof count);
}

etude_status ETUDE_ISA_NAME(plan_optimizer)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  if (!etude_holds_floats(&task->in[0]) || !etude_holds_floats(&task->out[WEIGHTS]))
    return ETUDE_OK;
  const int64_t count = etude_numel(&task->in[0].layout);
  stage->nanoseconds = (double)count * (task->kernel == ETUDE_KERNEL_ADAM ? 0.4 : 0.2);
  stage->shared_bytes = etude_padded_bytes(1, sizeof(update));
  stage->run = run_update;
  return etude_stage_keep(cpu, stage, &count, sizeof count);
}
