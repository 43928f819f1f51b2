#include "logging/attachments.h"

#include "formats/os_error.h"
#include "formats/output_file.h"
#include "formats/regular_file.h"
#include "logging/digest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { COPY_BYTES = 64 << 10 };

static etude_status copy_into(etude_output_file *file, const char *source, int64_t *bytes) {
  etude_regular_file from;
  etude_status status = etude_regular_file_open(file->error, source, &from);
  char piece[COPY_BYTES];
  for (size_t got = sizeof piece; !status && got == sizeof piece; *bytes += (int64_t)got) {
    status =
        etude_regular_file_read(&from, file->error, (uint64_t)*bytes, piece, sizeof piece, &got);
    if (!status) status = etude_output_file_write(file, piece, got);
  }
  etude_regular_file_close(&from);
  return status;
}

static etude_status describe_copy(const char *path, int64_t bytes, etude_error *outcome) {
  char md5[ETUDE_MD5_DIGITS + 1];
  char absolute[PATH_MAX];
  ETUDE_TRY(etude_digest_of_file(outcome, ETUDE_MD5, "", path, md5));
  if (!realpath(path, absolute)) return etude_fail_os(outcome, "find it", path);
  etude_explain(outcome, "ok %" PRId64 " %s %s", bytes, md5, absolute);
  return ETUDE_OK;
}

/* The outcome is left in the error's message, whether it is good or bad. */
static etude_status attach(const etude_message *message, etude_error *outcome) {
  const char *path = message->data;
  const char *rest = etude_message_next_field(message, path);
  const bool copies = message->kind == ETUDE_ATTACHMENT_COPY;
  etude_output_file file;
  ETUDE_TRY(etude_output_file_open(outcome, path, &file));
  int64_t bytes = 0;
  const etude_status status =
      copies ? copy_into(&file, rest, &bytes)
             : etude_output_file_write(&file, rest, message->bytes - (size_t)(rest - path));
  if (status) {
    etude_output_file_discard(&file);
    return status;
  }
  ETUDE_TRY(etude_output_file_commit(&file));

  etude_explain(outcome, "ok");
  return copies ? describe_copy(path, bytes, outcome) : ETUDE_OK;
}

static etude_status receive(etude_recipient *self, const etude_message *message, etude_reply *reply,
                            etude_error *error) {
  (void)self;
  (void)attach(message, error);
  char *line = error->message;
  const size_t length = strcspn(line, "\n");
  line[length] = '\n';
  if (etude_reply_append(reply, line, length + 1)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a logger");
}

static void close_recipient(etude_recipient *self) {
  etude_free(&etude_system_allocator, self);
}

etude_status etude_attachments_open(etude_error *error, etude_recipient **out) {
  etude_recipient *self = etude_allocate(&etude_system_allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a logger");
  *self = (etude_recipient){receive, close_recipient, 0};
  *out = self;
  return ETUDE_OK;
}
