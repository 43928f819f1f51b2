#include "data/idx_source.h"

#include "formats/idx.h"

#include <inttypes.h>

enum { INPUT, TARGET, FIELD_COUNT };

typedef struct idx_source {
  etude_source base;
  const etude_allocator *allocator;
  etude_idx files[FIELD_COUNT];
} idx_source;

/* Multiplying by 1 / 255 would round some values differently from PyTorch. */
static void scale_pixels(float *restrict out, const unsigned char *restrict pixels, int64_t count) {
  for (int64_t i = 0; i < count; i++) out[i] = (float)pixels[i] / 255.0F;
}

static etude_status read_sample(const etude_source *source, int64_t sample, uint64_t key,
                                void *const *fields, etude_error *error) {
  (void)key;
  (void)error;
  const idx_source *self = (const idx_source *)source;
  for (int field = 0; field < FIELD_COUNT; field++) {
    const etude_idx *file = &self->files[field];
    const etude_layout *layout = &source->fields[field].sample;
    const int64_t count = etude_numel(layout);
    const int64_t first = sample * count;
    if (field == INPUT && file->type == ETUDE_IDX_UINT8) {
      scale_pixels(fields[field], file->elements + first, count);
      continue;
    }
    for (int64_t i = 0; i < count; i++)
      etude_store_real(layout->dtype, fields[field], i, etude_idx_element(file, first + i));
  }
  return ETUDE_OK;
}

static void close_source(etude_source *source) {
  idx_source *self = (idx_source *)source;
  for (int field = 0; field < FIELD_COUNT; field++)
    etude_idx_release(self->allocator, &self->files[field]);
  etude_free(self->allocator, self);
}

static const etude_source_functions functions = {.read = read_sample, .close = close_source};

static etude_layout image_layout(const etude_idx *images) {
  if (images->rank != 3) return etude_row_major(ETUDE_FLOAT32, images->rank - 1, images->shape + 1);
  return etude_row_major(ETUDE_FLOAT32, 3, (int64_t[]){1, images->shape[1], images->shape[2]});
}

static etude_layout label_layout(const etude_idx *labels) {
  const bool is_float = labels->type == ETUDE_IDX_FLOAT32 || labels->type == ETUDE_IDX_FLOAT64;
  return etude_row_major(is_float ? ETUDE_FLOAT32 : ETUDE_INT64, labels->rank - 1,
                         labels->shape + 1);
}

static etude_status load(idx_source *self, etude_error *error, const char *images_path,
                         const char *labels_path) {
  etude_idx *images = &self->files[INPUT];
  etude_idx *labels = &self->files[TARGET];
  ETUDE_TRY(etude_idx_read(self->allocator, error, labels_path, labels));
  ETUDE_TRY(etude_idx_read(self->allocator, error, images_path, images));
  if (images->rank == 1)
    return etude_fail(
        error, ETUDE_ERR_DATA,
        "%s: images are needed, but it holds one number for each sample, as labels do",
        images_path);
  if (images->shape[0] != labels->shape[0])
    return etude_fail(error, ETUDE_ERR_DATA,
                      "%s holds %" PRId64 " images, but %s holds %" PRId64 " labels", images_path,
                      images->shape[0], labels_path, labels->shape[0]);

  self->base.samples = images->shape[0];
  self->base.fields[INPUT] = (etude_field){"input", image_layout(images)};
  self->base.fields[TARGET] = (etude_field){"target", label_layout(labels)};
  return ETUDE_OK;
}

etude_status etude_idx_source_open(const etude_allocator *allocator, etude_error *error,
                                   const char *images_path, const char *labels_path,
                                   etude_source **out) {
  idx_source *self = etude_allocate(allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a data set");
  self->base = (etude_source){.functions = &functions, .references = 1, .field_count = FIELD_COUNT};
  self->allocator = allocator;

  const etude_status status = load(self, error, images_path, labels_path);
  if (status)
    close_source(&self->base);
  else
    *out = &self->base;
  return status;
}
