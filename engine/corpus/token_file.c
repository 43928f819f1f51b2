#include "corpus/token_file.h"

#include "formats/content_hash.h"
#include "formats/os_error.h"
#include "formats/regular_file.h"

#include <string.h>
#include <sys/mman.h>

enum { CHECKED_AT_ONCE = 4 << 20 };

static etude_status refuse(etude_error *error, const char *path) {
  return etude_fail(error, ETUDE_ERR_DATA, "%s is no whole token file of version %d", path,
                    ETUDE_TOKEN_FILE_VERSION);
}

static etude_status map(etude_token_file *file, etude_error *error,
                        const etude_regular_file *stored) {
  if (stored->bytes < sizeof file->footer) return refuse(error, stored->path);
  void *mapping = mmap(NULL, stored->bytes, PROT_READ, MAP_SHARED, stored->descriptor, 0);
  if (mapping == MAP_FAILED) return etude_fail_os(error, "map it", stored->path);
  file->mapping = mapping;
  file->bytes = stored->bytes;
  return ETUDE_OK;
}

/* Gives each part back once it is read, so that the process stays small. */
static uint64_t hash_contents(const etude_token_file *file) {
  const size_t covered = (size_t)(file->notes.text - (const char *)file->mapping);
  uint64_t hash = 0;
  for (size_t done = 0; done < covered; done += CHECKED_AT_ONCE) {
    char *part = (char *)file->mapping + done;
    const size_t bytes = covered - done < CHECKED_AT_ONCE ? covered - done : CHECKED_AT_ONCE;
    hash = etude_hash_content(hash, part, bytes);
    (void)madvise(part, bytes, MADV_DONTNEED);
  }
  return hash;
}

static bool find_sections(etude_token_file *file) {
  const char *start = file->mapping;
  etude_token_footer *footer = &file->footer;
  memcpy(footer, start + file->bytes - sizeof *footer, sizeof *footer);
  if (footer->magic != ETUDE_TOKEN_FILE_MAGIC || footer->version != ETUDE_TOKEN_FILE_VERSION ||
      (footer->id_bytes != sizeof(uint16_t) && footer->id_bytes != sizeof(uint32_t)) ||
      (size_t)footer->tokens > file->bytes || (size_t)footer->documents > file->bytes ||
      (size_t)footer->notes_bytes > file->bytes)
    return false;

  const size_t documents_at =
      etude_round_up((size_t)footer->tokens * footer->id_bytes, ETUDE_TOKEN_FILE_ALIGNMENT);
  const size_t notes_at = documents_at + (size_t)footer->documents * sizeof(etude_document);
  const size_t footer_at =
      notes_at + etude_round_up((size_t)footer->notes_bytes, ETUDE_TOKEN_FILE_ALIGNMENT);
  if (footer_at + sizeof *footer != file->bytes) return false;
  file->documents = (const void *)(start + documents_at);
  file->notes = (etude_span){start + notes_at, (size_t)footer->notes_bytes};
  return true;
}

static bool documents_cover_tokens(const etude_token_file *file) {
  for (int64_t i = 0; i < file->footer.documents; i++) {
    if (file->documents[i].end < etude_document_start(file, i)) return false;
    if ((size_t)(i + 1) * sizeof(etude_document) % CHECKED_AT_ONCE == 0)
      (void)madvise(file->mapping, file->bytes, MADV_DONTNEED);
  }
  return etude_document_start(file, file->footer.documents) == file->footer.tokens;
}

static bool is_whole(etude_token_file *file) {
  if (!find_sections(file) || !documents_cover_tokens(file)) return false;
  file->contents_hash = hash_contents(file);
  const char *end = (const char *)file->mapping + file->bytes - sizeof file->footer.checksum;
  const char *rest = file->notes.text;
  return etude_hash_content(file->contents_hash, rest, (size_t)(end - rest)) ==
         file->footer.checksum;
}

etude_status etude_token_file_open(const etude_allocator *allocator, etude_error *error,
                                   const char *path, etude_token_file **out) {
  etude_token_file *file = etude_allocate(allocator, 1, sizeof *file);
  if (!file) return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory to open it", path);
  *file = (etude_token_file){.allocator = *allocator, .references = 1};

  etude_regular_file stored;
  etude_status status = etude_regular_file_open(error, path, &stored);
  if (!status) status = map(file, error, &stored);
  etude_regular_file_close(&stored);
  if (!status && !is_whole(file)) status = refuse(error, path);
  if (status) {
    etude_token_file_release(file);
    return status;
  }
  (void)madvise(file->mapping, file->bytes, MADV_RANDOM); /* shuffled rows want no read-ahead */
  *out = file;
  return ETUDE_OK;
}

etude_token_file *etude_token_file_retain(etude_token_file *file) {
  file->references++;
  return file;
}

void etude_token_file_release(etude_token_file *file) {
  if (!file || --file->references) return;
  if (file->mapping) (void)munmap(file->mapping, file->bytes);
  const etude_allocator allocator = file->allocator;
  etude_free(&allocator, file);
}

int64_t etude_document_at(const etude_token_file *file, int64_t position) {
  int64_t low = 0;
  int64_t high = file->footer.documents - 1;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (file->documents[middle].end <= position)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
