#include "logging/log_file.h"

#include "formats/os_error.h"
#include "formats/output_file.h"
#include "logging/csv.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINGER_SECONDS = 1 };

typedef struct log_file {
  etude_recipient recipient;
  int descriptor;
  size_t written; /* of the message that is being tried again */
  char path[];
} log_file;

static etude_status open_file(log_file *self, etude_error *error) {
  if (self->descriptor >= 0) return ETUDE_OK;
  if (access(self->path, F_OK) != 0) {
    etude_output_file empty;
    ETUDE_TRY(etude_output_file_open(error, self->path, &empty));
    ETUDE_TRY(etude_output_file_commit(&empty));
  }
  self->descriptor = open(self->path, O_WRONLY | O_APPEND | O_CLOEXEC);
  return self->descriptor >= 0 ? ETUDE_OK : etude_fail_os(error, "open it", self->path);
}

static void close_file(log_file *self) {
  if (self->descriptor >= 0) (void)close(self->descriptor);
  self->descriptor = -1;
}

static etude_status append(log_file *self, const etude_message *message, etude_error *error) {
  while (self->written < message->bytes) {
    const ssize_t count =
        write(self->descriptor, message->data + self->written, message->bytes - self->written);
    if (count < 0) return etude_fail_os(error, "write it", self->path);
    self->written += (size_t)count;
  }
  self->written = 0;
  return ETUDE_OK;
}

static etude_status cut(const log_file *self, int64_t bytes, etude_error *error) {
  struct stat facts;
  if (fstat(self->descriptor, &facts) != 0 ||
      (facts.st_size > bytes && ftruncate(self->descriptor, bytes) != 0))
    return etude_fail_os(error, "cut it back", self->path);
  return ETUDE_OK;
}

static etude_status receive(etude_recipient *recipient, const etude_message *message,
                            etude_reply *reply, etude_error *error) {
  (void)reply;
  log_file *self = (log_file *)recipient;
  ETUDE_TRY(open_file(self, error));
  switch (message->kind) {
  case ETUDE_LOG_CUT:
    return cut(self, message->number, error);
  case ETUDE_LOG_SYNC:
    /* A pipe or a terminal has no disk, and says so with EINVAL. */
    if (fdatasync(self->descriptor) == 0 || errno == EINVAL) return ETUDE_OK;
    return etude_fail_os(error, "save it", self->path);
  case ETUDE_LOG_RETITLE:
    close_file(self);
    return etude_csv_retitle(error, self->path, message->data, message->number);
  default:
    return append(self, message, error);
  }
}

static void close_recipient(etude_recipient *recipient) {
  close_file((log_file *)recipient);
  etude_free(&etude_system_allocator, recipient);
}

etude_status etude_log_file_open(etude_error *error, const char *path, etude_recipient **out) {
  const size_t path_bytes = strlen(path) + 1;
  log_file *self = etude_allocate(&etude_system_allocator, 1, sizeof *self + path_bytes);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a logger");
  self->recipient = (etude_recipient){receive, close_recipient, LINGER_SECONDS};
  self->descriptor = -1;
  memcpy(self->path, path, path_bytes);
  *out = &self->recipient;
  return ETUDE_OK;
}
