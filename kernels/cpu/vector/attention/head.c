/* Finds a head's operands, and moves their rows to and from scratch memory. */
#include "cpu/vector/attention/head.h"

#include "base/random.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/products/pack.h"

enum { SCALE, DROPOUT, RANDOM_KEY, FIRST_ELEMENT };

static head_rows rows_of(const etude_operand *operand, const void *address, int64_t head) {
  const etude_layout *layout = &operand->layout;
  const int64_t bytes = (int64_t)etude_dtype_bytes(layout->dtype);
  return (head_rows){(char *)address + matrix_offset(layout, head) * bytes, layout->strides[2]};
}

static attention_dropout dropout_of(const etude_scalar *scalars, int64_t weights_before) {
  const double p = scalars[DROPOUT].real;
  return (attention_dropout){
      .key = scalars[RANDOM_KEY].bits,
      .first = scalars[FIRST_ELEMENT].bits + (uint64_t)weights_before,
      .threshold = etude_uniform_threshold(p),
      .gain = p < 1 ? (float)(1 / (1 - p)) : 0,
  };
}

static void find_results(attention_head *head, const etude_stage_call *call, int64_t index) {
  const etude_task *task = call->stage->task;
  const etude_arguments *arguments = &call->arguments;
  const int64_t first_query = index * head->plan->queries;
  if (task->kernel == ETUDE_KERNEL_ATTENTION) {
    head->y = rows_of(&task->out[0], arguments->out[0], index);
    head->log_sum_exp = (float *)arguments->out[1] + first_query;
    return;
  }
  head->y = rows_of(&task->in[Y], arguments->in[Y], index);
  head->log_sum_exp = (float *)arguments->in[LOG_SUM_EXP] + first_query;
  head->dy = rows_of(&task->in[DY], arguments->in[DY], index);
  head->dquery = rows_of(&task->out[QUERY], arguments->out[QUERY], index);
  head->dkey = rows_of(&task->out[KEY], arguments->out[KEY], index);
  head->dvalue = rows_of(&task->out[VALUE], arguments->out[VALUE], index);
}

attention_head ETUDE_ISA_NAME(open_head)(const etude_stage_call *call, int64_t index) {
  const attention_plan *plan = call->stage->state;
  const etude_task *task = call->stage->task;
  const void *const *in = call->arguments.in;
  const int64_t heads_a_sample = task->in[QUERY].layout.shape[1];
  attention_head head = {
      .plan = plan,
      .query = rows_of(&task->in[QUERY], in[QUERY], index),
      .key = rows_of(&task->in[KEY], in[KEY], index),
      .value = rows_of(&task->in[VALUE], in[VALUE], index),
      .keys = plan->keys,
      .scale = (float)call->arguments.scalars[SCALE].real,
      .dropout = dropout_of(call->arguments.scalars, index * plan->queries * plan->keys),
  };
  find_results(&head, call, index);
  if (has_input(task, SLOPES)) head.slope = ((const float *)in[SLOPES])[index % heads_a_sample];
  if (!has_input(task, MASK)) return head;

  /* Padding at the end is left out, and a mask that hides nothing else is no longer needed. */
  const uint8_t *mask = (const uint8_t *)in[MASK] + index / heads_a_sample * plan->keys;
  while (head.keys > 0 && !mask[head.keys - 1]) head.keys--;
  if (memchr(mask, 0, (size_t)head.keys)) head.mask = mask;
  return head;
}

/* A head's rows lie too far apart for the processor to foresee. */
static void prefetch_ahead(const attention_plan *plan, head_rows rows, int64_t row, int64_t end) {
  enum { ROWS_AHEAD = 8 };
  if (row + ROWS_AHEAD >= end) return;
  const int64_t bytes = plan->widen ? sizeof(uint16_t) : sizeof(float);
  const char *first = rows.first + (row + ROWS_AHEAD) * rows.stride * bytes;
  for (int64_t at = 0; at < plan->width * bytes; at += ETUDE_CACHE_LINE)
    __builtin_prefetch(first + at);
}

void ETUDE_ISA_NAME(read_rows)(float *to, const attention_plan *plan, head_rows from,
                               index_range rows) {
  const int64_t width = plan->width;
  for (int64_t row = rows.first; row < rows.first + rows.count; row++, to += plan->stride) {
    prefetch_ahead(plan, from, row, rows.first + rows.count);
    if (plan->widen) {
      store(to + whole_vectors(width) - LANES, (floats){0});
      plan->widen(to, (const uint16_t *)from.first + row * from.stride, width);
    } else {
      const float *source = (const float *)from.first + row * from.stride;
      FOR_EACH_VECTOR(width, store(to + at, load_lanes(source + at, lanes)));
    }
  }
}

void ETUDE_ISA_NAME(write_rows)(head_rows to, const attention_plan *plan, const float *from,
                                index_range rows) {
  const int64_t width = plan->width;
  for (int64_t row = rows.first; row < rows.first + rows.count; row++, from += plan->stride) {
    if (plan->narrow) {
      plan->narrow((uint16_t *)to.first + row * to.stride, from, width);
    } else {
      float *target = (float *)to.first + row * to.stride;
      FOR_EACH_VECTOR(width, store_lanes(target + at, load(from + at), lanes));
    }
  }
}

void ETUDE_ISA_NAME(read_panel)(float *to, const attention_plan *plan, head_rows from,
                                index_range rows, float *staging) {
  ETUDE_ISA_NAME(read_rows)(staging, plan, from, rows);
  const int64_t columns = whole_vectors(rows.count);
  memset(staging + rows.count * plan->stride, 0,
         (size_t)((columns - rows.count) * plan->stride) * sizeof(float));
  const strided_matrix transposed = {staging, plan->width, columns, 1, plan->stride};
  ETUDE_ISA_NAME(copy_matrix)(to, PANEL, &transposed);
}

void ETUDE_ISA_NAME(write_panel)(head_rows to, const attention_plan *plan, const float *from,
                                 index_range rows, float *staging) {
  const strided_matrix transposed = {from, rows.count, plan->width, 1, PANEL};
  ETUDE_ISA_NAME(copy_matrix)(staging, plan->stride, &transposed);
  ETUDE_ISA_NAME(write_rows)(to, plan, staging, rows);
}
