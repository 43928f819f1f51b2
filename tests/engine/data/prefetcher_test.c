#include "data/prefetcher.h"

#include "engine/formats/scratch.h"
#include "support/rationed_allocator.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NUMBER, KEY };

/* Each sample holds its own number and its key. */
typedef struct probe {
  etude_source base;
  atomic_int reads, reads_open_to_signals;
  atomic_bool stalled;
  int64_t bad_sample;
  bool closed;
} probe;

static etude_status read_probe(const etude_source *source, int64_t sample, uint64_t key,
                               void *const *fields, etude_error *error) {
  probe *self = (probe *)source;
  sigset_t blocked;
  (void)pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  if (!sigismember(&blocked, SIGINT)) self->reads_open_to_signals++;
  while (self->stalled) (void)usleep(1000);
  self->reads++;
  if (sample == self->bad_sample) return etude_fail(error, ETUDE_ERR_DATA, "it is torn");
  *(int64_t *)fields[NUMBER] = sample;
  *(uint64_t *)fields[KEY] = key;
  return ETUDE_OK;
}

static void close_probe(etude_source *source) {
  ((probe *)source)->closed = true;
}

static int64_t backwards(const etude_source *source, const etude_epoch *epoch, int64_t position) {
  (void)epoch;
  return source->samples - 1 - position;
}

static const etude_source_functions probe_functions = {.read = read_probe, .close = close_probe};

static etude_source probe_base(int64_t samples) {
  return (etude_source){
      .functions = &probe_functions,
      .references = 1,
      .samples = samples,
      .field_count = 2,
      .fields = {{"number", {.dtype = ETUDE_INT64}}, {"key", {.dtype = ETUDE_INT64}}},
  };
}

static etude_prefetcher *start(probe *source, etude_epoch epoch, etude_prefetch_options options) {
  etude_error error;
  etude_prefetcher *prefetcher = NULL;
  epoch.samples = source->base.samples;
  if (options.timeout_seconds == 0) options.timeout_seconds = 60;
  if (etude_prefetcher_open(&etude_system_allocator, &error, &source->base, &epoch, &options,
                            &prefetcher))
    fail_msg("%s", error.message);
  return prefetcher;
}

static const etude_host_batch *next(etude_prefetcher *prefetcher) {
  etude_error error;
  const etude_host_batch *batch = NULL;
  if (etude_prefetcher_next(prefetcher, &error, &batch)) fail_msg("%s", error.message);
  return batch;
}

static void expect_epoch(etude_epoch epoch, etude_prefetch_options options) {
  probe source = {.base = probe_base(epoch.samples), .bad_sample = -1};
  etude_prefetcher *prefetcher = start(&source, epoch, options);
  const int64_t first = options.first_batch * epoch.batch_size;
  const int64_t end = epoch.samples - (epoch.drop_last ? epoch.samples % epoch.batch_size : 0);

  int64_t position = first;
  for (const etude_host_batch *batch = NULL; (batch = next(prefetcher));) {
    assert_true(batch->rows == epoch.batch_size || position + batch->rows == end);
    for (int64_t row = 0; row < batch->rows; row++) {
      const int64_t sample = etude_epoch_sample(&epoch, position++);
      assert_int_equal(((int64_t *)batch->fields[NUMBER])[row], sample);
      assert_int_equal(((uint64_t *)batch->fields[KEY])[row],
                       etude_epoch_sample_key(&epoch, sample));
    }
  }
  assert_null(next(prefetcher));
  etude_prefetcher_close(prefetcher);
  assert_int_equal(position, first < end ? end : first);
  assert_int_equal(source.reads, position - first);
}

static void any_number_of_threads_gives_the_epoch_from_any_batch(void **state) {
  (void)state;
  const int64_t sizes[] = {0, 1, 7, 20, 2001};
  const int threads[] = {0, 1, 2, 5};
  for (size_t size = 0; size < ETUDE_COUNT_OF(sizes); size++)
    for (size_t i = 0; i < ETUDE_COUNT_OF(threads); i++)
      for (int64_t first = 0; first < 4; first++) {
        const etude_epoch epoch = {3, first, sizes[size], 7, true, first == 1, {0}};
        expect_epoch(epoch, (etude_prefetch_options){.first_batch = first, .threads = threads[i]});
      }
}

static void a_source_may_choose_the_order(void **state) {
  (void)state;
  const etude_source_functions functions = {
      .read = read_probe, .sample_at = backwards, .close = close_probe};
  probe source = {.base = probe_base(10), .bad_sample = -1};
  source.base.functions = &functions;
  etude_prefetcher *prefetcher =
      start(&source, (etude_epoch){.batch_size = 2}, (etude_prefetch_options){.threads = 1});
  assert_memory_equal(next(prefetcher)->fields[NUMBER], ((int64_t[]){9, 8}), 2 * sizeof(int64_t));
  etude_prefetcher_close(prefetcher);
}

static void threads_block_signals_and_stop_at_a_full_ring(void **state) {
  (void)state;
  probe source = {.base = probe_base(1000000), .bad_sample = -1};
  etude_prefetcher *prefetcher =
      start(&source, (etude_epoch){.batch_size = 1}, (etude_prefetch_options){.threads = 3});
  assert_non_null(next(prefetcher));
  (void)usleep(50000);
  etude_source_release(&source.base);
  assert_false(source.closed);
  etude_prefetcher_close(prefetcher);
  assert_true(source.closed);
  assert_in_range(source.reads, 1, 64);
  assert_int_equal(source.reads_open_to_signals, 0);
}

static void a_bad_sample_fails_in_its_turn(void **state) {
  (void)state;
  for (int threads = 0; threads < 4; threads++) {
    probe source = {.base = probe_base(100), .bad_sample = 41};
    etude_prefetcher *prefetcher = start(&source, (etude_epoch){.batch_size = 10},
                                         (etude_prefetch_options){.threads = threads});
    for (int batch = 0; batch < 4; batch++) assert_non_null(next(prefetcher));
    for (int attempt = 0; attempt < 2; attempt++) {
      etude_error error;
      const etude_host_batch *batch = NULL;
      assert_int_equal(etude_prefetcher_next(prefetcher, &error, &batch), ETUDE_ERR_DATA);
      assert_string_equal(error.message, "sample 42: it is torn");
    }
    etude_prefetcher_close(prefetcher);
  }
}

static void a_stalled_source_meets_the_deadline(void **state) {
  (void)state;
  probe source = {.base = probe_base(4), .bad_sample = -1, .stalled = true};
  etude_prefetcher *prefetcher =
      start(&source, (etude_epoch){.batch_size = 2},
            (etude_prefetch_options){.threads = 1, .timeout_seconds = 0.02});
  etude_error error;
  const etude_host_batch *batch = NULL;
  assert_int_equal(etude_prefetcher_next(prefetcher, &error, &batch), ETUDE_ERR_IO);
  assert_mentions(error.message, "timeout of 20 ms");
  source.stalled = false;
  etude_prefetcher_close(prefetcher);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  probe source = {.base = probe_base(6), .bad_sample = -1};
  const etude_epoch epoch = {.samples = 6, .batch_size = 2};
  const etude_prefetch_options options = {.threads = 1, .timeout_seconds = 60};
  etude_status status = ETUDE_ERR_MEMORY;
  int allowed = 0;
  for (; status == ETUDE_ERR_MEMORY; allowed++) {
    ration memory = {.left = allowed};
    const etude_allocator allocator = rationed_allocator(&memory);
    etude_error error;
    etude_prefetcher *prefetcher = NULL;
    status = etude_prefetcher_open(&allocator, &error, &source.base, &epoch, &options, &prefetcher);
    etude_prefetcher_close(prefetcher);
    assert_int_equal(memory.live, 0);
    assert_int_equal(source.base.references, 1);
  }
  assert_int_equal(status, ETUDE_OK);
  assert_true(allowed > 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_number_of_threads_gives_the_epoch_from_any_batch),
      cmocka_unit_test(a_source_may_choose_the_order),
      cmocka_unit_test(threads_block_signals_and_stop_at_a_full_ring),
      cmocka_unit_test(a_bad_sample_fails_in_its_turn),
      cmocka_unit_test(a_stalled_source_meets_the_deadline),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
