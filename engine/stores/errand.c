#include "stores/errand.h"

#include "base/background.h"
#include "formats/regular_file.h"

#include <string.h>

static const double FOLLOWING_SECONDS = 0.05; /* between looks at whether it is cancelled */

typedef struct step {
  char *name, *path;
  etude_safetensors_image contents; /* plain bytes are an image that needs no seal */
} step;

struct etude_errand {
  const etude_allocator *allocator;
  etude_store *store;
  ETUDE_LIST(step) steps;
  ETUDE_LIST(etude_errand *) earlier;
  atomic_int references; /* the owner's, and one for each errand that waits for it */
  atomic_bool cancelled;
  bool has_started;
  pthread_t thread;

  pthread_mutex_t lock;
  pthread_cond_t has_ended;
  bool ended; /* under the lock; the two below may be read once it is set */
  etude_status status;
  etude_error error;
};

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for an upload");
}

etude_status etude_errand_open(etude_store *store, etude_error *error, etude_errand **out) {
  etude_errand *self = etude_allocate(store->allocator, 1, sizeof *self);
  if (!self) return out_of_memory(error);
  self->allocator = store->allocator;
  self->store = etude_store_retain(store);
  atomic_init(&self->references, 1);
  (void)pthread_mutex_init(&self->lock, NULL);
  etude_init_timed_condition(&self->has_ended);
  *out = self;
  return ETUDE_OK;
}

static void release(etude_errand *self) {
  if (atomic_fetch_sub(&self->references, 1) > 1) return;
  (void)pthread_cond_destroy(&self->has_ended);
  (void)pthread_mutex_destroy(&self->lock);
  etude_free(self->allocator, self);
}

static bool copy(const etude_errand *self, const void *data, size_t bytes, char **out) {
  *out = etude_allocate_aligned(self->allocator, bytes, sizeof(void *));
  if (*out) memcpy(*out, data, bytes);
  return *out != NULL;
}

static void drop_step(const etude_errand *self, step *own) {
  etude_free(self->allocator, own->name);
  etude_free(self->allocator, own->path);
  etude_free(self->allocator, own->contents.contents);
  *own = (step){0};
}

etude_status etude_errand_add(etude_errand *errand, etude_error *error,
                              const etude_errand_step *given) {
  step own = {.contents.bytes = given->bytes};
  if (!ETUDE_RESERVE(errand->allocator, &errand->steps, 1) ||
      !copy(errand, given->name, strlen(given->name) + 1, &own.name) ||
      (given->path && !copy(errand, given->path, strlen(given->path) + 1, &own.path)) ||
      (given->data && !copy(errand, given->data, given->bytes, &own.contents.contents))) {
    drop_step(errand, &own);
    return out_of_memory(error);
  }
  if (given->image) {
    own.contents = *given->image;
    given->image->contents = NULL;
  }
  errand->steps.items[errand->steps.count++] = own;
  return ETUDE_OK;
}

etude_status etude_errand_follow(etude_errand *errand, etude_error *error, etude_errand *earlier) {
  if (!ETUDE_RESERVE(errand->allocator, &errand->earlier, 1)) return out_of_memory(error);
  atomic_fetch_add(&earlier->references, 1);
  errand->earlier.items[errand->earlier.count++] = earlier;
  return ETUDE_OK;
}

static etude_status send_file(etude_store *store, etude_store_call *call, const step *own) {
  etude_regular_file file;
  ETUDE_TRY(etude_regular_file_open(call->error, own->path, &file));
  const etude_payload payload = {NULL, file.descriptor, (int64_t)file.bytes};
  const etude_status status = etude_store_write(store, call, own->name, &payload);
  etude_regular_file_close(&file);
  return status;
}

static etude_status take_step(etude_errand *self, step *own) {
  etude_store_call call = {.error = &self->error, .cancelled = &self->cancelled};
  if (atomic_load(&self->cancelled))
    return etude_fail(&self->error, ETUDE_ERR_IO, "%s: the upload was cancelled", own->name);
  if (own->path) return send_file(self->store, &call, own);
  if (!own->contents.contents) return etude_store_remove(self->store, &call, own->name);
  etude_safetensors_seal(&own->contents);
  const etude_payload payload = {own->contents.contents, -1, (int64_t)own->contents.bytes};
  return etude_store_write(self->store, &call, own->name, &payload);
}

static void let_go_of_earlier(etude_errand *self) {
  while (self->earlier.count) release(self->earlier.items[--self->earlier.count]);
}

static void *run(void *argument) {
  etude_errand *self = argument;
  (void)pthread_setname_np(pthread_self(), "etude-upload");
  for (size_t i = 0; i < self->earlier.count && !atomic_load(&self->cancelled);)
    i += etude_errand_wait(self->earlier.items[i], FOLLOWING_SECONDS);
  let_go_of_earlier(self);
  for (size_t i = 0; i < self->steps.count; i++) {
    if (!self->status) self->status = take_step(self, &self->steps.items[i]);
    drop_step(self, &self->steps.items[i]);
  }

  (void)pthread_mutex_lock(&self->lock);
  self->ended = true;
  (void)pthread_cond_broadcast(&self->has_ended);
  (void)pthread_mutex_unlock(&self->lock);
  return NULL;
}

etude_status etude_errand_start(etude_errand *errand, etude_error *error) {
  errand->has_started = etude_start_background(&errand->thread, run, errand);
  if (errand->has_started) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE, "cannot start a thread for an upload");
}

bool etude_errand_wait(etude_errand *errand, double seconds) {
  const struct timespec deadline = etude_deadline_after(seconds);
  (void)pthread_mutex_lock(&errand->lock);
  for (int late = seconds <= 0; !errand->ended && !late;)
    late = pthread_cond_timedwait(&errand->has_ended, &errand->lock, &deadline);
  const bool ended = errand->ended;
  (void)pthread_mutex_unlock(&errand->lock);
  return ended;
}

const char *etude_errand_failure(const etude_errand *errand) {
  return errand->status ? errand->error.message : NULL;
}

const char *etude_errand_address(const etude_errand *errand) {
  return errand->store->address;
}

void etude_errand_close(etude_errand *errand) {
  if (!errand) return;
  atomic_store(&errand->cancelled, true);
  if (errand->has_started) (void)pthread_join(errand->thread, NULL);
  let_go_of_earlier(errand);
  for (size_t i = 0; i < errand->steps.count; i++) drop_step(errand, &errand->steps.items[i]);
  etude_free(errand->allocator, errand->steps.items);
  etude_free(errand->allocator, errand->earlier.items);
  etude_store_release(errand->store);
  release(errand);
}
