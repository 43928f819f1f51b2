/* Reads a data set from a store in memory, which counts what is fetched and watches the cache. */
#include "data/prefetcher.h"
#include "engine/formats/scratch.h"
#include "streaming/stream_source.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHARDS = 48, ROWS = 25, SAMPLES = SHARDS * ROWS, LANES = 4, WINDOW = 2, BATCH = 24 };

typedef struct __attribute__((packed)) shard_file {
  uint32_t count, offsets[ROWS + 1];
  int64_t ids[ROWS];
} shard_file;

typedef struct trial {
  etude_store store;
  etude_allocator allocator;
  atomic_int live, allowed; /* allocations; a negative allowance never runs out */
  atomic_int fetches, most_cached;
  const char *cache;
  int64_t cache_limit;
  int shards, threads;
  etude_error error;
  int64_t ids[SAMPLES]; /* by position */
} trial;

static void *allocate(void *user, size_t bytes, size_t alignment) {
  trial *self = user;
  if (self->allowed-- == 0) return NULL;
  self->live++;
  return etude_system_allocator.allocate(NULL, bytes, alignment);
}

static void release(void *user, void *memory) {
  ((trial *)user)->live--;
  etude_system_allocator.release(NULL, memory);
}

/* Counts what is whole and what has room set aside. The folder's lock makes the listing a snapshot.
 */
static void note_cached(trial *self) {
  if (!self->cache_limit) return;
  const int lock = open(path_in(self->cache, ".lock").text, O_RDWR | O_CLOEXEC);
  DIR *entries = flock(lock, LOCK_EX) == 0 ? opendir(self->cache) : NULL;
  int count = 0;
  struct stat facts;
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): ours */
  for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));)
    count += fstatat(dirfd(entries), entry->d_name, &facts, 0) == 0 &&
             facts.st_size == sizeof(shard_file);
  if (entries) (void)closedir(entries);
  if (count > self->most_cached) self->most_cached = count;
  (void)close(lock);
}

static etude_status give_index(const trial *self, const etude_store_reading *reading) {
  char text[512] = "{\"version\": 2, \"shards\": [";
  for (int i = 0; i < self->shards; i++) {
    ETUDE_TRY(reading->take(reading->user, text, strlen(text)));
    (void)snprintf(
        text, sizeof text,
        "{\"column_names\": [\"id\"], \"column_encodings\": [\"int\"], \"column_sizes\": [8], "
        "\"format\": \"mds\", \"version\": 2, \"samples\": %d, "
        "\"raw_data\": {\"basename\": \"%d\", \"bytes\": %zu}}%s",
        ROWS, i, sizeof(shard_file), i + 1 < self->shards ? "," : "]}");
  }
  return reading->take(reading->user, text, strlen(text));
}

static etude_status read_object(etude_store *store, etude_store_call *call, const char *name,
                                etude_store_reading *reading) {
  trial *self = (trial *)store;
  if (strcmp(name, "index.json") == 0) return give_index(self, reading);
  if (call->is_optional) return etude_fail(call->error, ETUDE_ERR_IO, "no ranges");
  self->fetches++;
  note_cached(self);
  shard_file file = {.count = ROWS};
  for (size_t i = 0; i <= ROWS; i++)
    file.offsets[i] = (uint32_t)(offsetof(shard_file, ids) + 8 * i);
  for (int i = 0; i < ROWS; i++) file.ids[i] = strtol(name, NULL, 10) * ROWS + i;
  return reading->take(reading->user, &file, sizeof file);
}

static const etude_store_functions functions = {.read = read_object};

static void begin(trial *self, const char *cache, int shards) {
  *self = (trial){.allocator = {allocate, release, self},
                  .allowed = -1,
                  .cache = cache,
                  .shards = shards,
                  .threads = 1};
  self->store = (etude_store){&functions, &self->allocator, 1, "memory", {0, 0, 60}};
}

static etude_status take_batches(trial *self, etude_prefetcher *prefetcher,
                                 const etude_epoch *epoch, etude_share share, int64_t batch) {
  for (const etude_host_batch *made = NULL;; batch++) {
    ETUDE_TRY(etude_prefetcher_next(prefetcher, &self->error, &made));
    if (!made) return ETUDE_OK;
    int64_t positions[BATCH];
    const etude_samples *samples = made->whole;
    assert_int_equal(samples->rows, etude_share_positions(share, LANES, epoch, batch, positions));
    for (int64_t row = 0; row < samples->rows; row++) {
      assert_int_equal(samples->values[row].integer, samples->ids[row]);
      self->ids[positions[row]] = samples->ids[row];
    }
  }
}

static etude_status read_epoch(trial *self, etude_share share, int64_t first_batch) {
  const etude_epoch epoch = {3, 1, (int64_t)self->shards * ROWS, BATCH, true, false, share};
  etude_stream stream = {.samples = epoch.samples};
  const etude_stream_settings settings = {
      &stream,
      1,
      &(etude_stream_field){"id", "id"},
      1,
      .transform = {.image_field = ETUDE_NO_FIELD, .mask_field = ETUDE_NO_FIELD},
      .lanes = LANES,
      .window = WINDOW,
      .cache = self->cache,
      .cache_limit = self->cache_limit,
      .hash = ETUDE_QUICKEST_HASH,
      .fetch_threads = self->threads,
      .peek_threads = ETUDE_MAX_PEEK_THREADS,
      .shards_ahead = -1};
  const etude_prefetch_options options = {first_batch, self->threads, 60};
  etude_stream_set *set = NULL;
  etude_source *source = NULL;
  etude_prefetcher *prefetcher = NULL;
  etude_error *error = &self->error;

  etude_status status = etude_mds_index_load(&self->store, error, &stream.index);
  if (!status) status = etude_stream_set_open(&self->allocator, error, &settings, &set);
  if (!status) status = etude_stream_source_open(set, error, &epoch, share, first_batch, &source);
  if (!status)
    status = etude_prefetcher_open(&self->allocator, error, source, &epoch, &options, &prefetcher);
  if (!status) status = take_batches(self, prefetcher, &epoch, share, first_batch);
  etude_prefetcher_close(prefetcher);
  etude_source_release(source);
  etude_stream_set_release(set);
  etude_mds_index_release(stream.index);
  assert_int_equal(self->live, 0);
  return status;
}

static scratch_path cache_for(void **state, int number) {
  char name[16];
  (void)snprintf(name, sizeof name, "%d", number);
  return path_in(*state, name);
}

static void gives_one_order_and_each_node_its_share_of_the_shards(void **state) {
  static trial whole, part;
  begin(&whole, *state, SHARDS);
  assert_int_equal(read_epoch(&whole, ETUDE_WHOLE_SHARE, 0), ETUDE_OK);
  assert_int_equal(whole.fetches, SHARDS);

  const etude_share shares[] = {{0, 2, 2}, {0, 8, 4}, {0, 3, 3}};
  const int most_fetches[] = {SHARDS / 2, SHARDS / 4,
                              SHARDS / 2}; /* three nodes share four lanes */
  for (int i = 0; i < 3; i++) {
    begin(&part, NULL, SHARDS);
    part.threads = 1 + i;
    const int neighbours = shares[i].ranks / shares[i].nodes;
    for (etude_share share = shares[i]; share.rank < share.ranks; share.rank++) {
      const scratch_path cache = cache_for(state, 10 * i + share.rank / neighbours);
      if (share.rank % neighbours == 0) part.fetches = 0;
      part.cache = cache.text;
      assert_int_equal(read_epoch(&part, share, 0), ETUDE_OK);
      assert_in_range(part.fetches, 1, most_fetches[i]);
    }
    assert_memory_equal(part.ids, whole.ids, sizeof whole.ids);
  }
}

static void keeps_to_the_least_limit_and_fetches_no_shard_twice(void **state) {
  static trial own;
  for (int threads = 1; threads <= 4; threads++) {
    const scratch_path cache = cache_for(state, threads);
    begin(&own, cache.text, SHARDS);
    own.threads = threads;
    own.cache_limit = (int64_t)sizeof(shard_file) * LANES * WINDOW;
    assert_int_equal(read_epoch(&own, ETUDE_WHOLE_SHARE, 0), ETUDE_OK);
    assert_int_equal(own.fetches, SHARDS);
    note_cached(&own);
    assert_int_equal(own.most_cached, LANES * WINDOW);
  }
}

static void fetches_just_the_shards_that_are_left(void **state) {
  static trial own;
  const int64_t first_batches[] = {7, 8, 25, 41, 49, 50};
  for (int i = 0; i < 6; i++) {
    const scratch_path cache = cache_for(state, i);
    begin(&own, cache.text, SHARDS);
    assert_int_equal(read_epoch(&own, ETUDE_WHOLE_SHARE, first_batches[i]), ETUDE_OK);
    bool is_needed[SHARDS] = {false};
    int needed = 0;
    for (int64_t at = first_batches[i] * BATCH; at < SAMPLES; at++) {
      needed += !is_needed[own.ids[at] / ROWS];
      is_needed[own.ids[at] / ROWS] = true;
    }
    assert_int_equal(own.fetches, needed);
  }
}

static void survives_the_failure_of_each_allocation(void **state) {
  static trial own;
  int failures = 0;
  for (int allowed = 0;; allowed++) {
    const scratch_path cache = cache_for(state, allowed);
    begin(&own, cache.text, 2);
    own.allowed = allowed;
    own.cache_limit = 2 * sizeof(shard_file);
    const etude_status status = read_epoch(&own, ETUDE_WHOLE_SHARE, 0);
    assert_true(status == ETUDE_OK || status == ETUDE_ERR_MEMORY);
    if (status) assert_mentions(own.error.message, "memory");
    failures += status != ETUDE_OK;
    if (own.allowed >= 0) break;
  }
  assert_true(failures > 30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(gives_one_order_and_each_node_its_share_of_the_shards),
      scratch_test(keeps_to_the_least_limit_and_fetches_no_shard_twice),
      scratch_test(fetches_just_the_shards_that_are_left),
      scratch_test(survives_the_failure_of_each_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
