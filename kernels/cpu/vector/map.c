/* Element-wise kernels. A function's loop takes contiguous lines in one working type; operands of
 * another type or stride pass through small buffers on the way. */
#include "cpu/move.h"
#include "cpu/nest.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/map_floats.h"
#include "cpu/vector/planners.h"

enum {
  BLOCK = 512,           /* elements in a buffer */
  TRANSPOSED_WIDTH = 32, /* leaves a block enough lines to use whole cache lines of such an input */
  GRAIN = 1024,
};

typedef struct map_operand {
  etude_spacing spacing;
  int64_t bytes;            /* of an element */
  etude_converter *convert; /* between its type and the working type; NULL if they are one */
  bool is_buffered;
} map_operand;

typedef struct map_plan {
  etude_nest nest; /* over y, then the inputs */
  map_operand y, in[ETUDE_MAP_INPUTS];
  etude_dtype working;
  etude_map_loop *loop;
  etude_patch_visitor *visit;
  int64_t block_width;
} map_plan;

typedef union element {
  float real;
  int64_t integer;
} element;

typedef union buffer {
  float reals[BLOCK];
  int64_t integers[BLOCK];
} buffer;

typedef struct map_job {
  const map_plan *plan;
  char *y;
  const char *in[ETUDE_MAP_INPUTS];
} map_job;

typedef struct extent {
  int64_t lines, width;
} extent;

static map_job at_patch(const map_job *job, const etude_patch *patch) {
  map_job moved = *job;
  moved.y += patch->offsets[0] * job->plan->y.bytes;
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++)
    moved.in[i] += patch->offsets[i + 1] * job->plan->in[i].bytes;
  return moved;
}

static int64_t byte_offset(const map_operand *operand, int64_t line, int64_t column) {
  return (line * operand->spacing.line + column * operand->spacing.step) * operand->bytes;
}

static etude_map_input in_place(const map_operand *input, const char *first) {
  return (etude_map_input){first, input->spacing.line, input->spacing.step == 0};
}

static void visit_directly(const void *context, const etude_patch *patch) {
  const map_job job = at_patch(context, patch);
  const map_plan *plan = job.plan;
  etude_map_block block = {job.y, plan->y.spacing.line, {{0}}, patch->lines, patch->width};
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) block.in[i] = in_place(&plan->in[i], job.in[i]);
  plan->loop(&block);
}

static void visit_to_copy(const void *context, const etude_patch *patch) {
  const map_job job = at_patch(context, patch);
  const map_plan *plan = job.plan;
  const etude_movement movement = {plan->y.spacing, plan->in[0].spacing, patch->lines, patch->width,
                                   (size_t)plan->y.bytes};
  etude_move(job.y, job.in[0], &movement);
}

static void visit_to_convert(const void *context, const etude_patch *patch) {
  const map_job job = at_patch(context, patch);
  const map_operand *y = &job.plan->y;
  const map_operand *x = &job.plan->in[0];
  etude_converter *convert = x->convert ? x->convert : y->convert;
  for (int64_t line = 0; line < patch->lines; line++)
    convert(job.y + byte_offset(y, line, 0), job.in[0] + byte_offset(x, line, 0), patch->width);
}

static bool is_packed(const map_operand *operand, extent size) {
  return (size.width == 1 || operand->spacing.step == 1) &&
         (size.lines == 1 || operand->spacing.line == size.width);
}

static etude_map_input fetch(const map_operand *input, const char *first, extent size, buffer *to) {
  if (!input->is_buffered) return in_place(input, first);
  const bool repeats = input->spacing.step == 0;
  if (repeats) size.width = 1;
  if (input->spacing.line == 0) size.lines = 1;

  buffer packed;
  const void *source = first;
  if (!input->convert || !is_packed(input, size)) {
    const etude_movement movement = {
        {size.width, 1}, input->spacing, size.lines, size.width, (size_t)input->bytes};
    etude_move(input->convert ? &packed : to, first, &movement);
    source = &packed;
  }
  if (input->convert) input->convert(to, source, size.lines * size.width);
  return (etude_map_input){to, input->spacing.line ? size.width : 0, repeats};
}

static void deliver(const map_operand *y, char *first, extent size, const buffer *from) {
  if (y->convert && is_packed(y, size)) {
    y->convert(first, from, size.lines * size.width);
    return;
  }
  buffer converted;
  if (y->convert) y->convert(&converted, from, size.lines * size.width);
  const etude_movement movement = {
      y->spacing, {size.width, 1}, size.lines, size.width, (size_t)y->bytes};
  etude_move(first, y->convert ? &converted : from, &movement);
}

static void map_block(const map_job *job, int64_t line, int64_t column, extent size) {
  const map_plan *plan = job->plan;
  buffer inputs[ETUDE_MAP_INPUTS];
  buffer result;
  char *y = job->y + byte_offset(&plan->y, line, column);
  etude_map_block block = {y, plan->y.spacing.line, {{0}}, size.lines, size.width};
  if (plan->y.is_buffered) {
    block.y = &result;
    block.y_line = size.width;
  }
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) {
    const char *first = job->in[i] + byte_offset(&plan->in[i], line, column);
    block.in[i] = fetch(&plan->in[i], first, size, &inputs[i]);
  }
  plan->loop(&block);
  if (plan->y.is_buffered) deliver(&plan->y, y, size, &result);
}

static void visit_in_blocks(const void *context, const etude_patch *patch) {
  const map_job job = at_patch(context, patch);
  const int64_t width = etude_least(patch->width, job.plan->block_width);
  const int64_t lines = BLOCK / width;
  for (int64_t line = 0; line < patch->lines; line += lines) {
    for (int64_t column = 0; column < patch->width; column += width) {
      const extent size = {etude_least(lines, patch->lines - line),
                           etude_least(width, patch->width - column)};
      map_block(&job, line, column, size);
    }
  }
}

static void map_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const etude_task *task = call->stage->task;
  const map_plan *plan = call->stage->state;
  map_job job = {plan, call->arguments.out[0], {0}};
  element immediates[ETUDE_MAP_INPUTS] = {{.integer = 0}, {.integer = 0}, {.integer = 0}};
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) {
    const int source = i < task->inputs ? task->in[i].buffer : ETUDE_ABSENT;
    job.in[i] = source >= 0 ? call->arguments.in[i] : (const void *)&immediates[i];
    if (source != ETUDE_IMMEDIATE) continue;
    const etude_scalar value = call->arguments.scalars[i];
    if (etude_dtype_is_float(task->in[i].layout.dtype))
      etude_store_real(plan->working, &immediates[i], 0, value.real);
    else
      etude_store_integer(plan->working, &immediates[i], 0, value.integer);
  }
  etude_nest_walk(&plan->nest, first, count, plan->visit, &job);
}

static etude_status run(const etude_stage_call *call) {
  const map_plan *plan = call->stage->state;
  etude_split(call, plan->nest.count, GRAIN, map_range);
  return ETUDE_OK;
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const map_plan *plan = call->stage->state;
  map_range(call, 0, tile.rows * plan->nest.row_count);
  return true;
}

static const etude_layout *stored_input(const etude_task *task, int i) {
  return i < task->inputs && task->in[i].buffer >= 0 ? &task->in[i].layout : NULL;
}

/* The type in which a copy passes from x to y with the result that the rules of conversion
 * give. */
static etude_dtype type_to_copy_in(const etude_layout *x, etude_dtype y) {
  if (!x || x->dtype == y) return y;
  const etude_dtype lower = x->dtype < y ? x->dtype : y;
  const etude_dtype higher = x->dtype < y ? y : x->dtype;
  if (higher == ETUDE_FLOAT64 && !etude_dtype_is_float(lower))
    return y == ETUDE_BOOL ? ETUDE_FLOAT64 : ETUDE_INT64;
  return etude_dtype_is_float(higher) ? ETUDE_FLOAT32 : ETUDE_INT64;
}

static etude_dtype working_type(const etude_task *task) {
  etude_dtype data = task->out[0].layout.dtype;
  if (task->attributes.variant == ETUDE_MAP_COPY)
    return type_to_copy_in(stored_input(task, 0), data);
  for (int i = 0; i < ETUDE_MAP_INPUTS && data == ETUDE_BOOL; i++)
    if (stored_input(task, i)) data = task->in[i].layout.dtype;
  if (data == ETUDE_FLOAT64) return data;
  return etude_dtype_is_float(data) ? ETUDE_FLOAT32 : ETUDE_INT64;
}

static map_operand operand_of(const map_plan *plan, int index, etude_dtype dtype) {
  const bool is_output = index == 0;
  map_operand operand = {
      .spacing = {plan->nest.strides[index][1], plan->nest.strides[index][0]},
      .bytes = (int64_t)etude_dtype_bytes(dtype),
      .convert = is_output ? ETUDE_ISA_NAME(converter)(dtype, plan->working)
                           : ETUDE_ISA_NAME(converter)(plan->working, dtype),
  };
  operand.is_buffered = operand.convert || operand.spacing.step > 1;
  return operand;
}

/* NULL leaves the task to the reference kernel. */
static etude_patch_visitor *visitor_for(const etude_task *task, const map_plan *plan) {
  const map_operand *x = &plan->in[0];
  const etude_layout *stored = stored_input(task, 0);
  if (task->attributes.variant == ETUDE_MAP_COPY) {
    if (!stored || stored->dtype == task->out[0].layout.dtype) return visit_to_copy;
    const bool is_one_step = plan->loop && !(x->convert && plan->y.convert);
    if (is_one_step && x->spacing.step == 1 && plan->y.spacing.step == 1) return visit_to_convert;
  }
  if (!plan->loop) return NULL;
  bool is_buffered = plan->y.is_buffered;
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) is_buffered |= plan->in[i].is_buffered;
  return is_buffered ? visit_in_blocks : visit_directly;
}

static double nanoseconds_each(const etude_task *task, const map_plan *plan) {
  const etude_float_function *function = &ETUDE_ISA_NAME(float_functions)[task->attributes.variant];
  const double moving = plan->visit == visit_in_blocks ? 0.2 : 0;
  if (plan->working == ETUDE_INT64) return moving + 0.5;
  return moving + function->cycles / 3.0 / LANES;
}

etude_status ETUDE_ISA_NAME(plan_map)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_layout *y = &task->out[0].layout;
  if (etude_numel(y) == 0) return ETUDE_OK;

  const etude_layout *layouts[ETUDE_NEST_OPERANDS] = {y};
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) layouts[i + 1] = stored_input(task, i);
  map_plan plan = {.nest = etude_nest_of(layouts), .block_width = BLOCK};
  plan.working = working_type(task);
  plan.y = operand_of(&plan, 0, y->dtype);
  for (int i = 0; i < ETUDE_MAP_INPUTS; i++) {
    plan.in[i] = operand_of(&plan, i + 1, layouts[i + 1] ? layouts[i + 1]->dtype : plan.working);
    const etude_spacing spacing = plan.in[i].spacing;
    if (spacing.step > 1 && spacing.line == 1 && plan.nest.shape[1] >= BLOCK / TRANSPOSED_WIDTH)
      plan.block_width = TRANSPOSED_WIDTH;
  }
  const int function = task->attributes.variant;
  if (plan.working == ETUDE_FLOAT32) plan.loop = ETUDE_ISA_NAME(float_functions)[function].loop;
  if (plan.working == ETUDE_INT64) plan.loop = etude_integer_loops[function];
  plan.visit = visitor_for(task, &plan);
  if (!plan.visit) return ETUDE_OK;

  stage->nanoseconds = (double)plan.nest.count * nanoseconds_each(task, &plan);
  stage->run = run;
  if (plan.nest.row_count) {
    etude_stage_slice(stage, y->shape[0], ETUDE_ALL, ETUDE_ALL);
    stage->tile_rows = etude_divide_up(LANES, plan.nest.row_count);
    stage->stream = stream;
  }
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}
