/* A tile is a small part of a head's scores, with PANEL floats in each row. Its lanes run along
 * the queries or along the keys, and its rows along the other. */
#ifndef ETUDE_CPU_ATTENTION_TILE_H
#define ETUDE_CPU_ATTENTION_TILE_H

#include "base/random.h"
#include "cpu/vector/attention/head.h"
#include "cpu/vector/elementary.h"

/** The rows of a tile whose products stay in the first cache. */
enum { BLOCK_ROWS = 16 * TILE_ROWS, TILE_FLOATS = BLOCK_ROWS * PANEL };

typedef struct score_tile {
  index_range rows, lanes;
} score_tile;

/** tile = rows * panel, where `rows` are in scratch memory. */
static inline void multiply_into_tile(float *to, const attention_plan *plan, score_tile tile,
                                      const float *rows, const float *panel) {
  panel_product product = {
      .y = to,
      .a = rows,
      .b = panel,
      .columns = (int)whole_vectors(tile.lanes.count),
      .rows = {ONE_STEP, ONE_STEP, {tile.rows.count, plan->stride, PANEL}},
      .depth = {ONE_STEP, ONE_STEP, {plan->width, 1, PANEL}},
  };
  ETUDE_ISA_NAME(multiply)(&product);
}

/** panel += the transpose of `rows` * tile. */
static inline void add_to_panel(float *panel, const attention_plan *plan, score_tile tile,
                                const float *rows, const float *weights) {
  panel_product product = {
      .y = panel,
      .a = rows,
      .b = weights,
      .adds = true,
      .columns = (int)whole_vectors(tile.lanes.count),
      .rows = {ONE_STEP, ONE_STEP, {plan->width, 1, PANEL}},
      .depth = {ONE_STEP, ONE_STEP, {tile.rows.count, plan->stride, PANEL}},
  };
  ETUDE_ISA_NAME(multiply)(&product);
}

ETUDE_INLINE floats lane_numbers(void) {
  static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers);
}

/** The scores of products whose keys lie `back` steps before their queries. */
ETUDE_INLINE floats score_of(floats product, floats back, float scale, float slope, bool causal) {
  const floats score = multiply_add(magnitude(back), splat(-slope), product * scale);
  return causal ? choose(back < 0, splat(-INFINITY), score) : score;
}

/** e^x for x up to 0. Weights too small to change a sum become 0, since their products would be
 *  subnormal, which is slow on some processors. */
ETUDE_INLINE floats weight_of(floats x) {
  const floats least = splat(-44);
  const floats within = larger(least, smaller(splat(0), x));
  const floats biased = multiply_add(within, splat((float)M_LOG2E), splat(ROUNDER));
  const floats rest = multiply_add(biased - ROUNDER, splat(-(float)M_LN2), within);
  /* The low bits of `biased` hold the exponent, and the shift drops the others. */
  const floats power = zero_unless(~(x < least), power_of_two((ints)biased));
  return exponential_near_zero(rest) * power;
}

/** What dropout multiplies `count` weights by, which start at this query and key and lie `step`
 *  apart in the head's [queries, keys]. */
ETUDE_INLINE void draw_gains(float *restrict to, const attention_head *head, int64_t query,
                             int64_t key, int64_t step, int64_t count) {
  const attention_dropout dropout = head->dropout;
  uint64_t number = dropout.first + (uint64_t)(query * head->plan->keys + key);
  for (int64_t i = 0; i < count; i++, number += (uint64_t)step) {
    const bool kept = etude_bits_to_uniform(etude_hash(dropout.key, number)) >= dropout.threshold;
    to[i] = kept ? dropout.gain : 0;
  }
}

ETUDE_INLINE bool drops(const attention_head *head) {
  return head->dropout.threshold > 0;
}

#endif
