#include "program/causality.h"

#include <string.h>

/* A value's positions may share their axis with other things, as rows of [batch * length, width]
 * do. Its *pitch* is how far apart neighbouring positions are along that axis. */
enum { MIXED = 0, NO_POSITIONS = -1 };

int etude_length_axis(const etude_program_value *value) {
  int found = -1;
  for (int axis = 0; axis < value->rank; axis++) {
    if (!etude_follows_length(value->shape[axis])) continue;
    if (found >= 0) return -1;
    found = axis;
  }
  return found;
}

static int64_t size_at(const etude_program_value *value, int axis, int64_t length) {
  return etude_evaluate(value->shape[axis], (etude_extent){1, length});
}

/* The elements of its axis for each position, or 0 if the size is no multiple of the length. */
static int64_t share_of_a_position(const etude_program_value *value) {
  const int axis = etude_length_axis(value);
  return axis >= 0 && size_at(value, axis, 0) == 0 ? size_at(value, axis, 1) : 0;
}

static int64_t elements_after(const etude_program_value *value, int axis, int64_t count) {
  while (++axis < value->rank)
    if (__builtin_mul_overflow(count, size_at(value, axis, 1), &count)) return 0;
  return count;
}

static int64_t reshaped_pitch(const etude_program_value *from, int64_t pitch,
                              const etude_program_value *to) {
  const int64_t distance = elements_after(from, etude_length_axis(from), pitch);
  const int64_t unit = elements_after(to, etude_length_axis(to), 1);
  return unit > 0 && distance % unit == 0 ? distance / unit : MIXED;
}

static int64_t pitch_through(const etude_program_value *value, size_t index,
                             const etude_program_value *input, int64_t pitch) {
  const int axis = etude_length_axis(input);
  switch (value->instruction->reach) {
  case ETUDE_REACH_OWN:
    return pitch;
  case ETUDE_REACH_AXIS: /* an index may run along the positions, but not pick among them */
    return axis != value->attributes.axis || index > 0 ? pitch : MIXED;
  case ETUDE_REACH_LAST_AXIS:
    return axis != input->rank - 1 ? pitch : MIXED;
  case ETUDE_REACH_RESHAPED:
    return reshaped_pitch(input, pitch, value);
  case ETUDE_REACH_EARLIER:
    return index <= ETUDE_VALUE && axis == 2 && share_of_a_position(input) == 1 ? pitch : MIXED;
  default:
    return MIXED;
  }
}

/* One of these gives each position the same whatever the length, so a longer result only adds. */
static bool starts_positions(const etude_program_value *value) {
  const char *const names[] = {"arange", "slice", "expand", "copy"};
  for (size_t i = 0; i < ETUDE_COUNT_OF(names) && value->instruction; i++)
    if (strcmp(value->instruction->name, names[i]) == 0) return share_of_a_position(value) == 1;
  return false;
}

static bool follows_length(const etude_program_value *value) {
  for (int axis = 0; axis < value->rank; axis++)
    if (etude_follows_length(value->shape[axis])) return true;
  return false;
}

static int64_t pitch_of(const etude_program *program, size_t number, const bool *varies,
                        const int64_t *pitches) {
  const etude_program_value *value = &program->values[number];
  const int64_t share = share_of_a_position(value);
  int64_t pitch = NO_POSITIONS;
  for (size_t i = 0; i < value->argument_count; i++) {
    const etude_argument *argument = &value->arguments[i];
    if (etude_follows_length(argument->formula)) return MIXED;
    if (argument->kind != ETUDE_ARGUMENT_VALUE) continue;

    const etude_program_value *input = &program->values[argument->value];
    const bool is_attended = value->instruction->reach == ETUDE_REACH_EARLIER && i <= ETUDE_MASK;
    if (pitches[argument->value] == NO_POSITIONS && !is_attended) continue;
    const bool must_be_cut = varies[number] && !varies[argument->value];
    if (share <= 0 || (must_be_cut && share_of_a_position(input) != 1)) return MIXED;
    const int64_t own = pitch_through(value, i, input, pitches[argument->value]);
    if (own <= 0 || share % own != 0 || (pitch != NO_POSITIONS && own != pitch)) return MIXED;
    pitch = own;
  }
  if (pitch != NO_POSITIONS || !follows_length(value)) return pitch;
  return starts_positions(value) ? 1 : MIXED;
}

etude_status etude_find_causality(etude_context *ctx, const etude_program *program, bool *varies,
                                  bool *is_causal) {
  int64_t *pitches = etude_allocate(&ctx->allocator, program->value_count, sizeof *pitches);
  if (!pitches) return etude_out_of_memory(ctx, "a program");

  varies[0] = true;
  pitches[0] = 1;
  *is_causal = true;
  for (size_t number = 1; number < program->value_count && *is_causal; number++) {
    const etude_program_value *value = &program->values[number];
    for (size_t i = 0; i < value->argument_count; i++)
      if (value->arguments[i].kind == ETUDE_ARGUMENT_VALUE && varies[value->arguments[i].value])
        varies[number] = true;
    pitches[number] = pitch_of(program, number, varies, pitches);
    *is_causal = pitches[number] != MIXED;
  }
  etude_free(&ctx->allocator, pitches);
  return ETUDE_OK;
}
