#include "logging/csv.h"

#include "base/allocator.h"
#include "formats/os_error.h"
#include "formats/output_file.h"
#include "formats/regular_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { WRITE_BYTES = 64 << 10 };

typedef struct rewrite {
  FILE *from;
  etude_output_file to;
  ETUDE_LIST(char) text; /* not written yet */
  size_t columns;
  bool out_of_memory;
} rewrite;

static size_t count_cells(const char *line) {
  size_t cells = 1;
  for (bool quoted = false; *line; line++) {
    quoted ^= *line == '"';
    cells += *line == ',' && !quoted;
  }
  return cells;
}

static void put(rewrite *self, int character) {
  if (ETUDE_RESERVE(&etude_system_allocator, &self->text, 1))
    self->text.items[self->text.count++] = (char)character;
  else
    self->out_of_memory = true;
}

/* False if the file ends before the row does. */
static bool copy_row(rewrite *self) {
  const size_t start = self->text.count;
  size_t cells = 1;
  bool quoted = false;
  for (int next = getc(self->from); next != EOF; next = getc(self->from)) {
    if (next == '\n' && !quoted) {
      for (; cells < self->columns; cells++) put(self, ',');
      put(self, '\n');
      return true;
    }
    quoted ^= next == '"';
    cells += next == ',' && !quoted;
    if (cells <= self->columns) put(self, next);
  }
  self->text.count = start;
  return false;
}

static etude_status write_text(rewrite *self) {
  if (self->out_of_memory)
    return etude_fail(self->to.error, ETUDE_ERR_MEMORY, "%s: out of memory", self->to.path);
  const size_t bytes = self->text.count;
  self->text.count = 0;
  return etude_output_file_write(&self->to, self->text.items, bytes);
}

static etude_status copy(rewrite *self, const char *header, int64_t rows) {
  ETUDE_TRY(etude_output_file_write(&self->to, header, strlen(header)));
  if (!copy_row(self)) rows = 0;
  self->text.count = 0; /* that was the old header */
  for (int64_t row = 0; row < rows && copy_row(self); row++)
    if (self->text.count >= WRITE_BYTES) ETUDE_TRY(write_text(self));
  if (ferror(self->from)) return etude_fail_os(self->to.error, "read it", self->to.path);
  return write_text(self);
}

etude_status etude_csv_retitle(etude_error *error, const char *path, const char *header,
                               int64_t rows) {
  struct stat facts;
  if (stat(path, &facts) == 0) ETUDE_TRY(etude_check_regular(error, path, facts.st_mode));
  rewrite self = {.from = fopen(path, "rbe"), .columns = count_cells(header)};
  if (!self.from) return etude_fail_os(error, "read it", path);
  etude_status status = etude_output_file_open(error, path, &self.to);
  if (status) goto done;
  status = copy(&self, header, rows);
  if (status)
    etude_output_file_discard(&self.to);
  else
    status = etude_output_file_commit(&self.to);
done:
  etude_free(&etude_system_allocator, self.text.items);
  (void)fclose(self.from);
  return status;
}
