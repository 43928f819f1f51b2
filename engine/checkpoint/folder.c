#include "checkpoint/folder.h"

#include "formats/os_error.h"
#include "formats/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { FILE_MODE = 0666 };

etude_status etude_sync_folder_of(etude_error *error, const char *path) {
  char copy[PATH_MAX];
  (void)snprintf(copy, sizeof copy, "%s", path);
  const char *folder = dirname(copy);
  const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  /* A folder may be writable but not readable, and some file systems cannot sync one. */
  const bool synced = descriptor < 0 ? errno == EACCES : fsync(descriptor) == 0 || errno == EINVAL;
  const etude_status status = synced ? ETUDE_OK : etude_fail_os(error, "sync the folder", folder);
  if (descriptor >= 0) (void)close(descriptor);
  return status;
}

etude_status etude_check_writable(etude_error *error, const char *path) {
  etude_output_file probe;
  ETUDE_TRY(etude_output_file_open(error, path, &probe));
  etude_output_file_discard(&probe);
  return ETUDE_OK;
}

/* A file and not the folder itself, since NFS locks only what is open for writing. */
etude_status etude_lock_file(etude_error *error, const char *path, int *descriptor) {
  const int opened = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, FILE_MODE);
  if (opened < 0) return etude_fail_os(error, "open it", path);
  if (flock(opened, LOCK_EX | LOCK_NB) == 0) {
    *descriptor = opened;
    return ETUDE_OK;
  }
  *descriptor = errno == EWOULDBLOCK ? ETUDE_LOCK_IS_TAKEN : ETUDE_LOCK_IS_UNAVAILABLE;
  etude_explain_os(error, "lock it", path);
  (void)close(opened);
  return ETUDE_OK;
}

etude_status etude_replace_link(etude_error *error, const char *path, const char *target) {
  char temporary[PATH_MAX];
  const int length = snprintf(temporary, sizeof temporary, "%s.%d-0.part", path, getpid());
  if (length < 0 || (size_t)length >= sizeof temporary)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s: the path is too long", path);

  (void)unlink(temporary);
  if (symlink(target, temporary) == 0 && rename(temporary, path) == 0) return ETUDE_OK;
  const etude_status status = etude_fail_os(error, "make this link", path);
  (void)unlink(temporary);
  return status;
}
