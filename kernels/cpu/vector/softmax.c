/* Softmax and cross-entropy, a row at a time. */
#include "cpu/planning.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/planners.h"

/* A float32 sum of this many terms joins the row's total in float64. */
enum { STRETCH = 128 * LANES };

/* log-sum-exp = shift + log(sum). Kept apart, since a huge shift would swallow the rest. */
typedef struct exponentials {
  float shift, sum;
} exponentials;

/* Keeps the terms, unless `terms` is NULL. A NaN in the row reaches the sum. */
ETUDE_INLINE exponentials sum_exponentials(float *terms, const float *x, int64_t count) {
  floats best = splat(-INFINITY);
  FOR_EACH_VECTOR(count, best = larger(padded(load_lanes(x + at, lanes), lanes, -INFINITY), best));
  const float shift = largest_lane(best);

  double total = 0;
  for (int64_t first = 0; first < count; first += STRETCH) {
    floats sum = splat(0);
    FOR_EACH_VECTOR(etude_least(STRETCH, count - first), {
      const floats term = exponential(load_lanes(x + first + at, lanes) - shift);
      if (terms) store_lanes(terms + first + at, term, lanes);
      sum += padded(term, lanes, 0);
    });
    total += sum_of_lanes(sum);
  }
  return (exponentials){shift, (float)total};
}

static int64_t classes_of(const etude_stage_call *call, int input) {
  return call->stage->task->in[input].layout.shape[1];
}

static bool stream_softmax(const etude_stage_call *call, etude_tile tile) {
  const int64_t classes = classes_of(call, 0);
  for (int64_t row = 0; row < tile.rows; row++) {
    const float *x = (const float *)call->arguments.in[0] + row * classes;
    float *y = (float *)call->arguments.out[0] + row * classes;
    if (call->stage->task->attributes.variant == 1) {
      const exponentials total = sum_exponentials(NULL, x, classes);
      const float rest = logf(total.sum);
      FOR_EACH_VECTOR(classes,
                      store_lanes(y + at, load_lanes(x + at, lanes) - total.shift - rest, lanes));
    } else {
      const float scale = 1 / sum_exponentials(y, x, classes).sum;
      FOR_EACH_VECTOR(classes, store_lanes(y + at, load_lanes(y + at, lanes) * scale, lanes));
    }
  }
  return true;
}

/* Each weight is 1 if `weights` is NULL. */
ETUDE_INLINE floats load_weights(const float *weights, int64_t at, int lanes) {
  return weights ? load_lanes(weights + at, lanes) : splat(1);
}

static bool stream_softmax_grad(const etude_stage_call *call, etude_tile tile) {
  const int64_t classes = classes_of(call, 0);
  const bool is_log = call->stage->task->attributes.variant == 1;
  for (int64_t row = 0; row < tile.rows; row++) {
    const float *dy = (const float *)call->arguments.in[0] + row * classes;
    const float *y = (const float *)call->arguments.in[1] + row * classes;
    float *dx = (float *)call->arguments.out[0] + row * classes;
    floats sums = splat(0);
    FOR_EACH_VECTOR(classes, {
      const floats weights = load_weights(is_log ? NULL : y, at, lanes);
      sums = multiply_add(load_lanes(dy + at, lanes), weights, sums);
    });
    const float sum = sum_of_lanes(sums);
    FOR_EACH_VECTOR(classes, {
      const floats upstream = load_lanes(dy + at, lanes);
      const floats output = load_lanes(y + at, lanes);
      const floats result =
          is_log ? upstream - exponential(output) * sum : output * (upstream - sum);
      store_lanes(dx + at, result, lanes);
    });
  }
  return true;
}

typedef struct row_loss {
  float loss, mass;
} row_loss;

static row_loss dense_loss(const float *logits, const float *target, const float *weight,
                           int64_t classes, exponentials total) {
  const float rest = logf(total.sum);
  floats loss = splat(0);
  floats mass = splat(0);
  FOR_EACH_VECTOR(classes, {
    const floats share = load_lanes(target + at, lanes);
    const floats weighted = load_weights(weight, at, lanes) * share;
    const floats surprise = total.shift - load_lanes(logits + at, lanes) + rest;
    loss += zero_unless(share != 0, weighted * surprise);
    mass += zero_unless(share != 0, weighted);
  });
  return (row_loss){sum_of_lanes(loss), sum_of_lanes(mass)};
}

static bool counts(int64_t label, int64_t classes, int64_t ignored) {
  return label != ignored && label >= 0 && label < classes;
}

static bool stream_cross_entropy(const etude_stage_call *call, etude_tile tile) {
  enum { LOGITS, TARGET, WEIGHT };
  const etude_arguments *arguments = &call->arguments;
  const int64_t classes = classes_of(call, LOGITS);
  const bool has_labels = call->stage->task->in[TARGET].layout.dtype == ETUDE_INT64;
  const int64_t ignored = arguments->scalars[0].integer;
  const float *weight = arguments->in[WEIGHT];
  etude_fault *fault = etude_lane_fault(call, tile);

  for (int64_t row = 0; row < tile.rows; row++) {
    const float *logits = (const float *)arguments->in[LOGITS] + row * classes;
    const exponentials total = sum_exponentials(NULL, logits, classes);
    const float rest = logf(total.sum);
    row_loss result = {0, 0};
    if (has_labels) {
      const int64_t label = ((const int64_t *)arguments->in[TARGET])[row];
      if (counts(label, classes, ignored)) {
        result.mass = weight ? weight[label] : 1;
        result.loss = result.mass * (total.shift - logits[label] + rest);
      } else if (label != ignored) {
        etude_note_fault(fault, ETUDE_FAULT_LABEL, label, classes);
      }
    } else {
      const float *target = (const float *)arguments->in[TARGET] + row * classes;
      result = dense_loss(logits, target, weight, classes, total);
    }
    ((float *)arguments->out[0])[row] = result.loss;
    ((float *)arguments->out[1])[row] = result.mass;
    ((float *)arguments->out[2])[row] = total.shift + rest;
  }
  return true;
}

static bool stream_cross_entropy_grad(const etude_stage_call *call, etude_tile tile) {
  enum { DLOSS, LOGITS, TARGET, WEIGHT, MASS, LOG_SUM_EXP };
  const etude_task *task = call->stage->task;
  const void *const *in = call->arguments.in;
  const int64_t classes = classes_of(call, LOGITS);
  const bool has_labels = task->in[TARGET].layout.dtype == ETUDE_INT64;
  const float *weight = in[WEIGHT];

  for (int64_t row = 0; row < tile.rows; row++) {
    const float dloss = ((const float *)in[DLOSS])[row * task->in[DLOSS].layout.strides[0]];
    const float mass = ((const float *)in[MASS])[row];
    const float log_sum_exp = ((const float *)in[LOG_SUM_EXP])[row];
    const float *logits = (const float *)in[LOGITS] + row * classes;
    const float *target = has_labels ? NULL : (const float *)in[TARGET] + row * classes;
    float *dx = (float *)call->arguments.out[0] + row * classes;
    const int64_t label = has_labels ? ((const int64_t *)in[TARGET])[row] : -1;
    const bool is_labelled = counts(label, classes, call->arguments.scalars[0].integer);
    const float labelled_logit = is_labelled ? logits[label] : 0; /* dx may overwrite it */
    FOR_EACH_VECTOR(classes, {
      floats excess = exponential(load_lanes(logits + at, lanes) - log_sum_exp) * mass;
      if (target) excess -= load_weights(weight, at, lanes) * load_lanes(target + at, lanes);
      store_lanes(dx + at, excess * dloss, lanes);
    });
    if (is_labelled)
      dx[label] =
          (expf(labelled_logit - log_sum_exp) * mass - (weight ? weight[label] : 1)) * dloss;
  }
  return true;
}

etude_status ETUDE_ISA_NAME(plan_softmax)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  const etude_kernel kernel = stage->task->kernel;
  const etude_operand *x = &stage->task->in[kernel == ETUDE_KERNEL_CROSS_ENTROPY_GRAD ? 1 : 0];
  if (!etude_holds_floats(x)) return ETUDE_OK;

  unsigned whole_inputs = 0; /* the weights of the classes */
  if (kernel == ETUDE_KERNEL_SOFTMAX) {
    stage->stream = stream_softmax;
  } else if (kernel == ETUDE_KERNEL_SOFTMAX_GRAD) {
    stage->stream = stream_softmax_grad;
  } else if (kernel == ETUDE_KERNEL_CROSS_ENTROPY) {
    stage->stream = stream_cross_entropy;
    whole_inputs = 1U << 2;
    etude_stage_collect_faults(stage);
  } else {
    stage->stream = stream_cross_entropy_grad;
    whole_inputs = 1U << 3;
  }
  const int64_t *shape = x->layout.shape;
  etude_stage_slice(stage, shape[0], ~whole_inputs, ETUDE_ALL);
  stage->nanoseconds = (double)shape[0] * (20 + 5.0 * (double)shape[1] / LANES);
  return ETUDE_OK;
}
