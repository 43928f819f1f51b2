#include "harness.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BACKENDS = 8 };

typedef struct backends {
  etude_error error;
  etude_backend *reference;
  etude_backend *tuned[MAX_BACKENDS];
  int count;
} backends;

static void open_tuned(backends *all, const char *instruction_set) {
  for (int threads = 1; threads <= 3; threads += 2) {
    const etude_backend_options options = {&etude_system_allocator, &all->error, threads,
                                           instruction_set};
    assert_int_equal(etude_cpu_open(&options, &all->tuned[all->count++]), ETUDE_OK);
  }
}

int open_backends(void **state) {
  backends *all = *state = calloc(1, sizeof *all);
  assert_non_null(all);
  const etude_backend_options options = {&etude_system_allocator, &all->error, 1, NULL};
  assert_int_equal(etude_reference_open(&options, &all->reference), ETUDE_OK);
  for (int i = 0; etude_cpu_instruction_set(i); i++) open_tuned(all, etude_cpu_instruction_set(i));
#ifdef ETUDE_HAS_WIDE
  if (__builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f")) open_tuned(all, "wide");
#endif
  return 0;
}

int close_backends(void **state) {
  backends *all = *state;
  all->reference->functions->close(all->reference);
  for (int i = 0; i < all->count; i++) all->tuned[i]->functions->close(all->tuned[i]);
  free(all);
  return 0;
}

int64_t draw(uint64_t *seed, int64_t low, int64_t high) {
  *seed = etude_hash(*seed, 0);
  return low + (int64_t)etude_bits_below(*seed, (uint64_t)(high - low + 1));
}

static int64_t span_of(const etude_layout *layout) {
  if (etude_numel(layout) == 0) return 0;
  int64_t span = 1;
  for (int axis = 0; axis < layout->rank; axis++)
    span += (layout->shape[axis] - 1) * layout->strides[axis];
  return span;
}

static size_t bytes_of(const etude_layout *layout) {
  return (size_t)span_of(layout) * etude_dtype_bytes(layout->dtype);
}

/** All bits set is NaN in every float type, so whatever is read unwritten shows. */
static void *rubbish(size_t bytes, size_t alignment) {
  void *memory = NULL;
  assert_int_equal(posix_memalign(&memory, alignment, bytes ? bytes : 1), 0);
  return memset(memory, 0xFF, bytes);
}

static etude_arguments random_inputs(const etude_task *task, bool whole) {
  etude_arguments arguments = {0};
  for (int i = 0; i < task->inputs; i++) {
    if (task->in[i].buffer == ETUDE_ABSENT) continue;
    const etude_layout *layout = &task->in[i].layout;
    void *elements = rubbish(bytes_of(layout), sizeof(void *));
    for (int64_t at = 0, span = span_of(layout); at < span; at++) {
      const uint64_t bits = etude_hash((uint64_t)i, (uint64_t)at);
      const double value =
          whole ? (double)etude_bits_below(bits, 7) - 3 : etude_bits_to_uniform(bits) - 0.5;
      etude_store_real(layout->dtype, elements, at, value);
    }
    arguments.in[i] = elements;
  }
  return arguments;
}

static etude_arguments with_outputs(const etude_task *task, etude_arguments arguments) {
  for (int i = 0; i < task->outputs; i++) {
    if (task->out[i].buffer != ETUDE_ABSENT)
      arguments.out[i] = rubbish(bytes_of(&task->out[i].layout), sizeof(void *));
  }
  return arguments;
}

static void free_inputs(const etude_arguments *arguments) {
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) free((void *)arguments->in[i]);
}

static void free_outputs(const etude_arguments *arguments) {
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) free(arguments->out[i]);
}

static void run(backends *all, etude_backend *backend, const etude_task *tasks, int count,
                const etude_arguments *arguments) {
  const etude_backend_functions *functions = backend->functions;
  etude_prepared *prepared = NULL;
  size_t bytes = 0;
  if (functions->prepare(backend, tasks, count, &prepared, &bytes))
    fail_msg("%s", all->error.message);
  void *workspace = rubbish(bytes, ETUDE_DEVICE_ALIGNMENT);
  etude_fault fault;
  if (functions->launch(backend, prepared, arguments, workspace) ||
      functions->wait(backend, &fault))
    fail_msg("%s", all->error.message);
  functions->discard(backend, prepared);
  free(workspace);
}

static double root_mean_square(const etude_layout *layout, const void *elements) {
  const int64_t span = span_of(layout);
  double squares = 0;
  for (int64_t at = 0; at < span; at++)
    squares += pow(etude_load_real(layout->dtype, elements, at), 2);
  return sqrt(squares / (double)span);
}

static void expect_near(const etude_backend *backend, const etude_task *task, const char *name,
                        const etude_arguments *actual, const etude_arguments *expected,
                        double tolerance) {
  for (int i = 0; i < task->outputs; i++) {
    if (task->out[i].buffer == ETUDE_ABSENT) continue;
    const etude_layout *layout = &task->out[i].layout;
    const double allowed = tolerance ? tolerance * root_mean_square(layout, expected->out[i]) : 0;
    for (int64_t at = 0, span = span_of(layout); at < span; at++) {
      const double got = etude_load_real(layout->dtype, actual->out[i], at);
      const double wanted = etude_load_real(layout->dtype, expected->out[i], at);
      if (got == wanted || fabs(got - wanted) <= allowed) continue;
      fail_msg("%s, on %s with %d threads: element %lld of output %d, %s, is %.9g, not %.9g", name,
               backend->instruction_set, backend->threads, (long long)at, i + 1,
               etude_describe(layout).text, got, wanted);
    }
  }
}

void check_near_reference(void **state, const etude_task *task, const char *name,
                          double tolerance) {
  backends *all = *state;
  const etude_arguments inputs = random_inputs(task, tolerance == 0);
  const etude_arguments expected = with_outputs(task, inputs);
  run(all, all->reference, task, 1, &expected);
  for (int i = 0; i < all->count; i++) {
    const etude_arguments actual = with_outputs(task, inputs);
    run(all, all->tuned[i], task, 1, &actual);
    expect_near(all->tuned[i], task, name, &actual, &expected, tolerance);
    free_outputs(&actual);
  }
  free_outputs(&expected);
  free_inputs(&inputs);
}

void check_against_reference(void **state, const etude_task *task, const char *name) {
  check_near_reference(state, task, name, 0);
}

void check_deterministic_bits(void **state, const etude_task *task, const char *name) {
  static const int threads[] = {1, 2, 3, 8};
  backends *all = *state;
  const etude_arguments inputs = random_inputs(task, false);
  etude_arguments results[ETUDE_COUNT_OF(threads)];
  for (size_t i = 0; i < ETUDE_COUNT_OF(threads); i++) {
    const etude_backend_options options = {&etude_system_allocator, &all->error, threads[i], NULL};
    etude_backend *backend = NULL;
    assert_int_equal(etude_cpu_open(&options, &backend), ETUDE_OK);
    backend->modes.deterministic = true;
    results[i] = with_outputs(task, inputs);
    run(all, backend, task, 1, &results[i]);
    expect_near(backend, task, name, &results[i], &results[0], 0);
    backend->functions->close(backend);
  }
  for (size_t i = 0; i < ETUDE_COUNT_OF(threads); i++) free_outputs(&results[i]);
  free_inputs(&inputs);
}

void check_fused_bits(void **state, const etude_task *task, const char *name) {
  backends *all = *state;
  etude_task group[2] = {
      {ETUDE_KERNEL_MAP, {.variant = ETUDE_MAP_COPY}, 1, 1, {task->in[0]}, {task->in[0]}},
      *task,
  };
  group[0].in[0].buffer = ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS;
  for (int i = 0; i < all->count; i++)
    assert_int_equal(all->tuned[i]->functions->fuse(all->tuned[i], group, 2), 2);
  group[0].out[0].transient = group[1].in[0].transient = true;

  const etude_arguments inputs = random_inputs(task, false);
  for (int i = 0; i < all->count; i++) {
    const etude_arguments alone = with_outputs(task, inputs);
    run(all, all->tuned[i], task, 1, &alone);
    etude_arguments fused[2] = {{.in = {inputs.in[0]}}, with_outputs(task, inputs)};
    fused[1].in[0] = NULL;
    run(all, all->tuned[i], group, 2, fused);
    expect_near(all->tuned[i], task, name, &fused[1], &alone, 0);
    free_outputs(&alone);
    free_outputs(&fused[1]);
  }
  free_inputs(&inputs);
}

typedef struct ration {
  int left, live; /* `left` is negative for no limit */
} ration;

static void *rationed_allocate(void *user, size_t bytes, size_t alignment) {
  ration *blocks = user;
  if (blocks->left == 0) return NULL;
  blocks->left--;
  blocks->live++;
  return etude_system_allocator.allocate(NULL, bytes, alignment);
}

static void rationed_release(void *user, void *memory) {
  ((ration *)user)->live--;
  etude_system_allocator.release(NULL, memory);
}

void check_memory_failures(const etude_task *task) {
  etude_status status = ETUDE_ERR_MEMORY;
  for (int allowed = 0; status; allowed++) {
    ration blocks = {.left = -1};
    const etude_allocator allocator = {rationed_allocate, rationed_release, &blocks};
    etude_error error = {0};
    etude_backend *backend = NULL;
    assert_int_equal(
        etude_cpu_open(&(etude_backend_options){&allocator, &error, 3, NULL}, &backend), ETUDE_OK);
    blocks.left = allowed;
    etude_prepared *prepared = NULL;
    size_t bytes = 0;
    status = backend->functions->prepare(backend, task, 1, &prepared, &bytes);
    if (status) {
      assert_int_equal(status, ETUDE_ERR_MEMORY);
      assert_non_null(strstr(error.message, "memory"));
    } else {
      backend->functions->discard(backend, prepared);
    }
    backend->functions->close(backend);
    assert_int_equal(blocks.live, 0);
  }
}
