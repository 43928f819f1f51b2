/* What the attention kernels share: the plan, and the operands of one head of one sample.
 *
 * Work is divided only where no sum is cut, so the number of threads changes no bit. */
#ifndef ETUDE_CPU_ATTENTION_HEAD_H
#define ETUDE_CPU_ATTENTION_HEAD_H

#include "cpu/vector/convert.h"
#include "cpu/vector/products/multiply.h"

enum { QUERY, KEY, VALUE, MASK, SLOPES, Y, LOG_SUM_EXP, DY };

typedef struct attention_plan {
  int64_t heads; /* of all samples */
  int64_t queries, keys, width;
  int64_t stride; /* of rows that are copied to scratch memory */
  int64_t pieces; /* into which the work of a head is cut */
  bool causal;
  etude_converter *widen, *narrow; /* NULL for float32 */
} attention_plan;

/** A head's matrix within an operand. */
typedef struct head_rows {
  char *first;
  int64_t stride; /* in elements */
} head_rows;

typedef struct attention_dropout {
  uint64_t key, first; /* of this head's weights */
  float threshold;     /* 0 where nothing is dropped */
  float gain;
} attention_dropout;

typedef struct attention_head {
  const attention_plan *plan;
  head_rows query, key, value, y;
  head_rows dy, dquery, dkey, dvalue; /* of the gradient alone */
  float *log_sum_exp;
  const uint8_t *mask; /* NULL for none */
  int64_t keys;        /* up to the last that the mask shows */
  float scale, slope;
  attention_dropout dropout;
} attention_head;

attention_head ETUDE_ISA_NAME(open_head)(const etude_stage_call *call, int64_t index);

/** Copies rows to scratch memory, as floats. The rest of each last vector becomes 0. */
void ETUDE_ISA_NAME(read_rows)(float *to, const attention_plan *plan, head_rows from,
                               index_range rows);
void ETUDE_ISA_NAME(write_rows)(head_rows to, const attention_plan *plan, const float *from,
                                index_range rows);

/** Likewise, between up to PANEL rows and the columns of a panel, which is [width, PANEL].
 *  `staging` has room for the rows, and reading leaves them there. */
void ETUDE_ISA_NAME(read_panel)(float *to, const attention_plan *plan, head_rows from,
                                index_range rows, float *staging);
void ETUDE_ISA_NAME(write_panel)(head_rows to, const attention_plan *plan, const float *from,
                                 index_range rows, float *staging);

/* Each of these completes a stage whose state is a plan. */
void ETUDE_ISA_NAME(plan_attention_forward)(const etude_cpu *cpu, etude_stage *stage);
void ETUDE_ISA_NAME(plan_attention_decoding)(etude_stage *stage);
void ETUDE_ISA_NAME(plan_attention_backward)(const etude_cpu *cpu, etude_stage *stage);

/** How many steps before the query the key lies. */
static inline int64_t steps_back(const attention_plan *plan, int64_t query, int64_t key) {
  return query + plan->keys - plan->queries - key;
}

/** The keys that a query may see are among this many first ones. */
static inline int64_t keys_seen(const attention_head *head, int64_t query) {
  if (!head->plan->causal) return head->keys;
  return etude_greatest(0, etude_least(head->keys, steps_back(head->plan, query, 0) + 1));
}

/** Carves the next buffer out of scratch memory. */
static inline float *take_floats(float **cursor, int64_t count) {
  float *taken = *cursor;
  *cursor += count;
  return taken;
}

#endif
