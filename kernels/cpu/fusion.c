#include "cpu/fusion.h"

#include "cpu/planning.h"
#include "cpu/split.h"

enum {
  /* What one stage should touch of a tile. */
  TILE_BYTES = 48 << 10,
  /* What stays in a core's own cache beside the tiles. */
  RESIDENT_BYTES = 256 << 10,
  /* A core's share of the last cache, past which a tile is no nearer than the whole tensor. */
  LARGEST_TILE_BYTES = 8 << 20,
};

size_t etude_span_bytes(const etude_layout *layout, int axis) {
  int64_t span = 1;
  for (; axis < layout->rank; axis++) {
    if (layout->shape[axis] == 0) return 0;
    span += (layout->shape[axis] - 1) * layout->strides[axis];
  }
  return (size_t)span * etude_dtype_bytes(layout->dtype);
}

/* The bytes of the distinct elements, over the axes from `axis` on. */
static int64_t touched_bytes(const etude_layout *layout, int axis) {
  int64_t bytes = (int64_t)etude_dtype_bytes(layout->dtype);
  for (; axis < layout->rank; axis++)
    if (layout->strides[axis] != 0) bytes *= layout->shape[axis];
  return bytes;
}

typedef struct traffic {
  int64_t row_bytes;      /* of the stage that touches the most */
  int64_t resident_bytes; /* weights and partial results, which every tile goes over again */
} traffic;

static void add_traffic(traffic *total, const etude_stage *stage, int64_t scale) {
  const etude_task *task = stage->task;
  int64_t row_bytes = 0;
  for (int i = 0; i < task->inputs; i++) {
    const etude_layout *layout = &task->in[i].layout;
    if (task->in[i].buffer < 0) continue;
    if (stage->sliced_in[i] && layout->strides[0] != 0)
      row_bytes += touched_bytes(layout, 1);
    else if (task->kernel != ETUDE_KERNEL_GATHER) /* which reads only the rows that it picks */
      total->resident_bytes += touched_bytes(layout, 0);
  }
  for (int i = 0; i < task->outputs; i++)
    if (stage->sliced_out[i]) row_bytes += touched_bytes(&task->out[i].layout, 1);
  total->row_bytes = etude_greatest(total->row_bytes, row_bytes * scale);
  total->resident_bytes += (int64_t)stage->partial_bytes;
}

int64_t etude_group_rows(const etude_stage *stages, int count) {
  int64_t rows = stages->rows;
  for (int i = 1; i < count; i++) rows = etude_least(rows, stages[i].rows);
  return rows;
}

etude_tiling etude_choose_tiling(const etude_cpu *cpu, const etude_stage *stages, int count) {
  etude_tiling tiling = {.multiple = 1};
  traffic total = {.row_bytes = 1};
  const int64_t rows = etude_group_rows(stages, count);
  int64_t least_rows = 1;
  for (const etude_stage *stage = stages; stage < stages + count; stage++) {
    const int64_t scale = stage->rows / rows;
    tiling.nanoseconds += stage->nanoseconds;
    tiling.multiple = etude_greatest(tiling.multiple, etude_divide_up(stage->tile_rows, scale));
    least_rows = etude_greatest(least_rows, etude_divide_up(stage->least_tile_rows, scale));
    add_traffic(&total, stage, scale);
  }
  const bool is_shared = tiling.nanoseconds >= ETUDE_SHARED_NANOSECONDS;
  const int threads = is_shared ? etude_threads_count(cpu->threads) : 1;

  /* Weights that leave the cache between tiles need tiles large enough to repay fetching them. */
  const bool refetches = total.resident_bytes > RESIDENT_BYTES;
  const int64_t wanted_bytes = refetches ? 2 * total.resident_bytes : TILE_BYTES;
  const int64_t multiples = etude_greatest(wanted_bytes / total.row_bytes / tiling.multiple, 1);
  const int64_t thread_rows = etude_divide_up(rows, threads);
  tiling.rows = etude_least(multiples * tiling.multiple, thread_rows);

  const int64_t tile_bytes = tiling.rows * total.row_bytes;
  tiling.pays = etude_shares_evenly(rows, threads) && tile_bytes <= LARGEST_TILE_BYTES &&
                (!refetches || tile_bytes >= total.resident_bytes) &&
                tiling.rows >= etude_least(least_rows, thread_rows);
  return tiling;
}

/* Whether each row lies apart from the others, within its own stride. */
static bool has_own_rows(const etude_operand *operand) {
  return etude_span_bytes(&operand->layout, 1) <= etude_row_bytes(operand);
}

/* Whether all that `reader` takes from this output is there as soon as the same tile is written. */
static bool reads_by_tile(const etude_stage *reader, const etude_stage *writer, int output) {
  const etude_operand *written = &writer->task->out[output];
  for (int i = 0; i < reader->task->inputs; i++) {
    const etude_operand *read = &reader->task->in[i];
    if (read->buffer != written->buffer) continue;
    if (!writer->sliced_out[output] || !reader->sliced_in[i]) return false;
    if (etude_row_bytes(read) * (size_t)reader->rows !=
        etude_row_bytes(written) * (size_t)writer->rows)
      return false;
    if (!has_own_rows(read) || !has_own_rows(written)) return false;
  }
  return true;
}

static bool is_among(const etude_operand *operands, int count, int buffer) {
  for (int i = 0; i < count; i++)
    if (operands[i].buffer == buffer) return true;
  return false;
}

static bool can_follow(const etude_stage *later, const etude_stage *earlier) {
  const etude_task *before = earlier->task;
  for (int i = 0; i < before->outputs; i++)
    if (before->out[i].buffer >= 0 && !reads_by_tile(later, earlier, i)) return false;
  for (int i = 0; i < later->task->outputs; i++) {
    const int buffer = later->task->out[i].buffer;
    if (buffer < 0) continue;
    if (is_among(before->in, before->inputs, buffer)) return false;
    if (is_among(before->out, before->outputs, buffer)) return false;
  }
  return true;
}

/* Whether every stage's rows, and one set of lanes for all sums, can be cut at the group's rows. */
static bool rows_agree(const etude_cpu *cpu, const etude_stage *stages, int count) {
  const int64_t rows = etude_group_rows(stages, count);
  if (rows < 2) return false;
  int64_t lane_steps = 0;
  for (const etude_stage *stage = stages; stage < stages + count; stage++) {
    if (stage->rows % rows) return false;
    if (!stage->partial_bytes) continue;
    if (!lane_steps) lane_steps = etude_lane_steps(cpu, stage);
    if (lane_steps != etude_lane_steps(cpu, stage) || rows % lane_steps) return false;
  }
  return true;
}

/* Whether the last of `count` stages may join those before it. */
static bool can_join(const etude_cpu *cpu, const etude_stage *stages, int count) {
  const etude_stage *last = &stages[count - 1];
  if (!last->stream || !rows_agree(cpu, stages, count)) return false;
  for (int i = 0; i < count - 1; i++)
    if (!can_follow(last, &stages[i])) return false;
  return count == 1 || etude_choose_tiling(cpu, stages, count).pays;
}

int etude_cpu_fuse(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *tasks, int count) {
  etude_stage stages[ETUDE_MAX_GROUP];
  int joined = 0;
  for (; count > 1 && joined < count && joined < ETUDE_MAX_GROUP; joined++) {
    /* A task that cannot be planned ends the group, and fails again when it is prepared. */
    if (etude_stage_open_in_bands(cpu, plan, &tasks[joined], &stages[joined])) break;
    if (can_join(cpu, stages, joined + 1)) continue;
    etude_stage_close(cpu, &stages[joined]);
    break;
  }
  for (int i = 0; i < joined; i++) etude_stage_close(cpu, &stages[i]);
  return joined > 1 ? joined : 1;
}
