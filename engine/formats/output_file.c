#include "formats/output_file.h"

#include "formats/os_error.h"
#include "formats/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMES_TO_TRY = 1000, FILE_MODE = 0666, FOLDER_MODE = 0777 };

etude_status etude_make_folders_of(etude_error *error, char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, FOLDER_MODE) != 0 && errno != EEXIST)
      return etude_fail_os(error, "make this folder", path);
    *slash = '/';
  }
  return ETUDE_OK;
}

/* /dev/stdout is a link into /proc, and passes for a regular file while output is redirected. */
static bool is_link_to_stream(const char *path) {
  static const char STREAMS[] = "/proc/";
  char start[sizeof STREAMS] = "";
  return readlink(path, start, sizeof start - 1) > 0 && strcmp(start, STREAMS) == 0;
}

etude_status etude_output_file_open(etude_error *error, const char *path, etude_output_file *out) {
  struct stat facts; /* the final renaming would replace even /dev/null */
  if (stat(path, &facts) == 0) ETUDE_TRY(etude_check_regular(error, path, facts.st_mode));
  if (is_link_to_stream(path)) ETUDE_TRY(etude_check_regular(error, path, S_IFIFO));
  out->error = error;
  out->path = path;
  /* Unlike mkstemp, this gives the file the permissions that the user's umask asks for. */
  for (int attempt = 0; attempt < NAMES_TO_TRY; attempt++) {
    const int length =
        snprintf(out->temporary, sizeof out->temporary, "%s.%d-%d.part", path, getpid(), attempt);
    if (length < 0 || (size_t)length >= sizeof out->temporary)
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "the path is too long: %s", path);
    if (attempt == 0) ETUDE_TRY(etude_make_folders_of(error, out->temporary));

    out->descriptor = open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (out->descriptor >= 0) return ETUDE_OK;
    if (errno != EEXIST) break;
  }
  return etude_fail_os(error, "create it", path);
}

etude_status etude_output_file_write(etude_output_file *file, const void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = write(file->descriptor, (const char *)data + done, bytes - done);
    if (count >= 0)
      done += (size_t)count;
    else if (errno != EINTR)
      return etude_fail_os(file->error, "write it", file->path);
  }
  return ETUDE_OK;
}

etude_status etude_output_file_commit(etude_output_file *file) {
  if (fsync(file->descriptor) != 0 || rename(file->temporary, file->path) != 0) {
    const etude_status status = etude_fail_os(file->error, "save it", file->path);
    etude_output_file_discard(file);
    return status;
  }
  (void)close(file->descriptor);
  return ETUDE_OK;
}

void etude_output_file_discard(etude_output_file *file) {
  (void)close(file->descriptor);
  (void)unlink(file->temporary);
}

etude_status etude_output_file_write_whole(etude_error *error, const char *path, const void *data,
                                           size_t bytes) {
  etude_output_file file;
  ETUDE_TRY(etude_output_file_open(error, path, &file));
  const etude_status status = etude_output_file_write(&file, data, bytes);
  if (!status) return etude_output_file_commit(&file);
  etude_output_file_discard(&file);
  return status;
}
