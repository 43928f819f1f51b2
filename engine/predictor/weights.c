/* Finds a program's constants in the file of weights, where they can be used as they lie. */
#include "predictor/predictor.h"

#include <string.h>

enum { FILTER_RANK = 4 };

/* Otherwise each call would put a convolution's weights in that order again. */
static void copy_channels_last(etude_weight *weight) {
  const int64_t *shape = weight->layout.shape;
  const size_t bytes = etude_dtype_bytes(weight->layout.dtype);
  const int64_t pixels = shape[2] * shape[3];
  for (int64_t line = 0; line < shape[0] * shape[1]; line++) {
    const int64_t first = line / shape[1] * shape[1] * pixels + line % shape[1];
    for (int64_t pixel = 0; pixel < pixels; pixel++)
      memcpy(weight->copy + (size_t)(first + pixel * shape[1]) * bytes,
             weight->elements + (size_t)(line * pixels + pixel) * bytes, bytes);
  }
  weight->layout = etude_channels_last(weight->layout.dtype, FILTER_RANK, shape);
}

static const etude_stored_tensor *stored_for(const etude_safetensors *file,
                                             const etude_program_value *value) {
  const etude_stored_tensor *stored = file->tensors;
  while (stored < file->tensors + file->count && strcmp(stored->name, value->name) != 0) stored++;
  if (stored == file->tensors + file->count) return NULL;
  bool fits = stored->type->dtype == value->dtype && stored->rank == value->rank;
  for (int axis = 0; fits && axis < value->rank; axis++)
    fits = stored->shape[axis] == etude_evaluate(value->shape[axis], (etude_extent){1, 1});
  return fits ? stored : NULL;
}

static etude_status find(const etude_predictor *self, etude_error *error,
                         const etude_safetensors *file, const etude_program_value *value,
                         etude_weight *weight) {
  const etude_stored_tensor *stored = stored_for(file, value);
  if (!stored)
    return etude_fail(error, ETUDE_ERR_DATA, "%s: '%s' is missing, or has the wrong type or shape",
                      file->path, value->name);
  weight->layout = etude_row_major(value->dtype, stored->rank, stored->shape);
  weight->elements = self->files.weights.data + file->data_start + stored->start;

  /* Another program's file need not align its tensors, or keep its bools to 0 and 1. */
  const bool is_filter = stored->rank == FILTER_RANK && value->dtype != ETUDE_BOOL &&
                         !etude_is_channels_last(&weight->layout);
  const bool is_aligned = (uintptr_t)weight->elements % etude_dtype_bytes(value->dtype) == 0;
  if (!is_filter && is_aligned && value->dtype != ETUDE_BOOL) return ETUDE_OK;
  weight->copy = etude_allocate_aligned(&self->allocator, stored->bytes, ETUDE_DEVICE_ALIGNMENT);
  if (!weight->copy)
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for '%s'", value->name);
  if (is_filter)
    copy_channels_last(weight);
  else
    ETUDE_TRY(etude_safetensors_read(file, error, stored, weight->copy));
  weight->elements = weight->copy;
  return ETUDE_OK;
}

etude_status etude_predictor_find_weights(etude_predictor *self, etude_error *error,
                                          const char *path) {
  const etude_program *program = self->program;
  const etude_program_value *constants = program->values + program->ports[ETUDE_PORT_INPUT];
  const size_t count = program->ports[ETUDE_PORT_CONSTANT];
  self->weights = etude_allocate(&self->allocator, count, sizeof *self->weights);
  if (!self->weights) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a predictor");

  const etude_contents contents = self->files.weights;
  etude_safetensors *file = NULL;
  ETUDE_TRY(etude_safetensors_open_memory(&self->allocator, error, path, contents.data,
                                          contents.bytes, &file));
  etude_status status = etude_safetensors_verify(file, error);
  for (size_t i = 0; i < count && !status; i++)
    status = find(self, error, file, &constants[i], &self->weights[i]);
  etude_safetensors_close(file);
  return status;
}
