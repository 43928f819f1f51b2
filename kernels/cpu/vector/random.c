/* Random floats and dropout, from the streams of base/random.h. */
#include "base/random.h"
#include "cpu/nest.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/planners.h"

enum { BLOCK = 256 };

/* A block of a stream: its draws are numbered first, first + step, and so on. */
typedef struct draws {
  uint64_t key, first, step;
  int64_t count;
} draws;

static draws draws_from(const etude_stage_call *call, int64_t element, int64_t step, int64_t left) {
  const etude_scalar *scalars = call->arguments.scalars;
  return (draws){scalars[0].bits, scalars[1].bits + (uint64_t)element, (uint64_t)step,
                 etude_least(left, BLOCK)};
}

static void draw_uniform(float *to, draws block) {
  uint64_t number = block.first;
  for (int64_t i = 0; i < block.count; i++, number += block.step)
    to[i] = etude_bits_to_uniform(etude_hash(block.key, number));
}

/* etude_bits_to_normal. The angle is reduced in quarter turns, where that is exact. */
static void draw_normal(float *to, draws block) {
  float turns[BLOCK];
  for (int64_t i = 0; i < block.count; i++) {
    const uint64_t bits = etude_hash(block.key, block.first + (uint64_t)i);
    to[i] = etude_bits_to_uniform(bits);
    turns[i] = etude_bits_to_uniform(bits << 24);
  }
  FOR_EACH_VECTOR(block.count, {
    const floats radius = square_root(-2 * logarithm(1 - load_lanes(to + at, lanes)));
    const floats quarters = 4 * load_lanes(turns + at, lanes);
    const floats biased = quarters + ROUNDER;
    const floats angle = (quarters - (biased - ROUNDER)) * (float)M_PI_2;
    store_lanes(to + at, radius * sine_after_quarters(angle, (words)biased + 1), lanes);
  });
}

static void random_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const double a = call->arguments.scalars[2].real;
  const double b = call->arguments.scalars[3].real;
  for (int64_t done = 0; done < count; done += BLOCK) {
    const draws block = draws_from(call, first + done, 1, count - done);
    float *y = (float *)call->arguments.out[0] + first + done;
    if (call->stage->task->attributes.variant == ETUDE_RANDOM_NORMAL)
      draw_normal(y, block);
    else
      draw_uniform(y, block);
    for (int64_t i = 0; i < block.count; i++) y[i] = (float)(a + b * y[i]);
  }
}

static etude_status run_random(const etude_stage_call *call) {
  etude_split(call, etude_numel(&call->stage->task->out[0].layout), BLOCK, random_range);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_random)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  const etude_task *task = stage->task;
  if (!etude_holds_floats(&task->out[0]) || task->attributes.variant == ETUDE_RANDOM_INTEGER)
    return ETUDE_OK;
  stage->nanoseconds = (double)etude_numel(&task->out[0].layout);
  stage->run = run_random;
  return ETUDE_OK;
}

typedef struct dropout_job {
  const etude_stage_call *call;
  int64_t skipped; /* the elements in the rows before this tile */
} dropout_job;

static void drop_patch(const void *context, const etude_patch *patch) {
  const dropout_job *job = context;
  const etude_stage_call *call = job->call;
  const etude_nest *nest = call->stage->state;
  const int64_t *numbering = nest->strides[1];
  const double p = call->arguments.scalars[2].real;
  const float threshold = etude_uniform_threshold(p);
  const float scale = (float)(1 / (1 - p));

  for (int64_t line = 0; line < patch->lines; line++) {
    for (int64_t done = 0; done < patch->width; done += BLOCK) {
      const int64_t number = patch->offsets[1] + line * numbering[1] + done * numbering[0];
      const draws block =
          draws_from(call, job->skipped + number, numbering[0], patch->width - done);
      float uniform[BLOCK];
      draw_uniform(uniform, block);
      const int64_t offset = patch->offsets[0] + line * nest->strides[0][1] + done;
      const float *x = (const float *)call->arguments.in[0] + offset;
      float *y = (float *)call->arguments.out[0] + offset;
      FOR_EACH_VECTOR(block.count, {
        const ints kept = load_lanes(uniform + at, lanes) >= threshold;
        store_lanes(y + at, zero_unless(kept, load_lanes(x + at, lanes) * scale), lanes);
      });
    }
  }
}

static void drop_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const dropout_job job = {call, 0};
  etude_nest_walk(call->stage->state, first, count, drop_patch, &job);
}

static etude_status run_dropout(const etude_stage_call *call) {
  const etude_nest *nest = call->stage->state;
  etude_split(call, nest->count, BLOCK, drop_range);
  return ETUDE_OK;
}

static bool stream_dropout(const etude_stage_call *call, etude_tile tile) {
  const etude_nest *nest = call->stage->state;
  const dropout_job job = {call, tile.first * nest->row_count};
  etude_nest_walk(nest, 0, tile.rows * nest->row_count, drop_patch, &job);
  return true;
}

etude_status ETUDE_ISA_NAME(plan_dropout)(etude_cpu *cpu, etude_stage *stage) {
  if (!etude_holds_floats(&stage->task->in[0])) return ETUDE_OK;
  const etude_layout *y = &stage->task->out[0].layout;
  const etude_layout numbering = etude_row_major(y->dtype, y->rank, y->shape);
  const etude_nest nest = etude_nest_of((const etude_layout *[ETUDE_NEST_OPERANDS]){y, &numbering});
  stage->nanoseconds = (double)nest.count * 1.5;
  stage->run = run_dropout;
  if (nest.row_count) {
    etude_stage_slice(stage, y->shape[0], ETUDE_FIRST, ETUDE_FIRST);
    stage->stream = stream_dropout;
  }
  return etude_stage_keep(cpu, stage, &nest, sizeof nest);
}
