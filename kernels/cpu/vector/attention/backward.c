/* Attention's gradient for a panel of keys at a time, which passes over the queries in blocks and
 * computes their weights again.
 *
 * One pass gives all three gradients, but the queries' sums over the panels, so it belongs to one
 * thread. Where that would leave threads idle, the keys are shared out in one pass and the queries
 * in another, which takes seven products for five and gives the same bits. */
#include "cpu/vector/attention/tile.h"

enum { ONE_PASS_PRODUCTS = 5, TWO_PASS_PRODUCTS = 7, TILES = 3, PANELS = 6 };

typedef struct backward_memory {
  float *queries, *dy, *dqueries;         /* all of the head's rows */
  float *key_rows, *staging;              /* a panel's rows */
  float *keys, *values, *dkeys, *dvalues; /* panels */
  float *weights, *dscores, *gains;       /* tiles */
  float *offsets;                         /* the product of dy and y, for each query */
} backward_memory;

static int64_t backward_floats(const attention_plan *plan) {
  const int64_t rows = 3 * plan->queries + (int64_t)PANELS * PANEL;
  return rows * plan->stride + (int64_t)TILES * TILE_FLOATS + plan->queries;
}

static backward_memory lay_out(const attention_plan *plan, float *scratch) {
  backward_memory memory;
  memory.queries = take_floats(&scratch, plan->queries * plan->stride);
  memory.dy = take_floats(&scratch, plan->queries * plan->stride);
  memory.dqueries = take_floats(&scratch, plan->queries * plan->stride);
  float **panels[PANELS] = {&memory.key_rows, &memory.staging, &memory.keys,
                            &memory.values,   &memory.dkeys,   &memory.dvalues};
  for (int i = 0; i < PANELS; i++) *panels[i] = take_floats(&scratch, PANEL * plan->stride);
  memory.weights = take_floats(&scratch, TILE_FLOATS);
  memory.dscores = take_floats(&scratch, TILE_FLOATS);
  memory.gains = take_floats(&scratch, TILE_FLOATS);
  memory.offsets = scratch;
  return memory;
}

typedef struct backward_pass {
  attention_head head;
  backward_memory memory;
  index_range queries;
  int64_t first_key, key_step; /* of the panels */
  bool for_queries, for_keys;  /* which gradients it writes; the values' go with the keys' */
} backward_pass;

static void read_queries(const backward_pass *pass) {
  const attention_head *head = &pass->head;
  const attention_plan *plan = head->plan;
  const backward_memory *memory = &pass->memory;
  const index_range rows = pass->queries;
  const int64_t skipped = rows.first * plan->stride;
  ETUDE_ISA_NAME(read_rows)(memory->queries + skipped, plan, head->query, rows);
  ETUDE_ISA_NAME(read_rows)(memory->dy + skipped, plan, head->dy, rows);
  ETUDE_ISA_NAME(read_rows)(memory->dqueries + skipped, plan, head->y, rows);
  for (int64_t query = rows.first; query < rows.first + rows.count; query++) {
    const float *dy = memory->dy + query * plan->stride;
    float *y_then_dquery = memory->dqueries + query * plan->stride;
    floats sum = {0};
    for (int64_t at = 0; at < plan->width; at += LANES) {
      sum = multiply_add(load(dy + at), load(y_then_dquery + at), sum);
      store(y_then_dquery + at, (floats){0});
    }
    memory->offsets[query] = sum_of_lanes(sum);
  }
}

static ints shown_keys(const attention_head *head, int64_t first) {
  const int count = (int)etude_least(LANES, head->keys - first);
  ints shown = first_lanes(count);
  for (int lane = 0; head->mask && lane < count; lane++)
    if (!head->mask[first + lane]) shown[lane] = 0;
  return shown;
}

/** Turns one vector's column of both tiles of products into weights and the scores' gradients. */
ETUDE_INLINE void differentiate_column(const backward_pass *pass, score_tile tile, int64_t lane,
                                       bool with_dropout) {
  const attention_head *head = &pass->head;
  const backward_memory memory = pass->memory;
  const float scale = head->scale;
  const float slope = head->slope;
  const bool causal = head->plan->causal;
  const float *log_sum_exp = head->log_sum_exp + tile.rows.first;
  const float *offsets = memory.offsets + tile.rows.first;
  const int64_t key = tile.lanes.first + lane;
  const ints shown = shown_keys(head, key);
  floats back = (float)steps_back(head->plan, tile.rows.first, key) - lane_numbers();
  for (int64_t row = 0; row < tile.rows.count; row++, back += 1) {
    const int64_t at = row * PANEL + lane;
    const floats score = score_of(load(memory.weights + at), back, scale, slope, causal);
    const floats probability = zero_unless(shown, weight_of(score - log_sum_exp[row]));
    const floats gain = with_dropout ? load(memory.gains + at) : splat(1);
    const floats dprobability = load(memory.dscores + at) * gain;
    store(memory.weights + at, probability * gain);
    store(memory.dscores + at, probability * ((dprobability - offsets[row]) * scale));
  }
}

static void differentiate_tile(const backward_pass *pass, score_tile tile) {
  const int64_t lanes = whole_vectors(tile.lanes.count);
  if (!drops(&pass->head)) {
    for (int64_t lane = 0; lane < lanes; lane += LANES)
      differentiate_column(pass, tile, lane, false);
    return;
  }
  for (int64_t row = 0; row < tile.rows.count; row++)
    draw_gains(pass->memory.gains + row * PANEL, &pass->head, tile.rows.first + row,
               tile.lanes.first, 1, lanes);
  for (int64_t lane = 0; lane < lanes; lane += LANES) differentiate_column(pass, tile, lane, true);
}

static void add_to_dqueries(const backward_pass *pass, score_tile tile) {
  const attention_plan *plan = pass->head.plan;
  const backward_memory *memory = &pass->memory;
  for (int64_t column = 0; column < plan->width; column += PANEL) {
    panel_product product = {
        .y = memory->dqueries + tile.rows.first * plan->stride + column,
        .a = memory->dscores,
        .b = memory->key_rows + column,
        .adds = true,
        .columns = (int)etude_least(PANEL, whole_vectors(plan->width - column)),
        .rows = {ONE_STEP, ONE_STEP, {tile.rows.count, PANEL, plan->stride}},
        .depth = {ONE_STEP, ONE_STEP, {tile.lanes.count, 1, plan->stride}},
    };
    ETUDE_ISA_NAME(multiply)(&product);
  }
}

static void pass_over_block(const backward_pass *pass, score_tile tile) {
  const attention_plan *plan = pass->head.plan;
  const backward_memory *memory = &pass->memory;
  const float *queries = memory->queries + tile.rows.first * plan->stride;
  const float *dy = memory->dy + tile.rows.first * plan->stride;
  multiply_into_tile(memory->weights, plan, tile, queries, memory->keys);
  multiply_into_tile(memory->dscores, plan, tile, dy, memory->values);
  differentiate_tile(pass, tile);
  if (pass->for_keys) {
    add_to_panel(memory->dvalues, plan, tile, dy, memory->weights);
    add_to_panel(memory->dkeys, plan, tile, queries, memory->dscores);
  }
  if (pass->for_queries) add_to_dqueries(pass, tile);
}

static void pass_over_queries(const backward_pass *pass, index_range keys) {
  const attention_head *head = &pass->head;
  const attention_plan *plan = head->plan;
  const backward_memory *memory = &pass->memory;
  const int64_t first_to_see = plan->causal ? -steps_back(plan, 0, keys.first) : 0;
  const int64_t first = etude_greatest(pass->queries.first, first_to_see);
  const int64_t count = pass->queries.first + pass->queries.count - first;
  if (count <= 0 || keys.count <= 0) return;

  ETUDE_ISA_NAME(read_panel)(memory->keys, plan, head->key, keys, memory->key_rows);
  ETUDE_ISA_NAME(read_panel)(memory->values, plan, head->value, keys, memory->staging);
  const int64_t blocks = etude_divide_up(count, BLOCK_ROWS);
  for (int64_t block = 0; block < blocks; block++) {
    score_tile tile = {even_piece(count, blocks, block), keys};
    tile.rows.first += first;
    pass_over_block(pass, tile);
  }
}

static void run_pass(const backward_pass *pass) {
  const attention_head *head = &pass->head;
  const attention_plan *plan = head->plan;
  const backward_memory *memory = &pass->memory;
  read_queries(pass);
  for (int64_t first = pass->first_key; first < plan->keys; first += pass->key_step) {
    memset(memory->dkeys, 0, (size_t)plan->width * PANEL * sizeof(float));
    memset(memory->dvalues, 0, (size_t)plan->width * PANEL * sizeof(float));
    pass_over_queries(pass, (index_range){first, etude_least(PANEL, head->keys - first)});
    if (!pass->for_keys) continue;
    const index_range keys = {first, etude_least(PANEL, plan->keys - first)};
    ETUDE_ISA_NAME(write_panel)(head->dkey, plan, memory->dkeys, keys, memory->staging);
    ETUDE_ISA_NAME(write_panel)(head->dvalue, plan, memory->dvalues, keys, memory->staging);
  }
  if (!pass->for_queries) return;
  const float *dqueries = memory->dqueries + pass->queries.first * plan->stride;
  ETUDE_ISA_NAME(write_rows)(head->dquery, plan, dqueries, pass->queries);
}

/* In two passes, long parts come first: the keys' pieces, then the queries' from the last. */
static void differentiate_part(void *job, int64_t part, int worker) {
  const etude_stage_call *call = job;
  const attention_plan *plan = call->stage->state;
  const int64_t piece = part / plan->heads;
  backward_pass pass = {
      .head = ETUDE_ISA_NAME(open_head)(call, part % plan->heads),
      .memory = lay_out(plan, (float *)worker_scratch(call, worker)),
      .queries = {0, plan->queries},
      .key_step = PANEL,
      .for_keys = piece < plan->pieces,
      .for_queries = plan->pieces == 1 || piece >= plan->pieces,
  };
  if (pass.for_keys) {
    pass.first_key = piece * PANEL;
    pass.key_step = plan->pieces * PANEL;
  } else {
    pass.queries = even_piece(plan->queries, plan->pieces, 2 * plan->pieces - 1 - piece);
  }
  run_pass(&pass);
}

static etude_status run(const etude_stage_call *call) {
  const attention_plan *plan = call->stage->state;
  const int64_t parts_a_head = plan->pieces == 1 ? 1 : 2 * plan->pieces;
  run_parts(call, plan->heads * parts_a_head, differentiate_part, (void *)call);
  return ETUDE_OK;
}

void ETUDE_ISA_NAME(plan_attention_backward)(const etude_cpu *cpu, etude_stage *stage) {
  enum { FORWARD_PRODUCTS = 2, PIECES_A_THREAD = 2 };
  attention_plan *plan = stage->state;
  stage->nanoseconds *= (double)ONE_PASS_PRODUCTS / FORWARD_PRODUCTS;
  const int64_t threads = useful_threads(cpu, stage);
  const int64_t rounds = etude_divide_up(plan->heads, threads);
  if (TWO_PASS_PRODUCTS * plan->heads < ONE_PASS_PRODUCTS * rounds * threads)
    plan->pieces = etude_least(etude_divide_up(PIECES_A_THREAD * threads, plan->heads),
                               etude_divide_up(plan->keys, PANEL));
  stage->scratch_bytes = float_bytes(backward_floats(plan));
  stage->run = run;
}
