#include "data/source.h"

etude_source *etude_source_retain(etude_source *source) {
  source->references++;
  return source;
}

void etude_source_release(etude_source *source) {
  if (source && --source->references == 0) source->functions->close(source);
}

etude_status etude_source_read(const etude_source *source, const etude_epoch *epoch, int64_t sample,
                               void *const *fields, etude_error *error) {
  const etude_source_functions *functions = source->functions;
  if (functions->read_in_epoch)
    return functions->read_in_epoch(source, epoch, sample, fields, error);
  return functions->read(source, sample, etude_epoch_sample_key(epoch, sample), fields, error);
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
