#include "api/queue.h"

#include "api/api.h"

#include <math.h>

enum { USUAL_CAPACITY = 1024, MOST_EVICTIONS = 4 };

static const float LARGEST_WHOLE_FLOAT = 0x1p24F;

static etude_status fill_in(etude_error *error, etude_queue *queue,
                            const etude_queue_options *options) {
  if (options->overflow != ETUDE_DROP_OLDEST && options->overflow != ETUDE_DROP_NEWEST)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "there is no overflow rule %d", options->overflow);
  ETUDE_TRY(etude_read_fields(error, options->fields, options->field_count, &queue->fields));
  for (int i = 0; i < queue->fields.count; i++) {
    const etude_field *field = &queue->fields.each[i];
    if (field->sample.dtype != ETUDE_FLOAT32 && field->sample.dtype != ETUDE_INT64)
      return etude_fail(error, ETUDE_ERR_ARGUMENT,
                        "a queue's field '%s' must be float32 or int64, but is %s", field->name,
                        etude_dtype_names[field->sample.dtype]);
    queue->width += (size_t)etude_numel(&field->sample);
  }
  const size_t capacity = options->capacity ? options->capacity : USUAL_CAPACITY;
  if (etude_ring_open(&queue->ring, &queue->allocator, capacity, queue->width * sizeof(float)))
    return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a queue of %zu samples", capacity);
}

etude_status etude_queue_open(etude_context *ctx, const etude_queue_options *options,
                              etude_queue **out) {
  etude_queue *queue = etude_allocate(&ctx->allocator, 1, sizeof *queue);
  if (!queue) return etude_out_of_memory(ctx, "a queue");
  queue->allocator = ctx->allocator;
  queue->references = 1;
  queue->overflow = options->overflow;
  (void)sem_init(&queue->bell, 0, 0);
  const etude_status status = fill_in(&ctx->error, queue, options);
  if (status)
    etude_queue_release(queue);
  else
    *out = queue;
  return status;
}

etude_queue *etude_queue_retain(etude_queue *queue) {
  queue->references++;
  return queue;
}

void etude_queue_release(etude_queue *queue) {
  if (!queue || --queue->references) return;
  const etude_allocator allocator = queue->allocator;
  (void)sem_destroy(&queue->bell);
  etude_ring_close(&queue->ring, &allocator);
  etude_free(&allocator, queue);
}

static etude_status check_sample(const etude_queue *queue, const float *values, size_t count) {
  if (count != queue->width)
    return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT,
                      "this queue's samples have %zu values, but this one has %zu", queue->width,
                      count);
  size_t at = 0;
  for (const etude_field *field = queue->fields.each; at < count; field++) {
    const bool is_integer = field->sample.dtype == ETUDE_INT64;
    for (const size_t end = at + (size_t)etude_numel(&field->sample); at < end; at++) {
      const float value = values[at];
      if (is_integer ? value == floorf(value) && fabsf(value) <= LARGEST_WHOLE_FLOAT
                     : isfinite(value))
        continue;
      return etude_fail(etude_thread_error(), ETUDE_ERR_DATA,
                        "values[%zu], in the field '%s', is not %s", at, field->name,
                        is_integer ? "a whole number up to 2^24" : "finite");
    }
  }
  return ETUDE_OK;
}

/* Others may take the room that this one has made, and the oldest sample may be half read. So that
 * a push never waits, it gives up after a few tries. */
static bool put(etude_queue *queue, const float *values) {
  for (int evictions = 0; !etude_ring_put(&queue->ring, values); evictions++) {
    if (queue->overflow == ETUDE_DROP_NEWEST || evictions == MOST_EVICTIONS) return false;
    if (etude_ring_take(&queue->ring, NULL)) queue->dropped++;
  }
  return true;
}

etude_status etude_queue_push(etude_queue *queue, const float *values, size_t count) {
  ETUDE_NEED(etude_thread_error(), queue, values);
  const etude_status status = check_sample(queue, values, count);
  if (status) {
    queue->refused++;
    return status;
  }
  queue->pushed++;
  const bool is_in = put(queue, values);
  if (atomic_exchange(&queue->is_awaited, false)) etude_queue_wake(queue);
  if (!is_in) queue->dropped++;
  if (is_in || queue->overflow == ETUDE_DROP_OLDEST) return ETUDE_OK;
  return etude_fail(etude_thread_error(), ETUDE_ERR_FULL, "the queue is full, with %zu samples",
                    queue->ring.capacity);
}

etude_status etude_queue_count(const etude_queue *queue, etude_queue_counts *counts) {
  ETUDE_NEED(etude_thread_error(), queue, counts);
  const etude_queue_counts own = {
      .pushed = queue->pushed, .dropped = queue->dropped, .refused = queue->refused};
  return ETUDE_WRITE_SIZED(etude_thread_error(), etude_queue_counts, counts, &own);
}

void etude_queue_ask_to_be_woken(etude_queue *queue) {
  while (sem_trywait(&queue->bell) == 0) continue;
  (void)atomic_exchange(&queue->is_awaited, true);
}

void etude_queue_sleep(etude_queue *queue) {
  (void)sem_wait(&queue->bell);
}

void etude_queue_wake(etude_queue *queue) {
  (void)sem_post(&queue->bell);
}
