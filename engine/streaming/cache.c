#include "streaming/cache.h"

#include "formats/os_error.h"
#include "formats/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_MODE = 0666, KEY_DIGITS = 16, LOCK_LOOKS = 10000 };
static const double LOOK_SECONDS = 0.001;
static const char WHOLE[] = ".shard", PART[] = ".shard.part";

typedef struct held_file {
  etude_cache_name name;
  int64_t bytes, next_use, last_use;
} held_file;

typedef struct survey {
  int64_t bytes;
  ETUDE_LIST(held_file) whole;
} survey;

static bool path_of(const etude_cache *self, etude_cache_name name, const char *ending,
                    char path[PATH_MAX]) {
  return snprintf(path, PATH_MAX, "%s/%016" PRIx64 "-%zu%s", self->folder, name.key, name.number,
                  ending) < PATH_MAX;
}

/* Returns the ending, or NULL if the file is not ours. */
static const char *read_name(const char *text, etude_cache_name *out) {
  if (strspn(text, "0123456789abcdef") != KEY_DIGITS || text[KEY_DIGITS] != '-') return NULL;
  const char *digits = text + KEY_DIGITS + 1, *ending = digits + strspn(digits, "0123456789");
  *out = (etude_cache_name){strtoull(text, NULL, 16), strtoull(digits, NULL, 10)};
  if (strcmp(ending, WHOLE) == 0) return WHOLE;
  return strcmp(ending, PART) == 0 ? PART : NULL;
}

/* Where the file system has no locks, all succeed: a shard may then be fetched twice. */
static bool try_lock(int descriptor, int how) {
  return flock(descriptor, how | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* Gives -1 with EWOULDBLOCK if another holds the file, or has just moved or removed it. */
static int open_locked(const char *path, int flags, int how) {
  const int descriptor = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, FILE_MODE);
  if (descriptor < 0) return -1;
  struct stat own, named;
  if (try_lock(descriptor, how) && fstat(descriptor, &own) == 0 && stat(path, &named) == 0 &&
      own.st_ino == named.st_ino)
    return descriptor;
  (void)close(descriptor);
  errno = EWOULDBLOCK;
  return -1;
}

int etude_cache_find(const etude_cache *cache, etude_cache_name name) {
  char path[PATH_MAX];
  const int descriptor =
      path_of(cache, name, WHOLE, path) ? open_locked(path, O_RDONLY, LOCK_SH) : -1;
  if (descriptor >= 0) (void)futimens(descriptor, NULL); /* its last use, for other readers */
  return descriptor;
}

void etude_cache_remove(const etude_cache *cache, etude_cache_name name) {
  char path[PATH_MAX];
  if (path_of(cache, name, WHOLE, path)) (void)unlink(path);
}

static bool remove_if_free(const etude_cache *self, etude_cache_name name, const char *ending) {
  char path[PATH_MAX];
  const int descriptor =
      path_of(self, name, ending, path) ? open_locked(path, O_RDWR, LOCK_EX) : -1;
  if (descriptor < 0) return false;
  const bool removed = unlink(path) == 0;
  (void)close(descriptor);
  return removed;
}

/* Sweeps as it goes. `out` may be NULL. False if memory runs out. */
static bool take_survey(const etude_cache *self, survey *out) {
  DIR *entries = opendir(self->folder);
  if (!entries) return errno != ENOMEM;
  bool fits = true;
  const struct dirent *entry = NULL;
  while (fits && (entry = readdir(entries))) { /* NOLINT(concurrency-mt-unsafe): ours */
    etude_cache_name name;
    struct stat facts;
    const char *ending = read_name(entry->d_name, &name);
    if (!ending || (ending == PART && remove_if_free(self, name, PART)) || !out ||
        fstatat(dirfd(entries), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    out->bytes += facts.st_size;
    if (ending == PART) continue;
    const int64_t last_use = facts.st_mtim.tv_sec * 1000 + facts.st_mtim.tv_nsec / 1000000;
    fits = ETUDE_RESERVE(self->allocator, &out->whole, 1);
    if (fits)
      out->whole.items[out->whole.count++] =
          (held_file){name, facts.st_size, ETUDE_NEVER, last_use};
  }
  (void)closedir(entries);
  return fits;
}

void etude_cache_sweep(const etude_cache *cache) {
  (void)take_survey(cache, NULL);
}

static int compare_worth(const void *a, const void *b) {
  const held_file *first = a, *second = b;
  if (first->next_use != second->next_use) return first->next_use > second->next_use ? -1 : 1;
  return (first->last_use > second->last_use) - (first->last_use < second->last_use);
}

static void evict(const etude_cache *self, survey *found, int64_t allowed,
                  const etude_eviction *eviction) {
  held_file *files = found->whole.items;
  if (found->bytes <= allowed || !files) return;
  for (size_t i = 0; eviction->next_use && i < found->whole.count; i++)
    files[i].next_use = eviction->next_use(eviction->user, files[i].name);
  qsort(files, found->whole.count, sizeof *files, compare_worth);
  for (size_t i = 0; i < found->whole.count && found->bytes > allowed; i++) {
    if (files[i].next_use <= eviction->needed_at) return;
    if (eviction->let_go) eviction->let_go(eviction->user, files[i].name);
    if (remove_if_free(self, files[i].name, WHOLE)) found->bytes -= files[i].bytes;
  }
}

/* Gives -1 if the holder keeps it for long, as one that has been stopped would. */
static int lock_folder(const etude_cache *self, const etude_store_call *call) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/.lock", self->folder);
  for (int look = 1;; look++) {
    const int descriptor = open_locked(path, O_RDWR | O_CREAT, LOCK_EX);
    if (descriptor >= 0 || errno != EWOULDBLOCK || look == LOCK_LOOKS ||
        !etude_store_pause(call, LOOK_SECONDS))
      return descriptor;
  }
}

static etude_status reserve(const etude_cache *self, etude_store_call *call, int64_t bytes,
                            const etude_eviction *eviction, etude_claim *claim) {
  const int lock = lock_folder(self, call);
  survey found = {0};
  etude_status status = ETUDE_OK;
  if (ftruncate(claim->descriptor, 0) != 0) /* it may be left over, and is not to count twice */
    status = etude_fail_os(call->error, "empty it", claim->part);
  else if (!take_survey(self, &found))
    status = etude_fail(call->error, ETUDE_ERR_MEMORY, "out of memory to make room in the cache");
  if (!status) evict(self, &found, self->limit - bytes, eviction);
  if (found.bytes > self->limit - bytes && !eviction->may_overfill)
    claim->result = ETUDE_CLAIM_HAS_NO_ROOM;
  else if (!status && ftruncate(claim->descriptor, bytes) != 0)
    status = etude_fail_os(call->error, "make room for it", claim->part);
  etude_free(self->allocator, found.whole.items);
  if (lock >= 0) (void)close(lock);
  return status;
}

etude_status etude_cache_claim(const etude_cache *cache, etude_store_call *call,
                               etude_cache_name name, int64_t bytes, const etude_eviction *eviction,
                               etude_claim *out) {
  out->result = ETUDE_CLAIM_IS_TAKEN;
  if (!path_of(cache, name, WHOLE, out->path) || !path_of(cache, name, PART, out->part))
    return etude_fail(call->error, ETUDE_ERR_ARGUMENT, "the path of the cache is too long");
  if (access(cache->folder, F_OK) != 0) ETUDE_TRY(etude_make_folders_of(call->error, out->part));
  out->descriptor = open_locked(out->part, O_RDWR | O_CREAT, LOCK_EX);
  if (out->descriptor < 0)
    return errno == EWOULDBLOCK ? ETUDE_OK : etude_fail_os(call->error, "create it", out->part);

  etude_status status = ETUDE_OK;
  if (access(out->path, R_OK) != 0) { /* or else another has just finished it */
    out->result = ETUDE_CLAIMED;
    if (cache->limit) status = reserve(cache, call, bytes, eviction, out);
  }
  if (status || out->result != ETUDE_CLAIMED) etude_cache_abandon(out);
  return status;
}

/* A survey could miss a file that moves meanwhile. */
static etude_status give_name(const etude_cache *self, etude_store_call *call,
                              const etude_claim *claim) {
  const int lock = self->limit ? lock_folder(self, call) : -1;
  etude_status status = ETUDE_OK;
  /* It may be gone, if there are no locks or the cache was emptied. The descriptor still serves. */
  if (rename(claim->part, claim->path) != 0 && errno != ENOENT)
    status = etude_fail_os(call->error, "save it", claim->path);
  if (!status) (void)try_lock(claim->descriptor, LOCK_SH);
  if (lock >= 0) (void)close(lock);
  return status;
}

etude_status etude_cache_commit(const etude_cache *cache, etude_store_call *call,
                                etude_claim *claim, const void *data, size_t bytes) {
  etude_output_file file = {
      .error = call->error, .path = claim->path, .descriptor = claim->descriptor};
  etude_status status = etude_output_file_write(&file, data, bytes);
  if (!status && fdatasync(claim->descriptor) != 0)
    status = etude_fail_os(call->error, "save it", claim->path);
  if (!status) status = give_name(cache, call, claim);
  if (status) etude_cache_abandon(claim);
  return status;
}

void etude_cache_abandon(etude_claim *claim) {
  (void)unlink(claim->part);
  (void)close(claim->descriptor);
}
