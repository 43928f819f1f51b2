#include "streaming/samples.h"

#include "data/source.h"
#include "images/image_source.h"
#include "mds/shard.h"

#include <inttypes.h>

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a batch");
}

static void *take(etude_samples *self, int64_t count, size_t item_bytes) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) return NULL;
  return etude_scratch_take(&self->memory, bytes);
}

etude_status etude_samples_open(const etude_stream_set *set, etude_error *error, int64_t capacity,
                                etude_samples **out) {
  const int fields = set->settings.field_count;
  etude_samples *self = etude_allocate(set->memory.allocator, 1, sizeof *self);
  if (!self) return out_of_memory(error);
  *self = (etude_samples){{set->memory.allocator, error, NULL}, set, .capacity = capacity};
  self->ids = take(self, capacity, sizeof *self->ids);
  self->values = take(self, capacity, (size_t)fields * sizeof *self->values);
  self->stacks = take(self, fields, sizeof *self->stacks);
  self->cells = take(self, set->most_columns, sizeof *self->cells);
  if (!self->ids || !self->values || !self->stacks || !self->cells) {
    etude_samples_close(self);
    return out_of_memory(error);
  }
  memset(self->stacks, 0, (size_t)fields * sizeof *self->stacks);
  *out = self;
  return ETUDE_OK;
}

void etude_samples_close(etude_samples *samples) {
  if (!samples) return;
  etude_scratch_release(&samples->memory);
  etude_free(samples->memory.allocator, samples);
}

/* The first may be far larger than the rest, so it is no failure if so many of it do not fit. */
static void begin_stack(etude_samples *self, const etude_mds_value *first,
                        etude_field_stack *stack) {
  if (first->kind == ETUDE_MDS_TENSOR)
    stack->row = first->layout;
  else if (first->kind == ETUDE_MDS_INTEGER || first->kind == ETUDE_MDS_REAL)
    stack->row.dtype = first->kind == ETUDE_MDS_REAL ? ETUDE_FLOAT32 : ETUDE_INT64;
  else
    return;
  stack->elements = take(self, self->capacity, etude_field_bytes(&(etude_field){"", stack->row}));
}

/* Takes the value's data out of its shard. A tensor that joins the stack has its one copy there. */
static etude_status settle(etude_samples *self, int field, etude_mds_value *value) {
  etude_field_stack *stack = &self->stacks[field];
  if (self->rows == 0) begin_stack(self, value, stack);
  if (value->kind != self->values[field].kind ||
      (value->kind == ETUDE_MDS_TENSOR && (value->layout.dtype != stack->row.dtype ||
                                           !etude_same_placement(&value->layout, &stack->row))))
    stack->elements = NULL;
  if (!stack->elements) return etude_mds_keep(&self->memory, value);

  if (value->kind == ETUDE_MDS_INTEGER)
    ((int64_t *)stack->elements)[self->rows] = value->integer;
  else if (value->kind == ETUDE_MDS_REAL)
    ((float *)stack->elements)[self->rows] = (float)value->real;
  else
    value->data = memcpy((char *)stack->elements + (size_t)self->rows * value->bytes, value->data,
                         value->bytes);
  return ETUDE_OK;
}

/* One sample on its way. */
typedef struct decoding {
  etude_scratch scratch;
  const etude_mds_schema *schema;
  const int *columns;
  const etude_mds_bytes *cells;
  etude_mds_value *values;
  int field; /* the one to blame */
} decoding;

static const etude_mds_encoding *turn_to(decoding *self, int field, etude_mds_bytes *cell) {
  self->field = field;
  *cell = self->cells[self->columns[field]];
  return &self->schema->columns[self->columns[field]].encoding;
}

static etude_status add_mask(decoding *self, const etude_stream_transform *transform,
                             etude_picture *picture) {
  etude_mds_bytes cell;
  const etude_mds_encoding *encoding = turn_to(self, transform->mask_field, &cell);
  etude_pixels *mask = &picture->mask;
  ETUDE_TRY(etude_mds_mask(&self->scratch, encoding, cell, mask));
  if (mask->width != etude_picture_width(picture) || mask->height != etude_picture_height(picture))
    return etude_fail(self->scratch.error, ETUDE_ERR_DATA,
                      "the mask is %d by %d pixels, but its image %d by %d", mask->width,
                      mask->height, etude_picture_width(picture), etude_picture_height(picture));
  for (int y = 0; y < mask->height; y++) {
    int32_t *row = etude_mask_row(mask, y);
    for (int x = 0; x < mask->width; x++)
      if (row[x] == transform->ignore_index) row[x] = ETUDE_MASK_IGNORED;
  }
  self->field = transform->image_field;
  return ETUDE_OK;
}

static etude_mds_value tensor_of(etude_layout layout, const void *elements) {
  return (etude_mds_value){ETUDE_MDS_TENSOR, .bytes = etude_field_bytes(&(etude_field){"", layout}),
                           .data = elements, .layout = layout};
}

static etude_status transform_image(decoding *self, const etude_stream_transform *transform,
                                    const etude_draws *draws) {
  etude_mds_bytes cell;
  etude_picture picture;
  etude_image_result result;
  const etude_mds_encoding *encoding = turn_to(self, transform->image_field, &cell);
  ETUDE_TRY(etude_mds_picture(&self->scratch, encoding, cell, transform->channels, &picture));
  if (transform->mask_field != ETUDE_NO_FIELD) ETUDE_TRY(add_mask(self, transform, &picture));
  ETUDE_TRY(etude_run_chain(&picture, transform->steps, 0, transform->step_count, draws));
  ETUDE_TRY(etude_image_result_of(&picture, &result));
  self->values[transform->image_field] = tensor_of(result.input_layout, result.input);
  if (result.mask) self->values[transform->mask_field] = tensor_of(result.mask_layout, result.mask);
  return ETUDE_OK;
}

static etude_status decode(etude_samples *self, decoding *own, const etude_draws *draws) {
  const etude_stream_transform *transform = &self->set->settings.transform;
  if (transform->image_field != ETUDE_NO_FIELD) ETUDE_TRY(transform_image(own, transform, draws));
  for (int field = 0; field < self->set->settings.field_count; field++) {
    etude_mds_bytes cell;
    const etude_mds_encoding *encoding = turn_to(own, field, &cell);
    if (field != transform->image_field && field != transform->mask_field)
      ETUDE_TRY(etude_mds_decode(&own->scratch, encoding, cell, &own->values[field]));
    ETUDE_TRY(settle(self, field, &own->values[field]));
  }
  return ETUDE_OK;
}

etude_status etude_samples_add(etude_samples *samples, etude_error *error, etude_stream_place place,
                               etude_mds_bytes sample, const etude_draws *draws) {
  const etude_stream_settings *settings = &samples->set->settings;
  const etude_mds_index *index = place.shard->stream->index;
  decoding own = {.scratch = {.allocator = samples->memory.allocator, .error = error},
                  .schema = &index->schemas.items[place.shard->entry->schema],
                  .columns = place.shard->columns,
                  .cells = samples->cells,
                  .values = samples->values + samples->rows * settings->field_count};
  samples->memory.error = error;
  etude_status status = ETUDE_OK;
  if (!etude_mds_split(own.schema, sample, samples->cells))
    status = etude_fail(error, ETUDE_ERR_DATA, "its length is out of range");
  if (!status) status = decode(samples, &own, draws);
  etude_scratch_release(&own.scratch);
  if (status)
    return etude_fail(error, status, "%s/%s: its sample %" PRId64 ", column '%s': %s",
                      index->store->address, etude_mds_stored_file(place.shard->entry)->name,
                      place.sample + 1, settings->fields[own.field].column, error->message);
  samples->ids[samples->rows++] = place.id;
  return ETUDE_OK;
}
