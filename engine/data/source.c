#include "data/source.h"

etude_source *etude_source_retain(etude_source *source) {
  source->references++;
  return source;
}

void etude_source_release(etude_source *source) {
  if (source && --source->references == 0) source->functions->close(source);
}

size_t etude_field_bytes(const etude_field *field) {
  return (size_t)etude_numel(&field->sample) * etude_dtype_bytes(field->sample.dtype);
}

etude_layout etude_field_batch(const etude_field *field, int64_t rows) {
  const etude_layout *sample = &field->sample;
  etude_layout batch = {
      .dtype = sample->dtype,
      .rank = sample->rank + 1,
      .shape = {rows},
      .strides = {etude_numel(sample)},
  };
  for (int axis = 0; axis < sample->rank; axis++) {
    batch.shape[axis + 1] = sample->shape[axis];
    batch.strides[axis + 1] = sample->strides[axis];
  }
  return batch;
}
