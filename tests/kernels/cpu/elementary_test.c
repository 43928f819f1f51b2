/* The vector functions against the C library's, in float64. */
#include "base/random.h"
#include "kernels/program.h"
#include "support/cmocka.h"

#include <float.h>
#include <string.h>

enum { SAMPLES = 30000 };

typedef struct subject {
  const char *name;
  etude_map_function function;
  double (*exact)(double);
  double ulps;
} subject;

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

static double gelu(double x) {
  return x * erfc(-x * M_SQRT1_2) / 2;
}

static const subject subjects[] = {
    {"exp", ETUDE_MAP_EXP, exp, 1.5},     {"log", ETUDE_MAP_LOG, log, 1.5},
    {"sin", ETUDE_MAP_SIN, sin, 2.5},     {"cos", ETUDE_MAP_COS, cos, 2.5},
    {"tanh", ETUDE_MAP_TANH, tanh, 2},    {"sigmoid", ETUDE_MAP_SIGMOID, sigmoid, 3.5},
    {"gelu", ETUDE_MAP_GELU, gelu, 8},    {"sqrt", ETUDE_MAP_SQRT, sqrt, 0.5},
    {"floor", ETUDE_MAP_FLOOR, floor, 0}, {"round", ETUDE_MAP_ROUND, nearbyint, 0},
};

/* Edges first, then by turns any bits, ordinary values and multiples of pi / 2. */
static float sample(int i) {
  static const float edges[] = {0,       1,      INFINITY, NAN,  FLT_MAX, FLT_MIN, FLT_TRUE_MIN,
                                88.722F, 88.73F, 103.9F,   0.5F, 2.5F,    0.625F,  0x1.fffffep22F};
  if (i < 2 * (int)ETUDE_COUNT_OF(edges)) return i % 2 ? -edges[i / 2] : edges[i / 2];
  const uint64_t bits = etude_hash(7, (uint64_t)i);
  const float signed_share = 2 * etude_bits_to_uniform(bits) - 1;
  float any = 0;
  memcpy(&any, &bits, sizeof any);
  const float choices[] = {any, 2 * signed_share, 16 * signed_share, 110 * signed_share,
                           (float)(round(12000.0 * signed_share) * M_PI_2)};
  return choices[(size_t)i % ETUDE_COUNT_OF(choices)];
}

static bool is_within(float got, double exact, double ulps) {
  if (isnan(exact)) return isnan(got);
  if (isinf((float)exact)) return got == (float)exact;
  if (exact == 0) return got == 0 && !signbit(got) == !signbit(exact);
  /* Near underflow, a factor of the result may have lost its own digits. */
  const double spacing = fabs(exact) < 16 * FLT_MIN ? 0x1p-146 : ldexp(1, ilogb(exact) - 23);
  return fabs(got - exact) <= ulps * spacing;
}

static void each_function_is_within_a_few_ulps(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = blank(p, FLOATS(SAMPLES));
  float *samples = p->initial[x.buffer];
  for (int i = 0; i < SAMPLES; i++) samples[i] = sample(i);
  for (size_t f = 0; f < ETUDE_COUNT_OF(subjects); f++)
    add_map(p, subjects[f].function, x.layout, OPERANDS(x));

  for (int set = 0; testable_instruction_set(set); set++) {
    etude_backend *cpu = open_cpu(testable_instruction_set(set), 1);
    outcome result = run_program(p, cpu, false);
    for (size_t f = 0; f < ETUDE_COUNT_OF(subjects); f++) {
      const float *y = result.data[p->tasks[f].out[0].buffer];
      for (int i = 0; i < SAMPLES; i++) {
        const double exact = subjects[f].exact(samples[i]);
        if (is_within(y[i], exact, subjects[f].ulps)) continue;
        fail_msg("%s: %s(%.9g) is %.9g, not %.9g", cpu->instruction_set, subjects[f].name,
                 samples[i], y[i], exact);
      }
    }
    free_outcome(&result);
    cpu->functions->close(cpu);
  }
  free_program(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_function_is_within_a_few_ulps)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
