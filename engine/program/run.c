/* Runs a program, letting go of each value after its last use so that it can live in the arena. */
#include "ops/rules.h"
#include "program/values.h"

typedef struct machine {
  const etude_program *program;
  const etude_execution *execution;
  etude_tensor **values; /* each is held */
  ETUDE_LIST(etude_tensor *) operands;
} machine;

int64_t etude_evaluate(etude_formula formula, etude_extent extent) {
  const uint64_t batch = (uint64_t)extent.batch;
  const uint64_t length = (uint64_t)extent.length;
  return (int64_t)((uint64_t)formula.plus + (uint64_t)formula.batch * batch +
                   (uint64_t)formula.length * length + (uint64_t)formula.both * batch * length);
}

static bool is_recent(const machine *self, size_t number) {
  return self->execution->is_recent && self->execution->is_recent[number];
}

static etude_layout layout_of(etude_context *ctx, const machine *self, size_t number) {
  const etude_program_value *value = &self->program->values[number];
  etude_extent extent = self->execution->extent;
  if (is_recent(self, number)) extent.length = self->execution->recent;

  etude_layout layout = {.dtype = value->dtype, .rank = value->rank};
  for (int axis = 0; axis < value->rank; axis++) {
    layout.shape[axis] = etude_evaluate(value->shape[axis], extent);
    if (layout.shape[axis] < 0) etude_reject(ctx, "the input is too short for this model");
  }
  if (!etude_require_room(ctx, &layout)) return layout;
  return etude_row_major(layout.dtype, layout.rank, layout.shape);
}

static etude_tensor *operand(etude_context *ctx, const machine *self,
                             const etude_argument *argument) {
  if (argument->kind == ETUDE_ARGUMENT_ABSENT) return NULL;
  if (argument->kind == ETUDE_ARGUMENT_VALUE) return self->values[argument->value];
  const int64_t whole = etude_evaluate(argument->formula, self->execution->extent);
  if (argument->kind == ETUDE_ARGUMENT_INTEGER) return etude_integer(ctx, whole);
  return etude_real(ctx, whole ? argument->real + (double)whole : argument->real);
}

static etude_tensor *compute(etude_context *ctx, machine *self, size_t number,
                             etude_layout result) {
  const etude_program_value *value = &self->program->values[number];
  if (!ETUDE_RESERVE(&ctx->allocator, &self->operands, value->argument_count))
    return etude_abandon(ctx, etude_out_of_memory(ctx, "a program"));
  for (size_t i = 0; i < value->argument_count; i++)
    self->operands.items[i] = operand(ctx, self, &value->arguments[i]);
  if (etude_failed(ctx)) return etude_invalid(ctx);

  etude_operands operands = {value->instruction, value->attributes, result, value->argument_count,
                             self->operands.items};
  if (is_recent(self, number))
    return self->execution->intercept(ctx, number, &operands, self->execution->user);
  return value->instruction->replay(ctx, &operands);
}

static void check_result(etude_context *ctx, const etude_program_value *value,
                         const etude_tensor *tensor, const etude_layout *wanted) {
  if (tensor->layout.dtype == wanted->dtype && etude_same_shape(&tensor->layout, wanted)) return;
  const bool is_input = value->name[0] == '$';
  etude_reject(ctx, "the model needs %s '%s' to be %s, but it is %s",
               is_input ? "the batch's field" : "its value", value->name + is_input,
               etude_describe(wanted).text, ETUDE_TYPE_OF(tensor));
}

static etude_status step(etude_context *ctx, machine *self, size_t number) {
  const etude_program_value *value = &self->program->values[number];
  const size_t inputs = self->program->ports[ETUDE_PORT_INPUT];
  const etude_frame frame = etude_frame_open(ctx);
  const etude_layout layout = layout_of(ctx, self, number);
  etude_tensor *result = NULL;
  if (value->instruction)
    result = compute(ctx, self, number, layout);
  else if (number < inputs)
    result = self->execution->inputs[number];
  else
    result = self->execution->constants[number - inputs];
  check_result(ctx, value, result, &layout);
  ETUDE_TRY(etude_frame_return(ctx, frame, result, &self->values[number]));

  for (size_t i = 0; i < value->argument_count; i++) {
    const etude_argument *argument = &value->arguments[i];
    if (argument->kind == ETUDE_ARGUMENT_VALUE &&
        self->program->values[argument->value].last_use == number)
      etude_tensor_store(ctx, &self->values[argument->value], NULL);
  }
  return ETUDE_OK;
}

etude_status etude_program_execute(etude_context *ctx, const etude_program *program,
                                   const etude_execution *execution, etude_tensor **outputs) {
  machine self = {.program = program, .execution = execution};
  self.values = etude_allocate(&ctx->allocator, program->value_count, sizeof(etude_tensor *));
  if (!self.values) return etude_out_of_memory(ctx, "a program");

  const etude_dtype precision = ctx->precision;
  ctx->precision = ETUDE_FLOAT32; /* the program states every type */
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < program->value_count && !status; i++) status = step(ctx, &self, i);
  ctx->precision = precision;

  for (size_t i = 0; i < program->ports[ETUDE_PORT_OUTPUT] && !status; i++)
    outputs[i] = etude_tensor_retain(self.values[program->outputs[i].value]);
  for (size_t i = 0; i < program->value_count; i++) etude_tensor_release(ctx, self.values[i]);
  etude_free(&ctx->allocator, self.values);
  etude_free(&ctx->allocator, self.operands.items);
  return status;
}

/* The first input to have the batch or the length as an axis decides it. */
static etude_extent extent_of(const etude_program *program, etude_tensor *const *inputs) {
  etude_extent extent = {1, 1};
  for (size_t i = program->ports[ETUDE_PORT_INPUT]; i-- > 0;) {
    const etude_program_value *value = &program->values[i];
    for (int axis = 0; axis < value->rank && axis < inputs[i]->layout.rank; axis++) {
      if (value->shape[axis].batch) extent.batch = inputs[i]->layout.shape[axis];
      if (value->shape[axis].length) extent.length = inputs[i]->layout.shape[axis];
    }
  }
  return extent;
}

etude_status etude_program_run(etude_context *ctx, const etude_program *program,
                               etude_tensor *const *inputs, etude_tensor *const *constants,
                               etude_tensor **outputs) {
  const etude_execution execution = {
      .inputs = inputs,
      .constants = constants,
      .extent = extent_of(program, inputs),
  };
  return etude_program_execute(ctx, program, &execution, outputs);
}
