/* Opening the back end, its faults, and the updates that they gate. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { WEIGHTS = 61001 };

static const etude_attributes plain = {0};

static void the_widest_listed_instruction_set_is_the_default(void **state) {
  (void)state;
  etude_backend *cpu = open_cpu(NULL, 2);
  assert_string_equal(cpu->instruction_set, etude_cpu_instruction_set(0));
  assert_int_equal(cpu->threads, 2);
  cpu->functions->close(cpu);

  int last = 0;
  for (; etude_cpu_instruction_set(last + 1); last++)
    assert_string_not_equal(etude_cpu_instruction_set(last), "wide");
  assert_string_equal(etude_cpu_instruction_set(last), "baseline");
}

static void an_unusable_instruction_set_is_refused_with_the_choices(void **state) {
  (void)state;
  etude_error error;
  etude_backend *cpu = NULL;
  etude_backend_options options = {&etude_system_allocator, &error, 1, "mmx"};
  assert_int_equal(etude_cpu_open(&options, &cpu), ETUDE_ERR_ARGUMENT);
  assert_non_null(strstr(error.message, "unknown instruction set 'mmx'"));
  assert_non_null(strstr(error.message, "baseline"));

  if (strcmp(etude_cpu_instruction_set(0), "avx2") != 0) return;
  options.instruction_set = "avx512";
  assert_int_equal(etude_cpu_open(&options, &cpu), ETUDE_ERR_DEVICE);
  assert_non_null(strstr(error.message, "lacks the instruction set 'avx512'"));
}

static etude_fault checked_fault(program *p) {
  check_program(p, 1e-5);
  etude_backend *cpu = open_cpu(NULL, 2);
  outcome result = run_program(p, cpu, true);
  etude_fault second;
  assert_int_equal(cpu->functions->wait(cpu, &second), ETUDE_OK);
  assert_int_equal(second.kind, ETUDE_FAULT_NONE);
  cpu->functions->close(cpu);
  free_outcome(&result);
  free_program(p);
  return result.fault;
}

static etude_operand labels_with(program *p, int64_t row, int64_t label) {
  const etude_operand labels = uniform(p, ROW_MAJOR(ETUDE_INT64, 900), 0, 40);
  ((int64_t *)p->initial[labels.buffer])[row] = label;
  ((int64_t *)p->initial[labels.buffer])[899] = 1000;
  return labels;
}

static void the_first_fault_in_program_order_wins(void **state) {
  (void)state;
  static const etude_fault expected[] = {{ETUDE_FAULT_INDEX, 0, -5, 40},
                                         {ETUDE_FAULT_LABEL, 0, 41, 40},
                                         {ETUDE_FAULT_LABEL, 0, -2, 40}};
  for (size_t skipped = 0; skipped < ETUDE_COUNT_OF(expected); skipped++) {
    program *p = new_program();
    const etude_operand x = uniform(p, FLOATS(900, 40), 0, 1);
    const etude_operand index = viewed(labels_with(p, 700, -5), ROW_MAJOR(ETUDE_INT64, 900, 1));
    if (skipped < 1)
      add_task(p, ETUDE_KERNEL_GATHER, plain,
               OPERANDS(viewed(x, FLOATS(40, 40)), broadcast(index, &x.layout)),
               OPERANDS(blank(p, x.layout)));
    if (skipped < 2)
      add_task(p, ETUDE_KERNEL_ONE_HOT, plain, OPERANDS(labels_with(p, 400, 41)),
               OPERANDS(blank(p, x.layout)));
    add_task(p, ETUDE_KERNEL_CROSS_ENTROPY, plain, OPERANDS(x, labels_with(p, 3, -2)),
             OPERANDS(blank(p, FLOATS(900)), blank(p, FLOATS(900)), blank(p, FLOATS(900))));
    const etude_fault fault = checked_fault(p);
    assert_int_equal(fault.kind, expected[skipped].kind);
    assert_int_equal(fault.value, expected[skipped].value);
  }
}

static etude_operand counter(program *p) {
  return uniform(p, etude_row_major(ETUDE_INT64, 0, NULL), 0, 0);
}

/* `states` has a bit for each one that is present. */
static void add_twice(program *p, etude_kernel kernel, int variant, etude_operand g,
                      unsigned states, const double *settings) {
  /* RAdam's rectifier starts at the second of its two steps. */
  const double steps = kernel == ETUDE_KERNEL_ADAM && variant == 1 ? 4 : 0;
  etude_operand out[] = {uniform(p, g.layout, -1, 1),
                         uniform(p, etude_row_major(ETUDE_INT64, 0, NULL), steps, steps), absent,
                         absent, absent};
  for (int i = 0; i < 3; i++)
    if (states >> i & 1) out[2 + i] = uniform(p, g.layout, i ? 0.1 : 1, i ? 0.9 : 2);
  for (int step = 0; step < 2; step++) {
    etude_scalar *scalars =
        add_task(p, kernel, (etude_attributes){.variant = variant}, 1, &g, 5, out);
    for (int i = 0; i < ETUDE_MAX_SCALARS; i++) scalars[i].real = settings[i];
  }
}

static program *updates_after_checking(float last_gradient) {
  static const double sgd[ETUDE_MAX_SCALARS] = {0.1, 0.01, 0.98, 0.9, 0.2};
  static const double adam[ETUDE_MAX_SCALARS] = {0.01, 0.02, 0.99, 0.9, 0.999, 1e-3};
  static const double rmsprop[ETUDE_MAX_SCALARS] = {0.01, 0.02, 0.99, 0.9, 0.5, 1e-3};
  program *p = new_program();
  const etude_operand g = uniform(p, FLOATS(WEIGHTS), -1, 1);
  ((float *)p->initial[g.buffer])[WEIGHTS - 1] = last_gradient;
  add_task(p, ETUDE_KERNEL_CHECK_FINITE, plain, OPERANDS(g), NO_OPERANDS)->integer = 17;
  add_twice(p, ETUDE_KERNEL_SGD, 0, g, 0, sgd);
  add_twice(p, ETUDE_KERNEL_SGD, 0, g, 1, sgd);
  add_twice(p, ETUDE_KERNEL_SGD, 1, g, 1, sgd);
  add_twice(p, ETUDE_KERNEL_ADAM, 0, g, 3, adam);
  add_twice(p, ETUDE_KERNEL_ADAM, 0, g, 7, adam);
  add_twice(p, ETUDE_KERNEL_ADAM, 1, g, 3, adam);
  for (unsigned states = 1; states < 8; states += 2)
    add_twice(p, ETUDE_KERNEL_RMSPROP, 0, g, states, rmsprop);
  const etude_operand statistic = viewed(g, FLOATS(5));
  etude_scalar *scalars =
      add_task(p, ETUDE_KERNEL_RUNNING_MOMENTS, plain, OPERANDS(statistic, statistic),
               OPERANDS(uniform(p, FLOATS(5), 0, 1), uniform(p, FLOATS(5), 0, 1), counter(p)));
  scalars[0].real = 0.1;
  scalars[1].real = 1.25;
  return p;
}

static void updates_go_ahead_only_on_finite_gradients(void **state) {
  (void)state;
  assert_int_equal(checked_fault(updates_after_checking(0.5F)).kind, ETUDE_FAULT_NONE);
  assert_int_equal(checked_fault(updates_after_checking(NAN)).kind, ETUDE_FAULT_NOT_FINITE);
  assert_int_equal(checked_fault(updates_after_checking(-INFINITY)).value, 17);
}

static void an_update_leaves_the_caller_its_subnormals(void **state) {
  (void)state;
  program *p = updates_after_checking(0);
  etude_backend *cpu = open_cpu(NULL, 1);
  outcome result = run_program(p, cpu, false);
  const volatile float least_normal = FLT_MIN;
  const volatile float half = least_normal / 2;
  assert_true(half * 2 == FLT_MIN);
  free_outcome(&result);
  cpu->functions->close(cpu);
  free_program(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_widest_listed_instruction_set_is_the_default),
      cmocka_unit_test(an_unusable_instruction_set_is_refused_with_the_choices),
      cmocka_unit_test(the_first_fault_in_program_order_wins),
      cmocka_unit_test(updates_go_ahead_only_on_finite_gradients),
      cmocka_unit_test(an_update_leaves_the_caller_its_subnormals),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
