/* Makes a program from its JSON, which may come from a damaged file. */
#include "program/values.h"

#include <math.h>
#include <string.h>

enum { MAX_EXTENT = 1 << 20 };

typedef struct reader {
  etude_program *program;
  json_t *numbers; /* of the values read so far, by name */
} reader;

static bool read_term(const json_t *object, const char *name, int64_t *term) {
  const json_t *value = json_object_get(object, name);
  *term = json_integer_value(value);
  return !value || json_is_integer(value);
}

static bool read_formula(const json_t *json, etude_formula *formula) {
  *formula = (etude_formula){.plus = json_integer_value(json)};
  if (!json_is_object(json)) return json_is_integer(json);
  return read_term(json, "plus", &formula->plus) && read_term(json, "batch", &formula->batch) &&
         read_term(json, "length", &formula->length) && read_term(json, "both", &formula->both);
}

static bool read_real(const json_t *json, double *real) {
  const char *text = json_string_value(json);
  *real = json_real_value(json);
  if (!text) return json_is_real(json);
  if (strcmp(text, "inf") == 0) *real = INFINITY;
  if (strcmp(text, "-inf") == 0) *real = -INFINITY;
  if (strcmp(text, "nan") == 0) *real = NAN;
  return !isfinite(*real);
}

static bool find_value(const reader *self, const json_t *name, size_t *value) {
  const json_t *number = json_object_get(self->numbers, json_string_value(name));
  *value = (size_t)json_integer_value(number);
  return number != NULL;
}

static bool read_argument(const reader *self, const json_t *json, char letter,
                          etude_argument *argument) {
  if (json_is_false(json)) return letter == 'o';
  if (json_is_string(json)) {
    argument->kind = ETUDE_ARGUMENT_VALUE;
    return strchr("tox", letter) && find_value(self, json, &argument->value);
  }

  const json_t *real = json_is_real(json) ? json : json_object_get(json, "real");
  argument->kind = real ? ETUDE_ARGUMENT_REAL : ETUDE_ARGUMENT_INTEGER;
  if (!strchr(real ? "xnr" : "xni", letter)) return false;
  if (real && !read_real(real, &argument->real)) return false;
  return json == real || read_formula(json, &argument->formula);
}

static bool read_arguments(const reader *self, const json_t *list, etude_program_value *value) {
  const char *signature = value->instruction->signature;
  const size_t letters = strcspn(signature, "*");
  const size_t count = value->argument_count;
  if (signature[letters] == '*' ? count + 1 < letters : count != letters) return false;
  for (size_t i = 0; i < count; i++) {
    etude_argument *argument = &value->arguments[i];
    const char letter = signature[i < letters ? i : letters - 1];
    if (!read_argument(self, json_array_get(list, i), letter, argument)) return false;
    if (argument->kind == ETUDE_ARGUMENT_VALUE)
      self->program->values[argument->value].last_use = self->program->value_count - 1;
  }
  return true;
}

static bool read_extent(const json_t *json, int32_t *extent) {
  const json_int_t value = json_integer_value(json);
  *extent = (int32_t)value;
  return !json || (json_is_integer(json) && value >= 0 && value <= MAX_EXTENT);
}

static bool read_pair(const json_t *entry, const char *name, int32_t pair[2]) {
  const json_t *list = json_object_get(entry, name);
  return !list || (json_array_size(list) == 2 && read_extent(json_array_get(list, 0), &pair[0]) &&
                   read_extent(json_array_get(list, 1), &pair[1]));
}

static bool read_attributes(const json_t *entry, etude_program_value *value) {
  etude_attributes *attributes = &value->attributes;
  attributes->variant = value->instruction->variant;
  return read_extent(json_object_get(entry, "axis"), &attributes->axis) &&
         (attributes->axis == 0 || attributes->axis < value->rank) &&
         read_extent(json_object_get(entry, "groups"), &attributes->groups) &&
         read_pair(entry, "window", attributes->window) &&
         read_pair(entry, "stride", attributes->stride) &&
         read_pair(entry, "padding", attributes->padding) &&
         read_pair(entry, "dilation", attributes->dilation);
}

static bool read_type(const json_t *entry, etude_program_value *value) {
  const char *type = json_string_value(json_object_get(entry, "type"));
  const json_t *shape = json_object_get(entry, "shape");
  if (!type || (shape && !json_is_array(shape)) || json_array_size(shape) > ETUDE_MAX_RANK)
    return false;
  value->rank = (int)json_array_size(shape);
  for (int axis = 0; axis < value->rank; axis++)
    if (!read_formula(json_array_get(shape, (size_t)axis), &value->shape[axis])) return false;
  while (value->dtype < ETUDE_DTYPE_COUNT && strcmp(etude_dtype_names[value->dtype], type) != 0)
    value->dtype++;
  return value->dtype < ETUDE_DTYPE_COUNT;
}

static etude_status no_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "does not fit in memory");
}

static etude_status read_instruction(const reader *self, etude_error *error, const json_t *entry,
                                     etude_program_value *value) {
  const char *op = json_string_value(json_object_get(entry, "op"));
  value->instruction = op ? etude_instruction_named(op) : NULL;
  if (!value->instruction)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "has the operator '%s', which this version of Etude lacks", op ? op : "");

  const json_t *arguments = json_object_get(entry, "arguments");
  value->argument_count = json_array_size(arguments);
  value->arguments =
      etude_allocate(&self->program->allocator, value->argument_count, sizeof *value->arguments);
  if (!value->arguments) return no_memory(error);
  if (!read_arguments(self, arguments, value) || !read_attributes(entry, value))
    return etude_fail(error, ETUDE_ERR_DATA, "gives %s wrong arguments at %s", op, value->name);
  return ETUDE_OK;
}

static etude_status read_values(const reader *self, etude_error *error, const json_t *list,
                                bool are_instructions) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *entry = json_array_get(list, i);
    const size_t number = self->program->value_count++;
    etude_program_value *value = &self->program->values[number];
    value->name = json_string_value(json_object_get(entry, "name"));
    value->last_use = number;
    if (!value->name || !value->name[0] || json_object_get(self->numbers, value->name))
      return etude_fail(error, ETUDE_ERR_DATA, "has a value without a name of its own");
    if (!read_type(entry, value))
      return etude_fail(error, ETUDE_ERR_DATA, "gives %s no sound type and shape", value->name);
    if (are_instructions) ETUDE_TRY(read_instruction(self, error, entry, value));
    if (json_object_set_new(self->numbers, value->name, json_integer((json_int_t)number)))
      return no_memory(error);
  }
  return ETUDE_OK;
}

static etude_status read_outputs(const reader *self, etude_error *error, const json_t *list) {
  if (!json_array_size(list)) return etude_fail(error, ETUDE_ERR_DATA, "has no output");
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *entry = json_array_get(list, i);
    etude_output *output = &self->program->outputs[i];
    output->name = json_string_value(json_object_get(entry, "name"));
    if (!output->name || !find_value(self, json_object_get(entry, "value"), &output->value))
      return etude_fail(error, ETUDE_ERR_DATA, "has an output that nothing computes");
    self->program->values[output->value].last_use = SIZE_MAX;
  }
  return ETUDE_OK;
}

static etude_status check_lists(const json_t *root, etude_error *error) {
  static const char *const names[] = {"inputs", "constants", "instructions", "outputs"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const json_t *list = json_object_get(root, names[i]);
    const bool is_empty = !list || (json_is_object(list) && !json_object_size(list)); /* Lua's */
    if (!is_empty && !json_is_array(list))
      return etude_fail(error, ETUDE_ERR_DATA, "has %s that are no list", names[i]);
  }
  return ETUDE_OK;
}

static etude_status read_program(const reader *self, etude_error *error) {
  etude_program *program = self->program;
  ETUDE_TRY(check_lists(program->root, error));
  const json_t *inputs = json_object_get(program->root, "inputs");
  const json_t *constants = json_object_get(program->root, "constants");
  const json_t *instructions = json_object_get(program->root, "instructions");
  const json_t *outputs = json_object_get(program->root, "outputs");
  program->ports[ETUDE_PORT_INPUT] = json_array_size(inputs);
  program->ports[ETUDE_PORT_CONSTANT] = json_array_size(constants);
  program->ports[ETUDE_PORT_OUTPUT] = json_array_size(outputs);

  const size_t values =
      json_array_size(inputs) + json_array_size(constants) + json_array_size(instructions);
  program->values = etude_allocate(&program->allocator, values, sizeof *program->values);
  program->outputs =
      etude_allocate(&program->allocator, json_array_size(outputs), sizeof *program->outputs);
  if (!self->numbers || !program->values || !program->outputs) return no_memory(error);
  ETUDE_TRY(read_values(self, error, inputs, false));
  ETUDE_TRY(read_values(self, error, constants, false));
  ETUDE_TRY(read_values(self, error, instructions, true));
  return read_outputs(self, error, outputs);
}

etude_status etude_program_open(const etude_allocator *allocator, etude_error *error, json_t *root,
                                etude_program **out) {
  const json_int_t version = json_integer_value(json_object_get(root, "version"));
  if (version < 1) return etude_fail(error, ETUDE_ERR_DATA, "has no version");
  if (version > ETUDE_PROGRAM_VERSION)
    return etude_fail(error, ETUDE_ERR_DATA, "is of format %lld, which needs a newer Etude",
                      (long long)version);

  etude_program *program = etude_allocate(allocator, 1, sizeof *program);
  if (!program) return no_memory(error);
  *program = (etude_program){.allocator = *allocator, .root = json_incref(root)};
  const reader self = {program, json_object()};
  const etude_status status = read_program(&self, error);
  json_decref(self.numbers);
  if (status)
    etude_program_close(program);
  else
    *out = program;
  return status;
}

void etude_program_close(etude_program *program) {
  if (!program) return;
  const etude_allocator allocator = program->allocator;
  for (size_t i = 0; i < program->value_count; i++)
    etude_free(&allocator, program->values[i].arguments);
  etude_free(&allocator, program->values);
  etude_free(&allocator, program->outputs);
  json_decref(program->root);
  etude_free(&allocator, program);
}

size_t etude_program_ports(const etude_program *program, etude_port kind) {
  return program->ports[kind];
}

const char *etude_program_port_name(const etude_program *program, etude_port kind, size_t index) {
  if (kind == ETUDE_PORT_OUTPUT) return program->outputs[index].name;
  if (kind == ETUDE_PORT_INPUT) return program->values[index].name + 1; /* without its $ */
  return program->values[program->ports[ETUDE_PORT_INPUT] + index].name;
}
