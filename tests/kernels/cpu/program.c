#include "kernels/cpu/program.h"

#include "base/random.h"
#include "support/cmocka.h"

#include <stdlib.h>
#include <string.h>

enum { RUBBISH = 0xFF };

const etude_operand absent = {.buffer = ETUDE_ABSENT};

static etude_error error;

program *new_program(void) {
  program *self = calloc(1, sizeof *self);
  assert_non_null(self);
  return self;
}

void free_program(program *self) {
  for (int i = 0; i < self->buffer_count; i++) free(self->initial[i]);
  free(self);
}

static size_t bytes_of(const etude_layout *layout) {
  return (size_t)etude_numel(layout) * etude_dtype_bytes(layout->dtype);
}

static void *rubbish(size_t bytes, size_t alignment) {
  void *memory = NULL;
  assert_int_equal(posix_memalign(&memory, alignment, bytes ? bytes : 1), 0);
  return memset(memory, RUBBISH, bytes);
}

etude_operand blank(program *self, etude_layout layout) {
  assert_true(self->buffer_count < MOST_BUFFERS);
  self->layouts[self->buffer_count] = layout;
  self->initial[self->buffer_count] = rubbish(bytes_of(&layout), sizeof(void *));
  return (etude_operand){.layout = layout, .buffer = self->buffer_count++};
}

etude_operand uniform(program *self, etude_layout layout, double low, double high) {
  const etude_operand operand = blank(self, layout);
  const int64_t count = etude_numel(&layout);
  for (int64_t i = 0; i < count; i++) {
    const double share = etude_bits_to_uniform(etude_hash((uint64_t)operand.buffer, (uint64_t)i));
    const double value = low + (high - low) * share;
    etude_store_real(layout.dtype, self->initial[operand.buffer], i,
                     etude_dtype_is_float(layout.dtype) ? value : floor(value));
  }
  return operand;
}

etude_operand viewed(etude_operand operand, etude_layout layout) {
  operand.layout = layout;
  return operand;
}

etude_operand broadcast(etude_operand operand, const etude_layout *like) {
  for (int axis = 0; axis < like->rank; axis++) {
    if (operand.layout.shape[axis] == 1) operand.layout.strides[axis] = 0;
    operand.layout.shape[axis] = like->shape[axis];
  }
  return operand;
}

etude_operand transposed(etude_operand matrix) {
  const etude_layout before = matrix.layout;
  for (int axis = 0; axis < 2; axis++) {
    matrix.layout.shape[axis] = before.shape[1 - axis];
    matrix.layout.strides[axis] = before.strides[1 - axis];
  }
  return matrix;
}

etude_scalar *add_task(program *self, etude_kernel kernel, etude_attributes attributes, int inputs,
                       const etude_operand *in, int outputs, const etude_operand *out) {
  assert_true(self->task_count < MOST_TASKS);
  etude_task *task = &self->tasks[self->task_count];
  *task = (etude_task){kernel, attributes, .inputs = inputs, .outputs = outputs};
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) task->in[i] = i < inputs ? in[i] : absent;
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) task->out[i] = i < outputs ? out[i] : absent;
  return self->scalars[self->task_count++];
}

etude_operand add_map(program *self, etude_map_function function, etude_layout y, int inputs,
                      const etude_operand *in) {
  const etude_operand out = blank(self, y);
  add_task(self, ETUDE_KERNEL_MAP, (etude_attributes){.variant = (int)function}, inputs, in, 1,
           &out);
  return out;
}

etude_operand add_reduce(program *self, etude_reduction kind, etude_layout y, etude_operand x) {
  const etude_operand out = blank(self, y);
  add_task(self, ETUDE_KERNEL_REDUCE, (etude_attributes){.variant = (int)kind}, 1, &x, 1, &out);
  return out;
}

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

static bool is_read(const program *self, int buffer, int first, int end) {
  for (int at = first; at < end; at++)
    for (int i = 0; i < self->tasks[at].inputs; i++)
      if (self->tasks[at].in[i].buffer == buffer) return true;
  return false;
}

static void drop_transients(const program *self, int first, int end, outcome *result) {
  for (int at = first; at < end; at++) {
    for (int i = 0; i < self->tasks[at].outputs; i++) {
      const int buffer = self->tasks[at].out[i].buffer;
      if (buffer < 0 || !is_read(self, buffer, at + 1, end)) continue;
      if (is_read(self, buffer, end, self->task_count)) continue;
      free(result->data[buffer]);
      result->data[buffer] = NULL;
    }
  }
}

static void *bind(etude_operand *operand, const outcome *result) {
  if (operand->buffer < 0) return NULL;
  operand->transient = !result->data[operand->buffer];
  return result->data[operand->buffer];
}

static void run_group(const program *self, etude_backend *backend, int first, int count,
                      outcome *result) {
  static etude_task tasks[MOST_TASKS];
  etude_arguments arguments[MOST_TASKS] = {0};
  drop_transients(self, first, first + count, result);
  for (int at = 0; at < count; at++) {
    tasks[at] = self->tasks[first + at];
    for (int i = 0; i < tasks[at].inputs; i++) arguments[at].in[i] = bind(&tasks[at].in[i], result);
    for (int i = 0; i < tasks[at].outputs; i++)
      arguments[at].out[i] = bind(&tasks[at].out[i], result);
    memcpy(arguments[at].scalars, self->scalars[first + at], sizeof arguments[at].scalars);
    arguments[at].site = first + at;
  }
  etude_prepared *prepared = NULL;
  size_t bytes = 0;
  assert_int_equal(backend->functions->prepare(backend, tasks, count, &prepared, &bytes), ETUDE_OK);
  void *workspace = rubbish(bytes, ETUDE_DEVICE_ALIGNMENT);
  assert_int_equal(backend->functions->launch(backend, prepared, arguments, workspace), ETUDE_OK);
  free(workspace);
  backend->functions->discard(backend, prepared);
}

outcome run_program(const program *self, etude_backend *backend, bool fuses) {
  outcome result = {0};
  for (int i = 0; i < self->buffer_count; i++) {
    const size_t bytes = bytes_of(&self->layouts[i]);
    result.data[i] = memcpy(rubbish(bytes, sizeof(void *)), self->initial[i], bytes);
  }
  for (int first = 0; first < self->task_count; result.groups++) {
    const int offered = fuses ? self->task_count - first : 1;
    const int count = backend->functions->fuse(backend, self->tasks + first, offered);
    assert_in_range(count, 1, offered);
    run_group(self, backend, first, count, &result);
    first += count;
  }
  assert_int_equal(backend->functions->wait(backend, &result.fault), ETUDE_OK);
  return result;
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

static void assert_close(const program *self, const outcome *actual, const outcome *expected,
                         double tolerance, const etude_backend *backend) {
  assert_same_fault(actual->fault, expected->fault);
  for (int buffer = 0; buffer < self->buffer_count; buffer++) {
    const etude_layout *layout = &self->layouts[buffer];
    if (memcmp(actual->data[buffer], expected->data[buffer], bytes_of(layout)) == 0) continue;
    const int64_t count = etude_numel(layout);
    for (int64_t i = 0; i < count; i++) {
      const double got = etude_load_real(layout->dtype, actual->data[buffer], i);
      const double want = etude_load_real(layout->dtype, expected->data[buffer], i);
      const bool is_near = isfinite(want) && fabs(got - want) <= tolerance * (1 + fabs(want));
      if (etude_dtype_is_float(layout->dtype) &&
          (got == want || is_near || (isnan(got) && isnan(want))))
        continue;
      if (!etude_dtype_is_float(layout->dtype) &&
          etude_load_integer(layout->dtype, actual->data[buffer], i) ==
              etude_load_integer(layout->dtype, expected->data[buffer], i))
        continue;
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

int check_program(const program *self, double tolerance) {
  const etude_backend_options options = {.allocator = &etude_system_allocator, .error = &error};
  etude_backend *backend = NULL;
  assert_int_equal(etude_reference_open(&options, &backend), ETUDE_OK);
  outcome expected = run_program(self, backend, false);
  backend->functions->close(backend);

  int groups = 0;
  for (int set = 0; testable_instruction_set(set); set++) {
    for (int threads = 3; threads >= 1; threads--) {
      backend = open_cpu(testable_instruction_set(set), threads);
      outcome alone = run_program(self, backend, false);
      outcome fused = run_program(self, backend, true);
      assert_close(self, &alone, &expected, tolerance, backend);
      assert_same_bits(self, &fused, &alone);
      groups = fused.groups;
      free_outcome(&alone);
      free_outcome(&fused);
      backend->functions->close(backend);
    }
  }
  free_outcome(&expected);
  return groups;
}
