#include "api/host_source.h"

#include "api/api.h"
#include "api/fields.h"

#include <inttypes.h>
#include <string.h>

typedef struct host_source {
  etude_source source;
  etude_allocator allocator;
  etude_dataset dataset;
  etude_host_fields fields;
  bool is_adopted;
} host_source;

static etude_status read_sample(const etude_source *source, int64_t sample, uint64_t key,
                                void *const *fields, etude_error *error) {
  (void)key;
  const etude_dataset *dataset = &((const host_source *)source)->dataset;
  etude_error *reason = etude_thread_error();
  reason->message[0] = '\0';
  const etude_status status = dataset->read(sample, fields, dataset->user);
  if (!status) return ETUDE_OK;
  return etude_fail(error, status, "the host could not read its sample %" PRId64 "%s%s", sample,
                    reason->message[0] ? ": " : "", reason->message);
}

static void close_source(etude_source *source) {
  host_source *self = (host_source *)source;
  const etude_allocator allocator = self->allocator;
  if (self->is_adopted) etude_call_release(self->dataset.release, self->dataset.user);
  etude_free(&allocator, self);
}

etude_status etude_host_source_open(etude_context *ctx, const etude_dataset *dataset,
                                    etude_source **out) {
  static const etude_source_functions functions = {.read = read_sample, .close = close_source};
  if (!dataset->read || dataset->samples < 1)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "a data set needs `read`, and a sample or more");
  host_source *self = etude_allocate(&ctx->allocator, 1, sizeof *self);
  if (!self) return etude_out_of_memory(ctx, "a data set");
  self->allocator = ctx->allocator;
  self->dataset = *dataset;
  const etude_status status =
      etude_read_fields(&ctx->error, dataset->fields, dataset->field_count, &self->fields);
  if (status) {
    close_source(&self->source);
    return status;
  }

  self->source = (etude_source){
      .functions = &functions,
      .references = 1,
      .samples = dataset->samples,
      .field_count = self->fields.count,
      .stays_on_thread = !dataset->is_thread_safe,
  };
  memcpy(self->source.fields, self->fields.each, sizeof self->source.fields);
  *out = &self->source;
  return ETUDE_OK;
}

void etude_host_source_adopt(etude_source *source) {
  ((host_source *)source)->is_adopted = true;
}
