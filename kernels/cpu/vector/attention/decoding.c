/* Attention for so few queries that they would not fill a vector. Each passes over the keys and
 * then the values, which are read where they lie. */
#include "cpu/vector/attention/tile.h"

#include <float.h>

enum {
  /** The keys whose products, or the vectors whose sums, are in flight together. */
  GROUP = 4,
  /** So many rows at a time stay in the first cache. */
  FEW_ROWS = 32,
};

typedef struct decoding_memory {
  float *query, *y; /* a row each */
  float *widened;   /* FEW_ROWS rows */
  float *weights;   /* one for each key */
} decoding_memory;

static int64_t decoding_floats(const attention_plan *plan) {
  return (2 + FEW_ROWS) * plan->stride + whole_vectors(plan->keys);
}

static decoding_memory lay_out(const attention_plan *plan, float *scratch) {
  decoding_memory memory;
  memory.query = take_floats(&scratch, plan->stride);
  memory.y = take_floats(&scratch, plan->stride);
  memory.widened = take_floats(&scratch, FEW_ROWS * plan->stride);
  memory.weights = scratch;
  return memory;
}

typedef struct float_rows {
  const float *first;
  int64_t count, stride;
} float_rows;

static float_rows as_floats(const attention_plan *plan, head_rows from, index_range rows,
                            float *widened) {
  if (!plan->widen)
    return (float_rows){(float *)from.first + rows.first * from.stride, rows.count, from.stride};
  ETUDE_ISA_NAME(read_rows)(widened, plan, from, rows);
  return (float_rows){widened, rows.count, plan->stride};
}

ETUDE_INLINE void multiply_some_keys(float *products, const float *query, const float *keys,
                                     int64_t stride, int64_t width, int count) {
  floats sums[GROUP] = {0};
  FOR_EACH_VECTOR(width, {
    for (int i = 0; i < count; i++)
      sums[i] = multiply_add(load(query + at), load_lanes(keys + i * stride + at, lanes), sums[i]);
  });
  for (int i = 0; i < count; i++) products[i] = sum_of_lanes(sums[i]);
}

static void multiply_keys(float *products, const float *query, float_rows keys, int64_t width) {
  const int64_t stride = keys.stride;
  int64_t key = 0;
  for (; key + GROUP <= keys.count; key += GROUP)
    multiply_some_keys(products + key, query, keys.first + key * stride, stride, width, GROUP);
  for (; key < keys.count; key++)
    multiply_some_keys(products + key, query, keys.first + key * stride, stride, width, 1);
}

ETUDE_INLINE void add_some_values(float *y, const float *weights, float_rows values, int64_t column,
                                  int vectors, int lanes) {
  floats sums[GROUP] = {0};
  for (int64_t key = 0; key < values.count; key++) {
    const float *value = values.first + key * values.stride + column;
    for (int64_t i = 0; i < vectors; i++)
      sums[i] = multiply_add(splat(weights[key]), load_lanes(value + i * LANES, lanes), sums[i]);
  }
  for (int64_t i = 0; i < vectors; i++)
    store(y + column + i * LANES, load(y + column + i * LANES) + sums[i]);
}

static void add_values(float *y, const float *weights, float_rows values, int64_t width) {
  const int64_t group_columns = (int64_t)GROUP * LANES;
  int64_t column = 0;
  for (; column + group_columns <= width; column += group_columns)
    add_some_values(y, weights, values, column, GROUP, LANES);
  FOR_EACH_VECTOR(width - column, add_some_values(y, weights, values, column + at, 1, lanes));
}

/** Turns a query's products into probabilities, and returns their log-sum-exp. */
static float take_softmax(float *weights, const attention_head *head, int64_t query, int64_t keys) {
  for (int64_t key = 0; key < keys; key += LANES) {
    const floats back = (float)steps_back(head->plan, query, key) - lane_numbers();
    const int lanes = (int)etude_least(LANES, keys - key);
    const floats products = load_lanes(weights + key, lanes);
    const floats scores = score_of(products, back, head->scale, head->slope, false);
    store(weights + key, padded(scores, lanes, -INFINITY));
  }
  for (int64_t key = 0; head->mask && key < keys; key++)
    if (!head->mask[key]) weights[key] = -INFINITY;

  floats best = splat(-FLT_MAX);
  for (int64_t key = 0; key < keys; key += LANES) best = larger(load(weights + key), best);
  const float largest = largest_lane(best);
  floats sums = {0};
  for (int64_t key = 0; key < keys; key += LANES) {
    store(weights + key, weight_of(load(weights + key) - largest));
    sums += load(weights + key);
  }
  const float sum = sum_of_lanes(sums);
  if (sum == 0) return 0;
  for (int64_t key = 0; key < keys; key += LANES) store(weights + key, load(weights + key) / sum);
  return largest + logf(sum);
}

static void attend(const attention_head *head, const decoding_memory *memory, int64_t query) {
  const attention_plan *plan = head->plan;
  const int64_t keys = keys_seen(head, query);
  ETUDE_ISA_NAME(read_rows)(memory->query, plan, head->query, (index_range){query, 1});
  for (int64_t first = 0; first < keys; first += FEW_ROWS) {
    const index_range rows = {first, etude_least(FEW_ROWS, keys - first)};
    const float_rows block = as_floats(plan, head->key, rows, memory->widened);
    multiply_keys(memory->weights + first, memory->query, block, plan->width);
  }
  head->log_sum_exp[query] = take_softmax(memory->weights, head, query, keys);

  memset(memory->y, 0, (size_t)plan->stride * sizeof(float));
  for (int64_t first = 0; first < keys; first += FEW_ROWS) {
    const index_range rows = {first, etude_least(FEW_ROWS, keys - first)};
    float *weights = memory->weights + first;
    if (drops(head)) {
      float gains[FEW_ROWS];
      draw_gains(gains, head, query, first, 1, rows.count);
      for (int64_t key = 0; key < rows.count; key++) weights[key] *= gains[key];
    }
    const float_rows block = as_floats(plan, head->value, rows, memory->widened);
    add_values(memory->y, weights, block, plan->width);
  }
  ETUDE_ISA_NAME(write_rows)(head->y, plan, memory->y, (index_range){query, 1});
}

static void attend_in_head(void *job, int64_t index, int worker) {
  const etude_stage_call *call = job;
  const attention_head head = ETUDE_ISA_NAME(open_head)(call, index);
  const decoding_memory memory = lay_out(head.plan, (float *)worker_scratch(call, worker));
  for (int64_t query = 0; query < head.plan->queries; query++) attend(&head, &memory, query);
}

static etude_status run(const etude_stage_call *call) {
  const attention_plan *plan = call->stage->state;
  run_parts(call, plan->heads, attend_in_head, (void *)call);
  return ETUDE_OK;
}

void ETUDE_ISA_NAME(plan_attention_decoding)(etude_stage *stage) {
  /* Each multiplication waits for its own operand from memory. */
  enum { SLOWDOWN = 8 };
  stage->nanoseconds *= SLOWDOWN;
  stage->scratch_bytes = float_bytes(decoding_floats(stage->state));
  stage->run = run;
}
