#include "logging/outbox.h"

#include "base/background.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum { PIECE_BYTES = 64 << 10, RETRY_SECONDS = 1 };

typedef struct envelope {
  struct envelope *next;
  etude_message message;
  size_t capacity;
  char data[];
} envelope;

struct etude_outbox {
  etude_recipient *recipient;
  pthread_t thread;
  etude_reply replies; /* the thread's while a message is undelivered */
  etude_error first_failure;
  atomic_bool has_failed;

  pthread_mutex_t lock; /* guards the rest */
  pthread_cond_t has_work, has_progress;
  envelope *first, *last;
  size_t held_bytes; /* the envelope being delivered counts too */
  bool hurried, failing, closing, abandoned;
};

const char *etude_message_next_field(const etude_message *message, const char *field) {
  const char *end = field + strlen(field);
  return end < message->data + message->bytes ? end + 1 : end;
}

bool etude_reply_append(etude_reply *reply, const void *data, size_t bytes) {
  if (!ETUDE_RESERVE(&etude_system_allocator, reply, bytes + 1)) return false;
  memcpy(reply->items + reply->count, data, bytes);
  reply->count += bytes;
  return true;
}

static bool wait_until(etude_outbox *self, pthread_cond_t *event, const struct timespec *deadline) {
  return pthread_cond_timedwait(event, &self->lock, deadline) != ETIMEDOUT;
}

static void destroy(etude_outbox *self) {
  while (self->first) {
    envelope *next = self->first->next;
    etude_free(&etude_system_allocator, self->first);
    self->first = next;
  }
  self->recipient->close(self->recipient);
  (void)pthread_cond_destroy(&self->has_work);
  (void)pthread_cond_destroy(&self->has_progress);
  (void)pthread_mutex_destroy(&self->lock);
  etude_free(&etude_system_allocator, self->replies.items);
  etude_free(&etude_system_allocator, self);
}

/* Called with the lock held. */
static void deliver(etude_outbox *self, const etude_message *message) {
  while (!self->closing) {
    etude_error error;
    (void)pthread_mutex_unlock(&self->lock);
    const etude_status status =
        self->recipient->receive(self->recipient, message, &self->replies, &error);
    (void)pthread_mutex_lock(&self->lock);
    self->failing = status != ETUDE_OK;
    if (!status) return;

    if (!atomic_load(&self->has_failed)) self->first_failure = error;
    atomic_store(&self->has_failed, true);
    (void)pthread_cond_broadcast(&self->has_progress);
    const struct timespec deadline = etude_deadline_after(RETRY_SECONDS);
    while (!self->closing && wait_until(self, &self->has_work, &deadline)) continue;
  }
}

static void deliver_all(etude_outbox *self) {
  while (self->first && !self->closing) {
    envelope *taken = self->first;
    self->first = taken->next;
    if (!self->first) self->last = NULL;
    deliver(self, &taken->message);
    self->held_bytes -= sizeof *taken + taken->capacity;
    etude_free(&etude_system_allocator, taken);
  }
  self->hurried = false;
  (void)pthread_cond_broadcast(&self->has_progress);
}

static void *serve(void *argument) {
  etude_outbox *self = argument;
  (void)pthread_setname_np(pthread_self(), "etude-logger");
  (void)pthread_mutex_lock(&self->lock);
  while (!self->closing) {
    if (!self->first) {
      (void)pthread_cond_wait(&self->has_work, &self->lock); /* idle, and closing ends it */
      continue;
    }
    const struct timespec deadline = etude_deadline_after(self->recipient->linger_seconds);
    while (!self->hurried && !self->closing && wait_until(self, &self->has_work, &deadline))
      continue;
    deliver_all(self);
  }
  const bool abandoned = self->abandoned;
  (void)pthread_mutex_unlock(&self->lock);
  if (abandoned) destroy(self);
  return NULL;
}

etude_status etude_outbox_open(etude_error *error, etude_recipient *recipient, etude_outbox **out) {
  etude_outbox *self = etude_allocate(&etude_system_allocator, 1, sizeof *self);
  if (!self) {
    recipient->close(recipient);
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a logger");
  }
  self->recipient = recipient;
  (void)pthread_mutex_init(&self->lock, NULL);
  etude_init_timed_condition(&self->has_work);
  etude_init_timed_condition(&self->has_progress);
  if (!etude_start_background(&self->thread, serve, self)) {
    destroy(self);
    return etude_fail(error, ETUDE_ERR_DEVICE, "the system refused a thread for a logger");
  }
  *out = self;
  return ETUDE_OK;
}

/* The last envelope, if the message can join it, and otherwise a new one or NULL. */
static envelope *envelope_for(etude_outbox *self, const etude_message *message) {
  const bool joins = message->kind == ETUDE_MESSAGE_APPEND;
  envelope *last = self->last;
  if (joins && last && last->message.kind == message->kind &&
      last->capacity - last->message.bytes >= message->bytes)
    return last;

  const size_t capacity = joins && message->bytes < PIECE_BYTES ? PIECE_BYTES : message->bytes;
  const size_t bytes = sizeof(envelope) + capacity;
  if (bytes > ETUDE_OUTBOX_BYTES - self->held_bytes) return NULL;
  envelope *added = etude_allocate_aligned(&etude_system_allocator, bytes + 1, _Alignof(envelope));
  if (!added) return NULL;
  *added = (envelope){NULL, {message->kind, message->number, added->data, 0}, capacity};

  if (self->held_bytes > ETUDE_OUTBOX_BYTES / 4) self->hurried = true;
  if (!last || self->hurried) (void)pthread_cond_signal(&self->has_work);
  *(last ? &last->next : &self->first) = added;
  self->last = added;
  self->held_bytes += bytes;
  return added;
}

bool etude_outbox_post(etude_outbox *self, const etude_message *message) {
  (void)pthread_mutex_lock(&self->lock);
  envelope *into = envelope_for(self, message);
  if (into) {
    memcpy(into->data + into->message.bytes, message->data, message->bytes);
    into->message.bytes += message->bytes;
    into->data[into->message.bytes] = '\0';
  }
  (void)pthread_mutex_unlock(&self->lock);
  return into != NULL;
}

bool etude_outbox_flush(etude_outbox *self, double seconds) {
  const struct timespec deadline = etude_deadline_after(seconds);
  (void)pthread_mutex_lock(&self->lock);
  self->hurried = self->held_bytes > 0;
  if (self->hurried) (void)pthread_cond_signal(&self->has_work);
  while (seconds > 0 && self->held_bytes > 0 && !self->failing &&
         wait_until(self, &self->has_progress, &deadline))
    continue;
  const bool delivered = self->held_bytes == 0;
  (void)pthread_mutex_unlock(&self->lock);
  return delivered;
}

const char *etude_outbox_failure(etude_outbox *self) {
  return atomic_load(&self->has_failed) ? self->first_failure.message : NULL;
}

const etude_reply *etude_outbox_replies(etude_outbox *self) {
  (void)pthread_mutex_lock(&self->lock);
  const bool idle = self->held_bytes == 0;
  (void)pthread_mutex_unlock(&self->lock);
  return idle ? &self->replies : NULL;
}

void etude_outbox_drop_replies(etude_outbox *self) {
  if (etude_outbox_replies(self)) self->replies.count = 0;
}

void etude_outbox_close(etude_outbox *self, double seconds) {
  if (!self) return;
  const bool delivered = etude_outbox_flush(self, seconds);
  const pthread_t thread = self->thread;
  (void)pthread_mutex_lock(&self->lock);
  self->closing = true;
  self->abandoned = !delivered;
  (void)pthread_cond_signal(&self->has_work);
  (void)pthread_mutex_unlock(&self->lock);
  if (!delivered) {
    (void)pthread_detach(thread);
    return;
  }
  (void)pthread_join(thread, NULL);
  destroy(self);
}
