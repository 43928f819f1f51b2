/* The updates of weights, each in one pass, and the check that gates them. */
#include "base/rectifier.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum { GRAIN = 256 };
enum { WEIGHTS, STEPS, STATE };
enum { LR, DECAY, SHRINK, OWN_SCALARS };

/* What a launch works out once, for all of its ranges. */
typedef struct update {
  etude_range *range;
  bool is_first_step;
  float step_size;
  float root_scale, root_offset; /* Adam divides by sqrt(v) * root_scale + root_offset */
} update;

/* What all rules do to a range, before and after they find its direction. */
typedef struct descent {
  const float *gradients;
  float *weights;
  floats decay, shrink, rate;
} descent;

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

ETUDE_INLINE descent descent_from(const etude_stage_call *call, int64_t first) {
  return (descent){.gradients = (const float *)call->arguments.in[0] + first,
                   .weights = (float *)call->arguments.out[WEIGHTS] + first,
                   .decay = splat(scalar(call, DECAY)),
                   .shrink = splat(scalar(call, SHRINK)),
                   .rate = splat(-((const update *)call->shared)->step_size)};
}

ETUDE_INLINE floats gradient_at(const descent *range, int64_t at, int lanes) {
  return multiply_add(range->decay, load_lanes(range->weights + at, lanes),
                      load_lanes(range->gradients + at, lanes));
}

ETUDE_INLINE void descend(const descent *range, int64_t at, int lanes, floats direction) {
  const floats shrunk = range->shrink * load_lanes(range->weights + at, lanes);
  store_lanes(range->weights + at, multiply_add(range->rate, direction, shrunk), lanes);
}

/* NULL if it is absent. */
static float *state_from(const etude_stage_call *call, int index, int64_t first) {
  float *state = call->arguments.out[STATE + index];
  return state ? state + first : NULL;
}

/* Sets the state to kept * state + added, and returns that. */
ETUDE_INLINE floats accumulate(float *state, int lanes, floats kept, floats added) {
  const floats value = multiply_add(kept, load_lanes(state, lanes), added);
  store_lanes(state, value, lanes);
  return value;
}

static void sgd_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const descent range = descent_from(call, first);
  float *velocities = state_from(call, 0, first);
  const bool is_first_step = ((const update *)call->shared)->is_first_step;
  const bool is_nesterov = call->stage->task->attributes.variant == 1;
  const floats momentum = splat(scalar(call, OWN_SCALARS));
  const floats undamped = splat(one_less(call, OWN_SCALARS + 1));

  FOR_EACH_VECTOR(count, {
    const floats g = gradient_at(&range, at, lanes);
    floats b = g;
    if (velocities && is_first_step) store_lanes(velocities + at, g, lanes);
    if (velocities && !is_first_step)
      b = accumulate(velocities + at, lanes, momentum, undamped * g);
    descend(&range, at, lanes, velocities && is_nesterov ? multiply_add(momentum, b, g) : b);
  });
}

static void adam_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const update *step = call->shared;
  const descent range = descent_from(call, first);
  float *means = state_from(call, 0, first);
  float *squares = state_from(call, 1, first);
  float *tops = state_from(call, 2, first);
  const floats beta1 = splat(scalar(call, OWN_SCALARS));
  const floats beta2 = splat(scalar(call, OWN_SCALARS + 1));
  const floats fresh1 = splat(one_less(call, OWN_SCALARS));
  const floats fresh2 = splat(one_less(call, OWN_SCALARS + 1));
  const floats root_scale = splat(step->root_scale);
  const floats root_offset = splat(step->root_offset);
  const bool divides = step->root_scale != 0;

  FOR_EACH_VECTOR(count, {
    const floats g = gradient_at(&range, at, lanes);
    const floats m = accumulate(means + at, lanes, beta1, fresh1 * g);
    floats v = accumulate(squares + at, lanes, beta2, fresh2 * g * g);
    if (tops) {
      v = larger(load_lanes(tops + at, lanes), v);
      store_lanes(tops + at, v, lanes);
    }
    descend(&range, at, lanes,
            divides ? m / multiply_add(square_root(v), root_scale, root_offset) : m);
  });
}

static void rmsprop_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const descent range = descent_from(call, first);
  float *squares = state_from(call, 0, first);
  float *velocities = state_from(call, 1, first);
  float *means = state_from(call, 2, first);
  const floats alpha = splat(scalar(call, OWN_SCALARS));
  const floats fresh = splat(one_less(call, OWN_SCALARS));
  const floats momentum = splat(scalar(call, OWN_SCALARS + 1));
  const floats eps = splat(scalar(call, OWN_SCALARS + 2));

  FOR_EACH_VECTOR(count, {
    const floats g = gradient_at(&range, at, lanes);
    floats v = accumulate(squares + at, lanes, alpha, fresh * g * g);
    if (means) {
      const floats m = accumulate(means + at, lanes, alpha, fresh * g);
      v = larger(multiply_add(-m, m, v), splat(0));
    }
    const floats u = g / (square_root(v) + eps);
    descend(&range, at, lanes, velocities ? accumulate(velocities + at, lanes, momentum, u) : u);
  });
}

static update adam_update(const etude_stage_call *call, double step) {
  const etude_scalar *scalars = call->arguments.scalars;
  const double beta2 = scalars[OWN_SCALARS + 1].real;
  const double rate = scalars[LR].real / (1 - pow(scalars[OWN_SCALARS].real, step));
  const double root_correction = sqrt(1 - pow(beta2, step));
  update adam = {.range = adam_range,
                 .step_size = (float)rate,
                 .root_scale = (float)(1 / root_correction),
                 .root_offset = scalar(call, OWN_SCALARS + 2)};
  if (call->stage->task->attributes.variant != 1) return adam;

  const double rectifier = etude_adam_rectifier(beta2, step);
  adam.root_scale = rectifier == 0 ? 0 : 1;
  if (rectifier != 0) adam.step_size = (float)(rate * rectifier * root_correction);
  return adam;
}

static etude_status run_update(const etude_stage_call *call) {
  if (call->cpu->fault.kind) return ETUDE_OK;
  uint64_t *steps = call->arguments.out[STEPS];
  *steps += 1;
  const etude_kernel kernel = call->stage->task->kernel;
  update *step = call->shared;
  if (kernel == ETUDE_KERNEL_ADAM)
    *step = adam_update(call, (double)*steps);
  else
    *step = (update){.range = kernel == ETUDE_KERNEL_SGD ? sgd_range : rmsprop_range,
                     .is_first_step = *steps == 1,
                     .step_size = scalar(call, LR)};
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
  stage->nanoseconds = (double)count * (task->kernel == ETUDE_KERNEL_SGD ? 0.2 : 0.4);
  stage->shared_bytes = etude_padded_bytes(1, sizeof(update));
  stage->run = run_update;
  return etude_stage_keep(cpu, stage, &count, sizeof count);
}
