/* How finely one sample's work is divided. The linker sends the pool's jobs through this file,
 * which counts their parts, so no test needs the cores that it plans for. */
#include "base/threads.h"
#include "kernels/program.h"
#include "support/cmocka.h"

enum { THREADS = 64 };

static int64_t fewest_parts;

void __wrap_etude_threads_run(etude_threads *threads, int64_t parts, etude_part *part, void *job);

void __wrap_etude_threads_run(etude_threads *threads, int64_t parts, etude_part *part, void *job) {
  (void)threads;
  if (!fewest_parts || parts < fewest_parts) fewest_parts = parts;
  for (int64_t index = 0; index < parts; index++) part(job, index, (int)(index % THREADS));
}

/* Every job of the task counts. The last round of parts may leave some threads idle. */
static void expect_most_threads_busy(program *p) {
  etude_backend *cpu = open_cpu(NULL, THREADS);
  fewest_parts = 0;
  outcome result = run_program(p, cpu, false);
  free_outcome(&result);
  cpu->functions->close(cpu);
  free_program(p);
  assert_in_range(fewest_parts, THREADS * 3 / 4, INT32_MAX);
}

typedef struct layer {
  int64_t inputs, outputs, side;
  int window, stride, groups;
} layer;

static void check_convolution(layer conv, etude_kernel kernel) {
  program *p = new_program();
  const etude_attributes by = {.groups = conv.groups,
                               .stride = {conv.stride, conv.stride},
                               .padding = {conv.window / 2, conv.window / 2},
                               .dilation = {1, 1}};
  const int64_t side = conv.side / conv.stride;
  const etude_operand x = uniform(p, IMAGE(1, conv.inputs, conv.side, conv.side), -1, 1);
  const etude_operand y = uniform(p, IMAGE(1, conv.outputs, side, side), -1, 1);
  const etude_operand w =
      uniform(p, IMAGE(conv.outputs, conv.inputs / conv.groups, conv.window, conv.window), -1, 1);
  if (kernel == ETUDE_KERNEL_CONV)
    add_task(p, kernel, by, OPERANDS(x, w), OPERANDS(y));
  else if (kernel == ETUDE_KERNEL_CONV_INPUT_GRAD)
    add_task(p, kernel, by, OPERANDS(y, w), OPERANDS(x));
  else
    add_task(p, kernel, by, OPERANDS(y, x), OPERANDS(w));
  expect_most_threads_busy(p);
}

static void convolutions_of_one_image_occupy_many_threads(void **state) {
  (void)state;
  static const layer layers[] = {
      {32, 32, 224, 3, 1, 1},  {128, 128, 28, 3, 1, 1},  {256, 256, 28, 3, 2, 1},
      {32, 96, 112, 1, 1, 1},  {1024, 256, 14, 1, 1, 1}, {512, 512, 7, 3, 1, 1},
      {96, 96, 112, 3, 2, 96},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(layers); i++) {
    check_convolution(layers[i], ETUDE_KERNEL_CONV);
    check_convolution(layers[i], ETUDE_KERNEL_CONV_INPUT_GRAD);
    check_convolution(layers[i], ETUDE_KERNEL_CONV_WEIGHT_GRAD);
  }
}

static void batch_norm_of_one_image_occupies_many_threads(void **state) {
  (void)state;
  const etude_layout image = IMAGE(1, 64, 112, 112);
  const etude_layout statistic = FLOATS(64);
  program *p = new_program();
  add_task(p, ETUDE_KERNEL_MOMENTS, (etude_attributes){0}, OPERANDS(uniform(p, image, 0, 1)),
           OPERANDS(blank(p, statistic), blank(p, statistic)));
  expect_most_threads_busy(p);

  p = new_program();
  const etude_operand moment = uniform(p, statistic, 1, 2);
  add_task(p, ETUDE_KERNEL_BATCH_NORM, (etude_attributes){0},
           OPERANDS(uniform(p, image, 0, 1), moment, moment), OPERANDS(blank(p, image)));
  expect_most_threads_busy(p);
}

static void linear_layers_of_one_sequence_occupy_many_threads(void **state) {
  (void)state;
  static const int64_t lengths[] = {1, 128};
  for (size_t i = 0; i < ETUDE_COUNT_OF(lengths); i++) {
    program *p = new_program();
    const etude_operand x = uniform(p, FLOATS(lengths[i], 768), -1, 1);
    const etude_operand weights = transposed(uniform(p, FLOATS(768, 768), -1, 1));
    add_task(p, ETUDE_KERNEL_MATMUL, (etude_attributes){0}, OPERANDS(x, weights),
             OPERANDS(blank(p, x.layout)));
    expect_most_threads_busy(p);
  }
}

static void attention_and_layer_norm_of_one_sequence_occupy_many_threads(void **state) {
  (void)state;
  const etude_layout rows = FLOATS(1024, 768); /* with 16 lanes, fewer are not worth sharing */
  program *p = new_program();
  add_task(p, ETUDE_KERNEL_LAYER_NORM, (etude_attributes){0}, OPERANDS(uniform(p, rows, 0, 1)),
           OPERANDS(blank(p, rows), blank(p, FLOATS(1024)), blank(p, FLOATS(1024))));
  expect_most_threads_busy(p);

  p = new_program();
  const etude_operand heads = uniform(p, FLOATS(1, 12, 256, 64), 0, 1);
  add_task(p, ETUDE_KERNEL_ATTENTION, (etude_attributes){0}, OPERANDS(heads, heads, heads),
           OPERANDS(blank(p, heads.layout), blank(p, FLOATS(1, 12, 256))));
  expect_most_threads_busy(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(convolutions_of_one_image_occupy_many_threads),
      cmocka_unit_test(batch_norm_of_one_image_occupies_many_threads),
      cmocka_unit_test(attention_and_layer_norm_of_one_sequence_occupy_many_threads),
      cmocka_unit_test(linear_layers_of_one_sequence_occupy_many_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
