/* Attention for a panel of queries at a time, which passes over the keys in blocks with a running
 * softmax. Each query has a lane to itself, so no sum runs across a vector. */
#include "cpu/vector/attention/tile.h"

#include <float.h>

typedef struct forward_memory {
  float *keys, *values;    /* all of the head's rows */
  float *queries, *y;      /* panels */
  float *staging, *scores; /* a panel's rows, and a tile */
} forward_memory;

static int64_t forward_floats(const attention_plan *plan) {
  return (2 * plan->keys + 3 * (int64_t)PANEL) * plan->stride + TILE_FLOATS;
}

static forward_memory lay_out(const attention_plan *plan, float *scratch) {
  forward_memory memory;
  memory.keys = take_floats(&scratch, plan->keys * plan->stride);
  memory.values = take_floats(&scratch, plan->keys * plan->stride);
  memory.queries = take_floats(&scratch, PANEL * plan->stride);
  memory.y = take_floats(&scratch, PANEL * plan->stride);
  memory.staging = take_floats(&scratch, PANEL * plan->stride);
  memory.scores = scratch;
  return memory;
}

/** Of a vector of queries: the largest score so far, and the sum of e^(score - largest). */
typedef struct running_softmax {
  floats largest, sum;
} running_softmax;

/** Turns one vector's column of products into scores, and returns the largest. */
static floats score_column(float *column, const attention_head *head, int64_t query,
                           index_range keys) {
  const float scale = head->scale;
  const float slope = head->slope;
  const bool causal = head->plan->causal;
  const uint8_t *mask = head->mask;
  floats back = lane_numbers() + (float)steps_back(head->plan, query, keys.first);
  floats largest = splat(-FLT_MAX);
  for (int64_t key = 0; key < keys.count; key++, back -= 1) {
    floats score = score_of(load(column + key * PANEL), back, scale, slope, causal);
    if (mask && !mask[keys.first + key]) score = splat(-INFINITY);
    store(column + key * PANEL, score);
    largest = larger(score, largest);
  }
  return largest;
}

/** Turns the scores into weights, and returns their sum. */
static floats weigh_column(float *column, int64_t keys, floats largest) {
  floats sum = {0};
  for (int64_t key = 0; key < keys; key++) {
    const floats weight = weight_of(load(column + key * PANEL) - largest);
    store(column + key * PANEL, weight);
    sum += weight;
  }
  return sum;
}

static void scale_column(float *column, int64_t rows, floats factor) {
  for (int64_t row = 0; row < rows; row++)
    store(column + row * PANEL, load(column + row * PANEL) * factor);
}

static void drop_weights(float *weights, const attention_head *head, score_tile tile) {
  for (int64_t key = 0; key < tile.rows.count; key++) {
    float gains[PANEL];
    const int64_t lanes = whole_vectors(tile.lanes.count);
    draw_gains(gains, head, tile.lanes.first, tile.rows.first + key, head->plan->keys, lanes);
    for (int64_t lane = 0; lane < lanes; lane++) weights[key * PANEL + lane] *= gains[lane];
  }
}

static void attend_to_block(const attention_head *head, const forward_memory *memory,
                            score_tile tile, running_softmax *running) {
  const attention_plan *plan = head->plan;
  const int64_t skipped = tile.rows.first * plan->stride;
  multiply_into_tile(memory->scores, plan, tile, memory->keys + skipped, memory->queries);
  for (int64_t lane = 0; lane < tile.lanes.count; lane += LANES, running++) {
    float *column = memory->scores + lane;
    const floats best = score_column(column, head, tile.lanes.first + lane, tile.rows);
    const floats largest = larger(best, running->largest);
    const floats fading = weight_of(running->largest - largest);
    running->sum = running->sum * fading + weigh_column(column, tile.rows.count, largest);
    running->largest = largest;
    if (tile.rows.first > 0) scale_column(memory->y + lane, plan->width, fading);
  }
  if (drops(head)) drop_weights(memory->scores, head, tile);
  add_to_panel(memory->y, plan, tile, memory->values + skipped, memory->scores);
}

static void attend(const attention_head *head, const forward_memory *memory, index_range queries) {
  const attention_plan *plan = head->plan;
  ETUDE_ISA_NAME(read_panel)(memory->queries, plan, head->query, queries, memory->staging);
  memset(memory->y, 0, (size_t)plan->width * PANEL * sizeof(float));
  running_softmax running[PANEL_VECTORS];
  for (int i = 0; i < PANEL_VECTORS; i++) running[i] = (running_softmax){splat(-FLT_MAX), {0}};

  const int64_t keys = keys_seen(head, queries.first + queries.count - 1);
  const int64_t blocks = etude_divide_up(keys, BLOCK_ROWS);
  for (int64_t block = 0; block < blocks; block++)
    attend_to_block(head, memory, (score_tile){even_piece(keys, blocks, block), queries}, running);

  FOR_EACH_VECTOR(queries.count, {
    const running_softmax total = running[at / LANES];
    const ints sees = total.sum != 0;
    scale_column(memory->y + at, plan->width, zero_unless(sees, 1 / total.sum));
    store_lanes(head->log_sum_exp + queries.first + at,
                zero_unless(sees, total.largest + logarithm(total.sum)), lanes);
  });
  ETUDE_ISA_NAME(write_panel)(head->y, plan, memory->y, queries, memory->staging);
}

/* A head's pieces take its panels in turn, which evens out the work under a causal mask. */
static void attend_in_part(void *job, int64_t part, int worker) {
  const etude_stage_call *call = job;
  const attention_plan *plan = call->stage->state;
  const attention_head head = ETUDE_ISA_NAME(open_head)(call, part / plan->pieces);
  const forward_memory memory = lay_out(plan, (float *)worker_scratch(call, worker));
  ETUDE_ISA_NAME(read_rows)(memory.keys, plan, head.key, (index_range){0, head.keys});
  ETUDE_ISA_NAME(read_rows)(memory.values, plan, head.value, (index_range){0, head.keys});
  for (int64_t first = part % plan->pieces * PANEL; first < plan->queries;
       first += plan->pieces * PANEL)
    attend(&head, &memory, (index_range){first, etude_least(PANEL, plan->queries - first)});
}

static etude_status run(const etude_stage_call *call) {
  const attention_plan *plan = call->stage->state;
  run_parts(call, plan->heads * plan->pieces, attend_in_part, (void *)call);
  return ETUDE_OK;
}

void ETUDE_ISA_NAME(plan_attention_forward)(const etude_cpu *cpu, etude_stage *stage) {
  enum { PARTS_A_THREAD = 4 };
  attention_plan *plan = stage->state;
  const int64_t threads = useful_threads(cpu, stage);
  if (plan->heads % threads)
    plan->pieces = etude_least(etude_divide_up(PARTS_A_THREAD * threads, plan->heads),
                               etude_divide_up(plan->queries, PANEL));
  stage->scratch_bytes = float_bytes(forward_floats(plan));
  stage->run = run;
}
