#include "images/image_source.h"

#include "images/image_cache.h"
#include "images/image_file.h"

#include <inttypes.h>
#include <string.h>

enum { INPUT, TARGET };
enum { STEADY_STREAM = 5 }; /* after those of data/epoch.c */

typedef struct image_source {
  etude_source base;
  etude_image_set *set;
  etude_image_cache *cache;
  etude_image_step steps[ETUDE_MAX_STEPS];
  int step_count, cached_steps;
  etude_image_sample samples[];
} image_source;

etude_draws etude_draws_in_epoch(const etude_epoch *epoch, int64_t sample) {
  return (etude_draws){
      .key = etude_epoch_sample_key(epoch, sample),
      .steady_key = etude_hash(etude_hash(epoch->seed, STEADY_STREAM), (uint64_t)sample),
      .epoch = epoch->number,
  };
}

static etude_status blame(const image_source *self, int64_t sample, etude_error *error,
                          etude_status status) {
  const char *path = self->set->entries.items[self->samples[sample].entry].path;
  return path ? etude_blame_file(error, path, status) : status;
}

static etude_status transform(const image_source *self, int64_t sample, const etude_draws *draws,
                              etude_scratch *scratch, etude_picture *picture) {
  etude_status status = ETUDE_OK;
  if (!self->cache || !etude_image_cache_find(self->cache, sample, scratch, picture)) {
    ETUDE_TRY(etude_image_set_open(self->set, self->samples[sample].entry, scratch, picture));
    status = etude_run_chain(picture, self->steps, 0, self->cached_steps, draws);
    if (!status && self->cache) status = etude_image_cache_offer(self->cache, sample, picture);
  }
  if (!status)
    status = etude_run_chain(picture, self->steps, self->cached_steps, self->step_count, draws);
  return blame(self, sample, scratch->error, status);
}

static etude_layout input_layout(const etude_picture *picture) {
  const int64_t channels = picture->channels;
  const int64_t width = etude_picture_width(picture);
  return (etude_layout){ETUDE_FLOAT32, 3, .shape = {channels, etude_picture_height(picture), width},
                        .strides = {1, width * channels, channels}};
}

static etude_layout mask_layout(const etude_picture *picture) {
  return etude_row_major(ETUDE_INT64, 2, (int64_t[]){picture->mask.height, picture->mask.width});
}

etude_status etude_image_result_of(etude_picture *picture, etude_image_result *out) {
  *out = (etude_image_result){input_layout(picture), mask_layout(picture), NULL, NULL};
  const size_t inputs = (size_t)etude_numel(&out->input_layout);
  out->input = etude_scratch_take(picture->scratch, inputs * sizeof *out->input);
  if (!out->input) return ETUDE_ERR_MEMORY;
  if (picture->mask.data) {
    const size_t pixels = (size_t)etude_numel(&out->mask_layout);
    out->mask = etude_scratch_take(picture->scratch, pixels * sizeof *out->mask);
    if (!out->mask) return ETUDE_ERR_MEMORY;
    etude_picture_write_mask(picture, out->mask);
  }
  return etude_picture_write(picture, out->input);
}

etude_status etude_image_source_get(const etude_source *source, int64_t sample,
                                    const etude_draws *draws, etude_scratch *scratch,
                                    etude_image_result *out) {
  const image_source *self = (const image_source *)source;
  etude_picture picture;
  ETUDE_TRY(transform(self, sample, draws, scratch, &picture));
  return blame(self, sample, scratch->error, etude_image_result_of(&picture, out));
}

static etude_status write_fields(const image_source *self, int64_t sample, etude_picture *picture,
                                 void *const *fields) {
  const etude_layout *wanted = &self->base.fields[INPUT].sample;
  const etude_layout own = input_layout(picture);
  if (!etude_same_shape(&own, wanted))
    return etude_fail(picture->scratch->error, ETUDE_ERR_DATA,
                      "it comes out %" PRId64 " wide and %" PRId64 " high, and sample 1 %" PRId64
                      " wide and %" PRId64 " high, but a batch needs one size; add "
                      "Resize({ height, width }) to the transform, or a crop such as "
                      "CenterCrop(size)",
                      own.shape[2], own.shape[1], wanted->shape[2], wanted->shape[1]);
  if (picture->mask.data)
    etude_picture_write_mask(picture, fields[TARGET]);
  else if (self->base.field_count > TARGET)
    *(int64_t *)fields[TARGET] = self->samples[sample].label;
  return etude_picture_write(picture, fields[INPUT]);
}

static etude_status read_in_epoch(const etude_source *source, const etude_epoch *epoch,
                                  int64_t sample, void *const *fields, etude_error *error) {
  const image_source *self = (const image_source *)source;
  const etude_draws draws = etude_draws_in_epoch(epoch, sample);
  etude_scratch scratch = {.allocator = self->set->allocator, .error = error};
  etude_picture picture;
  etude_status status = transform(self, sample, &draws, &scratch, &picture);
  if (!status) status = blame(self, sample, error, write_fields(self, sample, &picture, fields));
  etude_scratch_release(&scratch);
  return status;
}

static void close_source(etude_source *source) {
  image_source *self = (image_source *)source;
  const etude_allocator *allocator = self->set->allocator;
  etude_image_cache_free(self->cache);
  etude_image_set_release(self->set);
  etude_free(allocator, self);
}

static const etude_source_functions functions = {.read_in_epoch = read_in_epoch,
                                                 .close = close_source};

static etude_status describe_fields(image_source *self, etude_error *error, bool has_labels) {
  etude_scratch scratch = {.allocator = self->set->allocator, .error = error};
  etude_picture picture;
  const etude_status status = transform(self, 0, &(etude_draws){0}, &scratch, &picture);
  if (!status) {
    const bool has_mask = picture.mask.data != NULL;
    const etude_layout target =
        has_mask ? mask_layout(&picture) : (etude_layout){.dtype = ETUDE_INT64};
    self->base.fields[INPUT] = (etude_field){"input", input_layout(&picture)};
    self->base.fields[TARGET] = (etude_field){"target", target};
    self->base.field_count = has_mask || has_labels ? 2 : 1;
  }
  etude_scratch_release(&scratch);
  return status;
}

etude_status etude_image_source_open(etude_error *error, const etude_image_source_options *options,
                                     etude_source **out) {
  const etude_allocator *allocator = options->set->allocator;
  const int64_t count = options->sample_count;
  const size_t sample_bytes = (size_t)count * sizeof *options->samples;
  image_source *self = etude_allocate(allocator, 1, sizeof *self + sample_bytes);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a data set");
  self->base = (etude_source){.functions = &functions, .references = 1, .samples = count};
  self->set = options->set;
  self->set->references++;
  memcpy(self->samples, options->samples, sample_bytes);
  self->step_count = options->step_count;
  for (int i = 0; i < self->step_count; i++) {
    self->steps[i] = options->steps[i];
    if (self->cached_steps == i && self->steps[i].kind->is_cacheable) self->cached_steps++;
  }

  etude_status status = describe_fields(self, error, options->has_labels);
  if (!status && options->cache_bytes > 0) {
    self->cache = etude_image_cache_new(allocator, count, options->cache_bytes);
    if (!self->cache) status = etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a cache");
  }
  if (status)
    close_source(&self->base);
  else
    *out = &self->base;
  return status;
}
