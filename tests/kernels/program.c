#include "kernels/program.h"

#include "base/random.h"
#include "support/cmocka.h"

#include <stdlib.h>
#include <string.h>

enum { RUBBISH = 0xFF };

const etude_operand absent = {.buffer = ETUDE_ABSENT};

program *new_program(void) {
  program *self = calloc(1, sizeof *self);
  assert_non_null(self);
  return self;
}

void free_program(program *self) {
  for (int i = 0; i < self->buffer_count; i++) free(self->initial[i]);
  free(self);
}

size_t bytes_of(const etude_layout *layout) {
  return (size_t)etude_numel(layout) * etude_dtype_bytes(layout->dtype);
}

etude_layout typed(etude_layout layout, etude_dtype dtype) {
  layout.dtype = dtype;
  return layout;
}

void *rubbish(size_t bytes, size_t alignment) {
  void *memory = NULL;
  assert_int_equal(posix_memalign(&memory, alignment, bytes ? bytes : 1), 0);
  return memset(memory, RUBBISH, bytes);
}

etude_operand blank(program *self, etude_layout layout) {
  assert_true(self->buffer_count < MOST_BUFFERS);
  self->layouts[self->buffer_count] = layout;
  self->initial[self->buffer_count] = rubbish(bytes_of(&layout), sizeof(void *));
  return (etude_operand){.layout = layout, .buffer = self->buffer_count++};
}

etude_operand uniform(program *self, etude_layout layout, double low, double high) {
  const etude_operand operand = blank(self, layout);
  const int64_t count = etude_numel(&layout);
  for (int64_t i = 0; i < count; i++) {
    const double share = etude_bits_to_uniform(etude_hash((uint64_t)operand.buffer, (uint64_t)i));
    const double value = low + (high - low) * share;
    etude_store_real(layout.dtype, self->initial[operand.buffer], i,
                     etude_dtype_is_float(layout.dtype) ? value : floor(value));
  }
  return operand;
}

etude_operand viewed(etude_operand operand, etude_layout layout) {
  operand.layout = layout;
  return operand;
}

etude_operand broadcast(etude_operand operand, const etude_layout *like) {
  for (int axis = 0; axis < like->rank; axis++) {
    if (operand.layout.shape[axis] == 1) operand.layout.strides[axis] = 0;
    operand.layout.shape[axis] = like->shape[axis];
  }
  return operand;
}

etude_operand transposed(etude_operand matrix) {
  const etude_layout before = matrix.layout;
  for (int axis = 0; axis < 2; axis++) {
    matrix.layout.shape[axis] = before.shape[1 - axis];
    matrix.layout.strides[axis] = before.strides[1 - axis];
  }
  return matrix;
}

etude_scalar *add_task(program *self, etude_kernel kernel, etude_attributes attributes, int inputs,
                       const etude_operand *in, int outputs, const etude_operand *out) {
  assert_true(self->task_count < MOST_TASKS);
  etude_task *task = &self->tasks[self->task_count];
  *task = (etude_task){kernel, attributes, .inputs = inputs, .outputs = outputs};
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) task->in[i] = i < inputs ? in[i] : absent;
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) task->out[i] = i < outputs ? out[i] : absent;
  return self->scalars[self->task_count++];
}

etude_operand add_map(program *self, etude_map_function function, etude_layout y, int inputs,
                      const etude_operand *in) {
  const etude_operand out = blank(self, y);
  add_task(self, ETUDE_KERNEL_MAP, (etude_attributes){.variant = (int)function}, inputs, in, 1,
           &out);
  return out;
}

etude_operand add_reduce(program *self, etude_reduction kind, etude_layout y, etude_operand x) {
  const etude_operand out = blank(self, y);
  add_task(self, ETUDE_KERNEL_REDUCE, (etude_attributes){.variant = (int)kind}, 1, &x, 1, &out);
  return out;
}
