#include "api/replay_buffer.h"

#include "ops/ops.h"
#include "tensor/transfer.h"

#include <string.h>

static int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static float *sample_at(const etude_replay_buffer *self, int64_t number) {
  return self->samples + (size_t)(number % self->sizes.capacity) * self->queue->width;
}

static int64_t kept(const etude_replay_buffer *self) {
  return smaller(self->total, self->sizes.capacity);
}

etude_status etude_replay_buffer_open(etude_context *ctx, etude_queue *queue,
                                      etude_replay_sizes sizes, etude_replay_buffer *out) {
  const etude_allocator *allocator = &queue->allocator;
  *out = (etude_replay_buffer){.queue = etude_queue_retain(queue), .sizes = sizes};
  if (sizes.least_fresh < 1 || sizes.least_fresh > sizes.batch || sizes.batch > sizes.capacity)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "a queue's loader needs 1 <= fresh <= batch_size <= replay");
  out->samples = etude_allocate(allocator, (size_t)sizes.capacity, queue->width * sizeof(float));
  out->chosen = etude_allocate(allocator, (size_t)sizes.batch, sizeof *out->chosen);
  out->field = etude_allocate(allocator, (size_t)sizes.batch, queue->width * sizeof(int64_t));
  if (out->samples && out->chosen && out->field) return ETUDE_OK;
  return etude_out_of_memory(ctx, "a replay buffer");
}

void etude_replay_buffer_close(etude_replay_buffer *self) {
  if (!self->queue) return;
  etude_free(&self->queue->allocator, self->samples);
  etude_free(&self->queue->allocator, self->chosen);
  etude_free(&self->queue->allocator, self->field);
  etude_queue_release(self->queue);
  *self = (etude_replay_buffer){0};
}

bool etude_replay_buffer_gather(etude_replay_buffer *self) {
  while (self->fresh < self->sizes.batch &&
         etude_ring_take(&self->queue->ring, sample_at(self, self->total))) {
    self->total++;
    self->fresh++;
  }
  return self->fresh >= self->sizes.least_fresh;
}

void etude_replay_buffer_choose(etude_replay_buffer *self, uint64_t key) {
  for (int64_t row = 0; row < self->sizes.batch; row++) {
    const uint64_t age = etude_bits_below(etude_hash(key, (uint64_t)row), (uint64_t)kept(self));
    self->chosen[row] =
        row < self->fresh ? self->total - self->fresh + row : self->total - 1 - (int64_t)age;
  }
  self->fresh = 0;
}

etude_tensor *etude_replay_buffer_field(etude_context *ctx, const etude_replay_buffer *self,
                                        int field) {
  const etude_field *fields = self->queue->fields.each;
  const etude_layout *layout = &fields[field].sample;
  const int64_t count = etude_numel(layout);
  int64_t start = 0;
  for (int before = 0; before < field; before++) start += etude_numel(&fields[before].sample);

  for (int64_t row = 0; row < self->sizes.batch; row++) {
    const float *values = sample_at(self, self->chosen[row]) + start;
    if (layout->dtype == ETUDE_FLOAT32)
      memcpy((float *)self->field + row * count, values, (size_t)count * sizeof *values);
    else
      for (int64_t i = 0; i < count; i++)
        ((int64_t *)self->field)[row * count + i] = (int64_t)values[i];
  }
  return etude_from_host(ctx, etude_field_batch(&fields[field], self->sizes.batch), self->field);
}

static etude_tensor *samples_from(etude_context *ctx, const etude_replay_buffer *self,
                                  int64_t first, int64_t count) {
  const int64_t shape[] = {count, (int64_t)self->queue->width};
  return etude_from_host(ctx, etude_row_major(ETUDE_FLOAT32, 2, shape), sample_at(self, first));
}

etude_tensor *etude_replay_buffer_save(etude_context *ctx, const etude_replay_buffer *self) {
  const int64_t oldest = self->total - kept(self);
  const int64_t wrapped = oldest % self->sizes.capacity;
  etude_tensor *older = samples_from(ctx, self, oldest, kept(self) - wrapped);
  return etude_cat(ctx, (etude_tensor *[]){older, samples_from(ctx, self, 0, wrapped)}, 2, 0);
}

etude_status etude_replay_buffer_restore(etude_context *ctx, etude_replay_buffer *self,
                                         etude_tensor *saved, int64_t fresh) {
  const etude_layout *layout = &saved->layout;
  if (layout->dtype != ETUDE_FLOAT32 || layout->rank != 2 ||
      layout->shape[1] != (int64_t)self->queue->width)
    return etude_fail(&ctx->error, ETUDE_ERR_DATA,
                      "the saved replay buffer is %s, but this queue's samples have %zu values",
                      etude_describe(layout).text, self->queue->width);
  const int64_t count = smaller(layout->shape[0], self->sizes.capacity);
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *newest = etude_slice(ctx, saved, 0, layout->shape[0] - count, count, 1);
  if (!etude_failed(ctx)) etude_abandon(ctx, etude_to_host(ctx, newest, self->samples));
  ETUDE_TRY(etude_frame_close(ctx, frame));
  self->total = count;
  self->fresh = smaller(fresh, smaller(count, self->sizes.batch));
  return ETUDE_OK;
}
