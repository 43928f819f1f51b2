#include "formats/regular_file.h"

#include "formats/os_error.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

etude_status etude_check_regular(etude_error *error, const char *path, mode_t mode) {
  if (S_ISREG(mode)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_IO, "%s: this is %s, not a regular file", path,
                    S_ISDIR(mode) ? "a folder" : "a pipe or a device");
}

static etude_status measure(etude_regular_file *file, etude_error *error) {
  struct stat facts;
  if (fstat(file->descriptor, &facts) != 0) return etude_fail_os(error, "open it", file->path);
  file->bytes = (uint64_t)facts.st_size;
  file->written = facts.st_mtim;
  return etude_check_regular(error, file->path, facts.st_mode);
}

etude_status etude_regular_file_open(etude_error *error, const char *path,
                                     etude_regular_file *out) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  *out = (etude_regular_file){.path = path, .descriptor = descriptor};
  if (descriptor < 0) {
    out->is_missing = errno == ENOENT || errno == ENOTDIR;
    return etude_fail_os(error, "open it", path);
  }
  const etude_status status = measure(out, error);
  if (status) etude_regular_file_close(out);
  return status;
}

etude_status etude_regular_file_read(const etude_regular_file *file, etude_error *error,
                                     uint64_t start, void *buffer, size_t bytes, size_t *got) {
  for (*got = 0; *got < bytes;) {
    const ssize_t count =
        pread(file->descriptor, (char *)buffer + *got, bytes - *got, (off_t)(start + *got));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return etude_fail_os(error, "read it", file->path);
    if (count > 0) *got += (size_t)count;
  }
  return ETUDE_OK;
}

etude_status etude_regular_file_read_all(const etude_regular_file *file, etude_error *error,
                                         uint64_t start, void *buffer, size_t bytes) {
  size_t got = 0;
  ETUDE_TRY(etude_regular_file_read(file, error, start, buffer, bytes, &got));
  if (got == bytes) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_IO, "%s: it shrank while it was read", file->path);
}

void etude_regular_file_close(etude_regular_file *file) {
  if (file->descriptor >= 0) (void)close(file->descriptor);
  file->descriptor = -1;
}
