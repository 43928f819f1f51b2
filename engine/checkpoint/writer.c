#include "checkpoint/writer.h"

#include "base/background.h"
#include "checkpoint/folder.h"
#include "formats/output_file.h"

#include <stdatomic.h>
#include <string.h>

/* A thread that is stuck on a dead disk may outlive its owner, so it borrows nothing. */
struct etude_writer {
  etude_allocator allocator;
  etude_safetensors_image image;
  struct timespec deadline;
  pthread_t thread;
  atomic_int references;
  atomic_bool given_up;

  pthread_mutex_t lock;
  pthread_cond_t has_finished;
  bool finished; /* under the lock; the two below may be read once it is set */
  etude_status status;
  etude_error error;
  char path[];
};

static void release(etude_writer *self) {
  if (atomic_fetch_sub(&self->references, 1) > 1) return;
  const etude_allocator allocator = self->allocator;
  (void)pthread_cond_destroy(&self->has_finished);
  (void)pthread_mutex_destroy(&self->lock);
  etude_free(&allocator, self);
}

static etude_status write_file(etude_writer *self) {
  etude_safetensors_seal(&self->image);
  etude_output_file file;
  ETUDE_TRY(etude_output_file_open(&self->error, self->path, &file));
  const etude_status status =
      etude_output_file_write(&file, self->image.contents, self->image.bytes);
  if (status || atomic_load(&self->given_up)) {
    etude_output_file_discard(&file);
    return status;
  }
  ETUDE_TRY(etude_output_file_commit(&file));
  return etude_sync_folder_of(&self->error, self->path);
}

static void *run(void *argument) {
  etude_writer *self = argument;
  (void)pthread_setname_np(pthread_self(), "etude-writer");
  self->status = write_file(self);
  etude_free(&self->allocator, self->image.contents);

  (void)pthread_mutex_lock(&self->lock);
  self->finished = true;
  (void)pthread_cond_signal(&self->has_finished);
  (void)pthread_mutex_unlock(&self->lock);
  release(self);
  return NULL;
}

etude_status etude_writer_start(const etude_allocator *allocator, etude_error *error,
                                etude_safetensors_image image, const char *path,
                                double timeout_seconds, etude_writer **out) {
  const size_t path_bytes = strlen(path) + 1;
  etude_writer *self = etude_allocate(allocator, 1, sizeof *self + path_bytes);
  if (self) {
    self->allocator = *allocator;
    self->image = image;
    self->deadline = etude_deadline_after(timeout_seconds);
    atomic_init(&self->references, 2);
    memcpy(self->path, path, path_bytes);
    (void)pthread_mutex_init(&self->lock, NULL);
    etude_init_timed_condition(&self->has_finished);
    if (etude_start_background(&self->thread, run, self)) {
      *out = self;
      return ETUDE_OK;
    }
  }
  etude_free(allocator, self);
  etude_free(allocator, image.contents);
  return etude_fail(error, ETUDE_ERR_DEVICE, "%s: cannot start a thread to write it", path);
}

static bool finishes_by(etude_writer *self, const struct timespec *limit) {
  (void)pthread_mutex_lock(&self->lock);
  for (int late = !limit; !self->finished && !late;)
    late = pthread_cond_timedwait(&self->has_finished, &self->lock, limit);
  const bool finished = self->finished;
  if (limit && !finished) atomic_store(&self->given_up, true);
  (void)pthread_mutex_unlock(&self->lock);
  return finished;
}

bool etude_writer_is_settled(etude_writer *writer) {
  return finishes_by(writer, NULL) || etude_deadline_after(0).tv_sec > writer->deadline.tv_sec;
}

etude_status etude_writer_wait(etude_writer *writer, etude_error *error) {
  if (!finishes_by(writer, &writer->deadline) || atomic_load(&writer->given_up))
    return etude_fail(error, ETUDE_ERR_IO, "%s: cannot save it: the disk did not answer in time",
                      writer->path);
  if (writer->status) *error = writer->error;
  return writer->status;
}

void etude_writer_close(etude_writer *writer) {
  if (!writer) return;
  if (finishes_by(writer, &writer->deadline))
    (void)pthread_join(writer->thread, NULL);
  else
    (void)pthread_detach(writer->thread);
  release(writer);
}
