/* Runs programs, and holds back ends to the reference. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static etude_error error;

static void assert_ok(etude_status status) {
  if (status) fail_msg("%s", error.message);
}

/** A program's buffers where a back end works on them. Each ends with its allocation, so that a
 *  sanitizer sees an overrun. */
typedef struct placed {
  etude_backend *backend;
  char *addresses[MOST_BUFFERS];
  size_t skews[MOST_BUFFERS];
} placed;

const char *testable_instruction_set(int index) {
#ifdef ETUDE_HAS_WIDE
  const bool has_avx2 = etude_cpu_instruction_set(1) != NULL;
  if (has_avx2 && index-- == 0) return "wide";
#endif
  return etude_cpu_instruction_set(index);
}

etude_backend *open_cpu(const char *instruction_set, int threads) {
  const etude_backend_options options = {&etude_system_allocator, &error, threads, instruction_set};
  etude_backend *backend = NULL;
  assert_int_equal(etude_cpu_open(&options, &backend), ETUDE_OK);
  return backend;
}

etude_backend *shared_gpu(void) {
  static etude_backend *gpu;
  const etude_backend_options options = {.allocator = &etude_system_allocator, .error = &error};
  if (!gpu) assert_ok(etude_gpu_open(&options, &gpu));
  return gpu;
}

static bool is_read(const program *self, int buffer, int first, int end) {
  for (int at = first; at < end; at++)
    for (int i = 0; i < self->tasks[at].inputs; i++)
      if (self->tasks[at].in[i].buffer == buffer) return true;
  return false;
}

static bool is_gpu(const etude_backend *backend) {
  return strcmp(backend->name, "gpu") == 0;
}

static char *rubbish_on(etude_backend *backend, size_t bytes, size_t alignment) {
  char *host = rubbish(bytes, alignment);
  if (!is_gpu(backend)) return host;
  char *address = backend->functions->allocate(backend, bytes);
  assert_non_null(address);
  assert_ok(backend->functions->upload(backend, address, host, bytes));
  free(host);
  return address;
}

static void release_on(etude_backend *backend, char *address, size_t bytes) {
  if (is_gpu(backend))
    backend->functions->release(backend, address, bytes);
  else
    free(address);
}

static void place(const program *self, placed *memory, int buffer, bool is_skewed) {
  etude_backend *backend = memory->backend;
  const size_t bytes = bytes_of(&self->layouts[buffer]);
  const size_t skew = is_skewed ? etude_dtype_bytes(self->layouts[buffer].dtype) : 0;
  char *address = rubbish_on(backend, skew + bytes, sizeof(void *)) + skew;
  assert_ok(backend->functions->upload(backend, address, self->initial[buffer], bytes));
  memory->addresses[buffer] = address;
  memory->skews[buffer] = skew;
}

static void drop(const program *self, placed *memory, int buffer) {
  const size_t skew = memory->skews[buffer];
  release_on(memory->backend, memory->addresses[buffer] - skew,
             skew + bytes_of(&self->layouts[buffer]));
  memory->addresses[buffer] = NULL;
}

static void drop_transients(const program *self, int first, int end, placed *memory) {
  for (int at = first; at < end; at++) {
    for (int i = 0; i < self->tasks[at].outputs; i++) {
      const int buffer = self->tasks[at].out[i].buffer;
      if (buffer < 0 || !is_read(self, buffer, at + 1, end)) continue;
      if (!is_read(self, buffer, end, self->task_count)) drop(self, memory, buffer);
    }
  }
}

static void *bind(etude_operand *operand, const placed *memory) {
  if (operand->buffer < 0) return NULL;
  operand->transient = !memory->addresses[operand->buffer];
  return memory->addresses[operand->buffer];
}

static void run_group(const program *self, int first, int count, placed *memory) {
  static etude_task tasks[MOST_TASKS];
  etude_backend *backend = memory->backend;
  etude_arguments arguments[MOST_TASKS] = {0};
  drop_transients(self, first, first + count, memory);
  for (int at = 0; at < count; at++) {
    tasks[at] = self->tasks[first + at];
    for (int i = 0; i < tasks[at].inputs; i++) arguments[at].in[i] = bind(&tasks[at].in[i], memory);
    for (int i = 0; i < tasks[at].outputs; i++)
      arguments[at].out[i] = bind(&tasks[at].out[i], memory);
    memcpy(arguments[at].scalars, self->scalars[first + at], sizeof arguments[at].scalars);
    arguments[at].site = first + at;
  }
  etude_prepared *prepared = NULL;
  size_t bytes = 0;
  assert_ok(backend->functions->prepare(backend, tasks, count, &prepared, &bytes));

  /* To release none lets a GPU's next launch join this one. */
  char *workspace = bytes ? rubbish_on(backend, bytes, ETUDE_DEVICE_ALIGNMENT) : NULL;
  assert_ok(backend->functions->launch(backend, prepared, arguments, workspace));
  if (workspace) release_on(backend, workspace, bytes);
  backend->functions->discard(backend, prepared);
}

static int group_at(const program *self, etude_backend *backend, int first, bool fuses) {
  const int offered = fuses ? self->task_count - first : 1;
  const int count = backend->functions->fuse(backend, self->tasks + first, offered);
  assert_in_range(count, 1, offered);
  return count;
}

static outcome run_placed(const program *self, etude_backend *backend, bool fuses, bool is_skewed) {
  placed memory = {.backend = backend};
  for (int i = 0; i < self->buffer_count; i++) place(self, &memory, i, is_skewed);
  for (int first = 0, count = 0; first < self->task_count; first += count) {
    count = group_at(self, backend, first, fuses);
    run_group(self, first, count, &memory);
  }

  outcome result = {0};
  assert_ok(backend->functions->wait(backend, &result.fault));
  for (int i = 0; i < self->buffer_count; i++) {
    if (!memory.addresses[i]) continue;
    const size_t bytes = bytes_of(&self->layouts[i]);
    result.data[i] = rubbish(bytes, sizeof(void *));
    assert_ok(backend->functions->download(backend, result.data[i], memory.addresses[i], bytes));
    drop(self, &memory, i);
  }
  return result;
}

outcome run_program(const program *self, etude_backend *backend, bool fuses) {
  return run_placed(self, backend, fuses, false);
}

int groups_on(const program *self, etude_backend *backend) {
  int groups = 0;
  for (int first = 0; first < self->task_count; groups++)
    first += group_at(self, backend, first, true);
  return groups;
}

void free_outcome(outcome *result) {
  for (int i = 0; i < MOST_BUFFERS; i++) free(result->data[i]);
}

static void assert_same_fault(etude_fault actual, etude_fault expected) {
  assert_int_equal(actual.kind, expected.kind);
  assert_int_equal(actual.site, expected.site);
  assert_int_equal(actual.value, expected.value);
  assert_int_equal(actual.limit, expected.limit);
}

static bool is_close(etude_dtype dtype, const void *actual, const void *expected, int64_t i,
                     double tolerance) {
  if (!etude_dtype_is_float(dtype))
    return etude_load_integer(dtype, actual, i) == etude_load_integer(dtype, expected, i);
  const double got = etude_load_real(dtype, actual, i);
  const double want = etude_load_real(dtype, expected, i);
  if (isnan(want)) return isnan(got);
  return isinf(want) ? got == want : fabs(got - want) <= tolerance * (1 + fabs(want));
}

static void assert_close(const program *self, const outcome *actual, const outcome *expected,
                         double tolerance, const etude_backend *backend) {
  assert_same_fault(actual->fault, expected->fault);
  for (int buffer = 0; buffer < self->buffer_count; buffer++) {
    const etude_layout *layout = &self->layouts[buffer];
    if (memcmp(actual->data[buffer], expected->data[buffer], bytes_of(layout)) == 0) continue;
    const int64_t count = etude_numel(layout);
    for (int64_t i = 0; i < count; i++) {
      if (is_close(layout->dtype, actual->data[buffer], expected->data[buffer], i, tolerance))
        continue;
      const double got = etude_load_real(layout->dtype, actual->data[buffer], i);
      const double want = etude_load_real(layout->dtype, expected->data[buffer], i);
      fail_msg("%s on %d threads: buffer %d, %s, has %.9g for %.9g at %d", backend->instruction_set,
               backend->threads, buffer, etude_describe(layout).text, got, want, (int)i);
    }
  }
}

static void assert_same_bits(const program *self, const outcome *fused, const outcome *alone) {
  assert_same_fault(fused->fault, alone->fault);
  for (int i = 0; i < self->buffer_count; i++)
    if (fused->data[i] && memcmp(fused->data[i], alone->data[i], bytes_of(&self->layouts[i])) != 0)
      fail_msg("fusion changed buffer %d, %s", i, etude_describe(&self->layouts[i]).text);
}

static void check_on(const program *self, etude_backend *backend, const outcome *expected,
                     double tolerance) {
  outcome alone = run_program(self, backend, false);
  outcome fused = run_program(self, backend, true);
  assert_close(self, &alone, expected, tolerance, backend);
  assert_same_bits(self, &fused, &alone);
  free_outcome(&alone);
  free_outcome(&fused);
}

static void check_on_cpu(const program *self, const outcome *expected, double tolerance) {
  for (int set = 0; testable_instruction_set(set); set++) {
    for (int threads = 3; threads >= 1; threads--) {
      etude_backend *cpu = open_cpu(testable_instruction_set(set), threads);
      check_on(self, cpu, expected, tolerance);
      cpu->functions->close(cpu);
    }
  }
}

static bool has_convolution(const program *self) {
  for (int at = 0; at < self->task_count; at++) {
    const etude_kernel kernel = self->tasks[at].kernel;
    if (kernel >= ETUDE_KERNEL_CONV && kernel <= ETUDE_KERNEL_CONV_WEIGHT_GRAD) return true;
  }
  return false;
}

/* A GPU's kernels have another path for addresses that are aligned only to their elements. */
static void check_on_gpu(const program *self, const outcome *expected, double tolerance) {
  etude_backend *gpu = shared_gpu();
  check_on(self, gpu, expected, tolerance);
  if (has_convolution(self)) return;
  outcome skewed = run_placed(self, gpu, false, true);
  assert_close(self, &skewed, expected, tolerance, gpu);
  free_outcome(&skewed);
}

int check_program(const program *self, double tolerance) {
  const etude_backend_options options = {.allocator = &etude_system_allocator, .error = &error};
  etude_backend *backend = NULL;
  assert_ok(etude_reference_open(&options, &backend));
  outcome expected = run_program(self, backend, false);
  backend->functions->close(backend);

  const char *device = getenv("ETUDE_DEVICE"); // NOLINT(concurrency-mt-unsafe): we never set one
  if (device && strcmp(device, "gpu") == 0)
    check_on_gpu(self, &expected, tolerance);
  else
    check_on_cpu(self, &expected, tolerance);
  free_outcome(&expected);

  backend = open_cpu(NULL, 1);
  const int groups = groups_on(self, backend);
  backend->functions->close(backend);
  return groups;
}

int check_and_free(program *self, double tolerance) {
  const int groups = check_program(self, tolerance);
  free_program(self);
  return groups;
}
