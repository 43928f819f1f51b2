#include "streaming/fetch.h"

#include "base/clock.h"
#include "formats/checksum.h"
#include "formats/os_error.h"
#include "formats/regular_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const double LOOK_SECONDS = 0.005; /* at whether another reader has finished a shard */

void etude_close_shard(etude_open_shard *shard) {
  if (!shard->index) return;
  void *contents = (void *)shard->view.contents.data;
  if (shard->is_mapped)
    (void)munmap(contents, shard->view.contents.count);
  else
    etude_free(shard->index->memory.allocator, contents);
  etude_mds_shard_close(shard->index, &shard->view);
  *shard = (etude_open_shard){0};
}

etude_cache etude_cache_of(const etude_stream_set *set) {
  return (etude_cache){set->memory.allocator, set->settings.cache, set->settings.cache_limit};
}

static etude_cache_name name_of(const etude_set_shard *shard) {
  return (etude_cache_name){shard->cache_key,
                            (size_t)(shard->entry - shard->stream->index->entries.items)};
}

etude_set_shard *etude_shard_named(const etude_stream_set *set, etude_cache_name name) {
  etude_set_shard *shards = set->shards;
  for (size_t i = 0; i < set->settings.stream_count; i++) {
    const size_t count = set->settings.streams[i].index->entries.count;
    if (name.number < count && shards->cache_key == name.key) return &shards[name.number];
    shards += count;
  }
  return NULL;
}

static etude_status check_hash(const etude_mds_hash *hash, etude_error *error, const void *data,
                               size_t bytes) {
  etude_checksum found;
  ETUDE_TRY(etude_checksum_of(error, hash->kind, data, bytes, &found));
  if (strcmp(found.text, hash->digits) == 0) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "it is damaged: its %s is %s, but the index says %s",
                    etude_checksum_name(hash->kind), found.text, hash->digits);
}

static etude_status check_hashes(const etude_mds_file *file, int choice, etude_error *error,
                                 const void *data, size_t bytes) {
  bool is_checked = choice == ETUDE_NO_HASH || (choice < 0 && file->hash_count == 0);
  for (int i = 0; i < file->hash_count && (!is_checked || choice == ETUDE_EVERY_HASH); i++) {
    const etude_mds_hash *hash = &file->hashes[i];
    if (choice >= 0 ? hash->kind != choice : !etude_has_checksum(hash->kind)) continue;
    ETUDE_TRY(check_hash(hash, error, data, bytes));
    is_checked = true;
  }
  if (is_checked) return ETUDE_OK;
  if (choice < 0)
    return check_hash(file->hashes, error, data, bytes); /* which says what it needs */
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the index has no %s for it",
                    etude_checksum_name(choice));
}

static etude_status check_whole(const etude_mds_entry *entry, int hash, etude_error *error,
                                const etude_mds_shard *view) {
  ETUDE_TRY(check_hashes(&entry->plain, hash, error, view->contents.data, view->contents.count));
  return etude_mds_check_samples(view, error);
}

static etude_status read_stored(const etude_mds_index *index, const etude_mds_entry *entry,
                                etude_store_call *call, etude_bytes *out) {
  const etude_mds_file *file = etude_mds_stored_file(entry);
  const bool is_stated = file->bytes != ETUDE_MDS_UNSTATED;
  const size_t most =
      is_stated ? (size_t)file->bytes : etude_packed_bound((size_t)entry->plain.bytes);
  *out =
      (etude_bytes){etude_allocate_aligned(index->memory.allocator, most, sizeof(void *)), 0, most};
  if (!out->items) return etude_fail(call->error, ETUDE_ERR_MEMORY, "out of memory to fetch it");
  etude_store_reading all = {.bytes = ETUDE_TO_THE_END};
  ETUDE_TRY(etude_store_gather(index->store, call, file->name, &all, most, out));
  if (!is_stated || out->count == most) return ETUDE_OK;
  return etude_fail(call->error, ETUDE_ERR_DATA, "it has %zu bytes, but the index says %zu",
                    out->count, most);
}

/* Replaces the packed bytes by the plain ones. */
static etude_status unpack(const etude_mds_index *index, const etude_mds_entry *entry, int hash,
                           etude_error *error, etude_bytes *file) {
  const etude_allocator *allocator = index->memory.allocator;
  ETUDE_TRY(check_hashes(&entry->packed, hash, error, file->items, file->count));
  const etude_bytes packed = *file;
  const size_t bytes = (size_t)entry->plain.bytes;
  *file = (etude_bytes){etude_allocate_aligned(allocator, bytes, sizeof(void *)), bytes, bytes};
  etude_status status = ETUDE_OK;
  if (!file->items) status = etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to unpack it");
  if (!status)
    status = etude_unpack(allocator, error, entry->codec, packed.items, packed.count, file->items,
                          bytes);
  etude_free(allocator, packed.items);
  return status;
}

static etude_status download_once(const etude_mds_index *index, const etude_mds_entry *entry,
                                  int hash, etude_store_call *call, etude_open_shard *out) {
  etude_bytes file = {0};
  etude_status status = read_stored(index, entry, call, &file);
  if (!status && entry->codec) status = unpack(index, entry, hash, call->error, &file);
  *out = (etude_open_shard){index, .view.contents.data = file.items};
  if (!status)
    status = etude_mds_shard_open(index, entry, call->error, file.items, file.count, &out->view);
  if (!status) status = check_whole(entry, hash, call->error, &out->view);
  if (status) etude_close_shard(out);
  return status;
}

etude_status etude_download_shard(const etude_mds_index *index, const etude_mds_entry *entry,
                                  int hash, etude_store_call *call, etude_open_shard *out) {
  for (int attempt = 0;; attempt++) {
    const etude_status status = download_once(index, entry, hash, call, out);
    if (status != ETUDE_ERR_DATA || !etude_store_back_off(index->store, call, attempt, 0))
      return etude_store_blame(index->store, call->error, etude_mds_stored_file(entry)->name,
                               status);
  }
}

/* Checking touches pages that may not be read for long. They stay in the system's cache, but need
 * not count as this process's. */
static void forget_pages(const etude_open_shard *shard) {
  if (shard->index)
    (void)madvise((void *)shard->view.contents.data, shard->view.contents.count, MADV_DONTNEED);
}

/* Closes the descriptor. The mapping keeps its lock. */
static etude_status map(const etude_set_shard *shard, etude_error *error, int descriptor,
                        etude_open_shard *out) {
  struct stat facts = {0};
  const size_t bytes = (size_t)shard->entry->plain.bytes;
  void *contents = MAP_FAILED;
  etude_status status = ETUDE_OK;
  if (fstat(descriptor, &facts) != 0 || (size_t)facts.st_size != bytes)
    status = etude_fail(error, ETUDE_ERR_DATA, "it has %" PRId64 " bytes, but the index says %zu",
                        (int64_t)facts.st_size, bytes);
  if (!status) contents = mmap(NULL, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  if (!status && contents == MAP_FAILED) status = etude_fail_os(error, "map it", "its file");
  (void)close(descriptor);
  if (status) return status;

  *out = (etude_open_shard){shard->stream->index, .is_mapped = true};
  status = etude_mds_shard_open(out->index, shard->entry, error, contents, bytes, &out->view);
  if (status) etude_close_shard(out);
  forget_pages(out);
  return status;
}

static etude_status open_in_place(const etude_stream_set *set, etude_set_shard *shard,
                                  etude_error *error, etude_open_shard *out) {
  char path[PATH_MAX + ETUDE_MOST_NAME_BYTES];
  (void)snprintf(path, sizeof path, "%s/%s", shard->stream->index->store->address,
                 shard->entry->plain.name);
  etude_regular_file file;
  ETUDE_TRY(etude_regular_file_open(error, path, &file));
  ETUDE_TRY(map(shard, error, file.descriptor, out));
  if (atomic_load(&shard->is_checked)) return ETUDE_OK;
  const etude_status status = check_whole(shard->entry, set->settings.hash, error, &out->view);
  if (status) etude_close_shard(out);
  forget_pages(out);
  atomic_store(&shard->is_checked, !status);
  return status;
}

static etude_status open_cached(const etude_stream_set *set, const etude_set_shard *shard,
                                etude_error *error, etude_open_shard *out) {
  const etude_cache cache = etude_cache_of(set);
  const int descriptor = etude_cache_find(&cache, name_of(shard));
  const etude_status status = descriptor < 0 ? ETUDE_OK : map(shard, error, descriptor, out);
  if (status != ETUDE_ERR_DATA) return status;
  etude_cache_remove(&cache, name_of(shard));
  return ETUDE_OK;
}

bool etude_find_shard(const etude_stream_set *set, etude_set_shard *shard, etude_open_shard *out) {
  etude_error ignored; /* a fetch will meet it again */
  *out = (etude_open_shard){0};
  if (!etude_is_in_place(shard))
    (void)open_cached(set, shard, &ignored, out);
  else if (atomic_load(&shard->is_checked))
    (void)open_in_place(set, shard, &ignored, out);
  return out->index != NULL;
}

static etude_status fill_claim(const etude_stream_set *set, const etude_set_shard *shard,
                               etude_store_call *call, etude_claim *claim, etude_open_shard *out) {
  etude_open_shard fetched;
  etude_status status =
      etude_download_shard(shard->stream->index, shard->entry, set->settings.hash, call, &fetched);
  if (status) {
    etude_cache_abandon(claim);
    return status;
  }
  const etude_mds_bytes contents = fetched.view.contents;
  const etude_cache cache = etude_cache_of(set);
  status = etude_cache_commit(&cache, call, claim, contents.data, contents.count);
  etude_close_shard(&fetched);
  return status ? status : map(shard, call->error, claim->descriptor, out);
}

static etude_status fetch_into_cache(const etude_stream_set *set, const etude_set_shard *shard,
                                     etude_store_call *call, etude_fetching *fetching,
                                     etude_open_shard *out) {
  const etude_cache cache = etude_cache_of(set);
  const etude_mds_index *index = shard->stream->index;
  const double deadline = etude_seconds_now() + index->store->patience.timeout_seconds;
  do {
    etude_claim claim;
    ETUDE_TRY(open_cached(set, shard, call->error, out));
    if (out->index) return ETUDE_OK;
    ETUDE_TRY(etude_cache_claim(&cache, call, name_of(shard), shard->entry->plain.bytes,
                                &fetching->eviction, &claim));
    if (claim.result == ETUDE_CLAIMED) return fill_claim(set, shard, call, &claim, out);
    if (claim.result == ETUDE_CLAIM_HAS_NO_ROOM || !fetching->is_urgent) {
      fetching->result = claim.result;
      return ETUDE_OK;
    }
  } while (etude_store_pause(call, LOOK_SECONDS) && etude_seconds_now() < deadline);
  /* The other reader may have been stopped, so this one does without the cache. */
  return etude_download_shard(index, shard->entry, set->settings.hash, call, out);
}

etude_status etude_fetch_shard(const etude_stream_set *set, etude_set_shard *shard,
                               etude_store_call *call, etude_fetching *fetching,
                               etude_open_shard *out) {
  *out = (etude_open_shard){0};
  fetching->result = ETUDE_CLAIMED;
  const etude_status status = etude_is_in_place(shard)
                                  ? open_in_place(set, shard, call->error, out)
                                  : fetch_into_cache(set, shard, call, fetching, out);
  return etude_store_blame(shard->stream->index->store, call->error,
                           etude_mds_stored_file(shard->entry)->name, status);
}
