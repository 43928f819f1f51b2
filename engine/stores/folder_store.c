/* A store that is a folder. */
#include "base/random.h"
#include "formats/os_error.h"
#include "formats/output_file.h"
#include "formats/regular_file.h"
#include "stores/store.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_BYTES = 256 << 10, DEEPEST_LISTING = 64 };

typedef struct folder_store {
  etude_store base;
  char path[];
} folder_store;

static etude_status join(etude_error *error, const char *folder, const char *name,
                         char path[PATH_MAX]) {
  if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the path is too long");
}

static etude_status copy_out(etude_store *store, etude_store_call *call,
                             const etude_payload *payload, const etude_store_reading *reading) {
  int64_t end = payload->bytes;
  if (reading->bytes != ETUDE_TO_THE_END && reading->bytes < end - reading->first)
    end = reading->first + reading->bytes;
  void *block = etude_allocate_aligned(store->allocator, BLOCK_BYTES, sizeof(void *));
  if (!block) return etude_fail(call->error, ETUDE_ERR_MEMORY, "out of memory to copy it");

  etude_status status = ETUDE_OK;
  for (int64_t at = reading->first; at < end && !status; at += BLOCK_BYTES) {
    const size_t bytes = end - at < BLOCK_BYTES ? (size_t)(end - at) : BLOCK_BYTES;
    if (!etude_store_pause(call, 0))
      status = etude_fail(call->error, ETUDE_ERR_IO, "it was cancelled");
    if (!status) status = etude_payload_read(payload, call->error, at, block, bytes);
    if (!status) status = reading->take(reading->user, block, bytes);
    if (call->moved) *call->moved += (int64_t)bytes;
  }
  etude_free(store->allocator, block);
  return status;
}

static etude_status read_file(etude_store *store, etude_store_call *call, const char *name,
                              etude_store_reading *reading) {
  char path[PATH_MAX];
  ETUDE_TRY(join(call->error, store->address, name, path));
  etude_regular_file file;
  etude_status status = etude_regular_file_open(call->error, path, &file);
  call->is_missing = file.is_missing;
  if (status) return status;
  reading->object_bytes = (int64_t)file.bytes;
  reading->edition = etude_hash((uint64_t)file.written.tv_sec, (uint64_t)file.written.tv_nsec);
  status = copy_out(store, call, &(etude_payload){NULL, file.descriptor, reading->object_bytes},
                    reading);
  etude_regular_file_close(&file);
  return status;
}

static etude_status append(void *file, const void *data, size_t bytes) {
  return etude_output_file_write(file, data, bytes);
}

static etude_status write_file(etude_store *store, etude_store_call *call, const char *name,
                               const etude_payload *payload) {
  char path[PATH_MAX];
  etude_output_file file;
  ETUDE_TRY(join(call->error, store->address, name, path));
  ETUDE_TRY(etude_output_file_open(call->error, path, &file));
  const etude_store_reading all = {.bytes = ETUDE_TO_THE_END, .take = append, .user = &file};
  const etude_status status = copy_out(store, call, payload, &all);
  if (!status) return etude_output_file_commit(&file);
  etude_output_file_discard(&file);
  return status;
}

static etude_status remove_file(etude_store *store, etude_store_call *call, const char *name) {
  char path[PATH_MAX];
  ETUDE_TRY(join(call->error, store->address, name, path));
  if (unlink(path) == 0 || errno == ENOENT) return ETUDE_OK;
  return etude_fail_os(call->error, "remove it", path);
}

typedef struct listing {
  etude_error *error;
  size_t root_bytes;
  etude_store_visitor *visit;
  void *user;
  int depth;
} listing;

static etude_status list_below(const listing *self, const char *folder, int depth) {
  if (depth > DEEPEST_LISTING)
    return etude_fail(self->error, ETUDE_ERR_DATA, "its folders are nested more than %d deep",
                      DEEPEST_LISTING);
  DIR *entries = opendir(folder);
  if (!entries) return errno == ENOENT ? ETUDE_OK : etude_fail_os(self->error, "list it", folder);
  etude_status status = ETUDE_OK;
  const struct dirent *entry = NULL;
  while (!status && (entry = readdir(entries))) { /* NOLINT(concurrency-mt-unsafe): ours */
    char path[PATH_MAX];
    struct stat facts;
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    status = join(self->error, folder, entry->d_name, path);
    if (status || stat(path, &facts) != 0) continue;
    if (S_ISREG(facts.st_mode))
      status = self->visit(self->user, path + self->root_bytes + 1, facts.st_size);
    else if (S_ISDIR(facts.st_mode) && entry->d_type != DT_LNK && depth < self->depth)
      status = list_below(self, path, depth + 1);
  }
  (void)closedir(entries);
  return status;
}

static etude_status list_files(etude_store *store, etude_store_call *call, int depth,
                               etude_store_visitor *visit, void *user) {
  const listing self = {call->error, strlen(store->address), visit, user, depth};
  return list_below(&self, store->address, 0);
}

static void close_store(etude_store *store) {
  etude_free(store->allocator, store);
}

static const etude_store_functions functions = {read_file, write_file, remove_file, list_files,
                                                close_store};

etude_status etude_open_folder_store(const etude_allocator *allocator, etude_error *error,
                                     const etude_store_settings *settings, etude_store **out) {
  const size_t path_bytes = strlen(settings->address) + 1;
  folder_store *self = etude_allocate(allocator, 1, sizeof *self + path_bytes);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a store");
  memcpy(self->path, settings->address, path_bytes);
  self->base = (etude_store){&functions, allocator, 1, self->path, settings->patience};
  self->base.patience.retries = 0; /* a file reads the same each time */
  *out = &self->base;
  return ETUDE_OK;
}
