#include "harness.h"

#include <stdio.h>

typedef struct conv_case {
  int64_t batch, inputs, outputs; /* channels of one group */
  int64_t size[2];
  etude_attributes by; /* `window` is the weights' */
  bool biased;
} conv_case;

static etude_operand image(etude_dtype dtype, int buffer, const int64_t shape[4]) {
  return (etude_operand){.layout = etude_channels_last(dtype, 4, shape), .buffer = buffer};
}

static int64_t reach_of(const conv_case *c, int axis) {
  return (int64_t)(c->by.window[axis] - 1) * c->by.dilation[axis] + 1;
}

static etude_task task_of(const conv_case *c, etude_kernel kernel, etude_dtype dtype) {
  const etude_attributes *by = &c->by;
  const int64_t channels = by->groups * c->outputs;
  int64_t size[2];
  for (int axis = 0; axis < 2; axis++) {
    const int64_t padded = c->size[axis] + 2 * (int64_t)by->padding[axis];
    size[axis] = (padded - reach_of(c, axis)) / by->stride[axis] + 1;
  }
  const etude_operand x =
      image(dtype, 0, (int64_t[]){c->batch, by->groups * c->inputs, c->size[0], c->size[1]});
  const etude_operand w =
      image(dtype, 1, (int64_t[]){channels, c->inputs, by->window[0], by->window[1]});
  const etude_operand y = image(dtype, 2, (int64_t[]){c->batch, channels, size[0], size[1]});
  const etude_operand bias = {.layout = etude_row_major(dtype, 1, &channels),
                              .buffer = c->biased ? 3 : ETUDE_ABSENT};
  etude_attributes used = *by;
  used.window[0] = used.window[1] = 0;
  if (kernel == ETUDE_KERNEL_CONV) return (etude_task){kernel, used, 3, 1, {x, w, bias}, {y}};
  if (kernel == ETUDE_KERNEL_CONV_INPUT_GRAD) return (etude_task){kernel, used, 2, 1, {y, w}, {x}};
  return (etude_task){kernel, used, 2, 2, {y, x}, {w, bias}};
}

#define FOR_EACH_KERNEL(kernel)                                                                    \
  for (etude_kernel kernel = ETUDE_KERNEL_CONV; (kernel) <= ETUDE_KERNEL_CONV_WEIGHT_GRAD;         \
       (kernel)++)

static void check_within(void **state, conv_case c, etude_dtype dtype, double tolerance) {
  const etude_attributes *by = &c.by;
  FOR_EACH_KERNEL(kernel) {
    char name[200];
    (void)snprintf(name, sizeof name,
                   "kernel %d of %d images of %dx%d, channels %d x (%d to %d), window %dx%d, "
                   "stride %dx%d, padding %dx%d, dilation %dx%d",
                   kernel, (int)c.batch, (int)c.size[0], (int)c.size[1], by->groups, (int)c.inputs,
                   (int)c.outputs, by->window[0], by->window[1], by->stride[0], by->stride[1],
                   by->padding[0], by->padding[1], by->dilation[0], by->dilation[1]);
    const etude_task task = task_of(&c, kernel, dtype);
    check_near_reference(state, &task, name, tolerance);
  }
}

static void check(void **state, conv_case c, etude_dtype dtype) {
  check_within(state, c, dtype, 0);
}

static void check_winograd(void **state, conv_case c) {
  check_within(state, c, ETUDE_FLOAT32, 4e-5);
}

static conv_case square(int64_t batch, int64_t inputs, int64_t outputs, int64_t size, int window,
                        int stride, int padding) {
  const etude_attributes by = {
      .groups = 1,
      .window = {window, window},
      .stride = {stride, stride},
      .padding = {padding, padding},
      .dilation = {1, 1},
  };
  return (conv_case){batch, inputs, outputs, {size, size}, by, true};
}

static conv_case grouped(conv_case c, int groups) {
  c.by.groups = groups;
  return c;
}

/** Includes strides that skip pixels, and padding so deep that windows miss the image. */
static conv_case random_case(uint64_t *seed) {
  conv_case c = {0};
  c.batch = draw(seed, 0, 1) ? draw(seed, 1, 3) : draw(seed, 8, 10);
  c.by.groups = draw(seed, 0, 2) ? 1 : (int)draw(seed, 2, 3);
  c.inputs = draw(seed, 1, draw(seed, 0, 1) ? 3 : 20);
  c.outputs = draw(seed, 1, 20);
  c.biased = draw(seed, 0, 1);
  for (int axis = 0; axis < 2; axis++) {
    c.by.window[axis] = (int)draw(seed, 1, 4);
    c.by.stride[axis] = (int)draw(seed, 1, 3);
    c.by.padding[axis] = (int)draw(seed, 0, 3);
    c.by.dilation[axis] = (int)draw(seed, 1, 3);
    const int64_t shortest = reach_of(&c, axis) - 2 * (int64_t)c.by.padding[axis];
    c.size[axis] = (shortest > 1 ? shortest : 1) + draw(seed, 0, 5);
  }
  return c;
}

static void any_geometry_is_right(void **state) {
  uint64_t seed = 1;
  for (int i = 0; i < 150; i++) check(state, random_case(&seed), ETUDE_FLOAT32);
}

/* Odd sizes leave partial patches. One or two images are divided by rows of patches. */
static void streamed_winograd_is_right(void **state) {
  check_winograd(state, square(8, 16, 16, 8, 3, 1, 1));
  check_winograd(state, square(9, 16, 48, 11, 3, 1, 0));
  check_winograd(state, square(1, 32, 32, 26, 3, 1, 1));
  check_winograd(state, square(2, 16, 16, 21, 3, 1, 8));
  conv_case uneven = square(8, 32, 16, 5, 3, 1, 3);
  uneven.size[1] = 22;
  uneven.by.padding[1] = 2;
  uneven.biased = false;
  check_winograd(state, uneven);
}

/* The first has two chunks of patches. */
static void phased_winograd_is_right(void **state) {
  check_winograd(state, square(129, 48, 48, 5, 3, 1, 1));
  check_winograd(state, square(6, 16, 272, 7, 3, 1, 1));
  check_winograd(state, square(1, 80, 48, 19, 3, 1, 0));
}

static conv_case random_blocked_case(uint64_t *seed) {
  conv_case c = {.batch = draw(seed, 1, 2), .by.groups = 1, .biased = draw(seed, 0, 1)};
  for (int axis = 0; axis < 2; axis++) {
    c.by.window[axis] = (int)draw(seed, 2, 4);
    c.by.stride[axis] = (int)draw(seed, 1, 3);
    c.by.padding[axis] = (int)draw(seed, 0, 1);
    c.by.dilation[axis] = (int)draw(seed, 1, 2);
    c.size[axis] = reach_of(&c, axis) + c.by.stride[axis] * 4 + draw(seed, 0, 2);
  }
  c.inputs = draw(seed, 48, 90);
  c.outputs = 48 + 32768 / (c.inputs * c.by.window[0] * c.by.window[1]);
  return c;
}

static void blocked_products_are_right(void **state) {
  uint64_t seed = 4;
  for (int i = 0; i < 12; i++) check(state, random_blocked_case(&seed), ETUDE_FLOAT32);
  check(state, square(3, 130, 270, 17, 1, 1, 0), ETUDE_FLOAT32); /* a depth that threads share */
  check(state, square(2, 3, 48, 64, 16, 16, 0), ETUDE_FLOAT32);
}

/* With two outputs a channel they go to oneDNN, and are more than its cache of primitives keeps. */
static void depthwise_is_right(void **state) {
  uint64_t seed = 2;
  for (int i = 0; i < 100; i++) {
    conv_case c = random_case(&seed);
    c.inputs = 1;
    c.outputs = draw(&seed, 1, 2);
    c.by.groups = (int)draw(&seed, 2, 20);
    check(state, c, ETUDE_FLOAT32);
  }
  check(state, grouped(square(7, 1, 1, 20, 3, 1, 1), 32), ETUDE_FLOAT32);
  check(state, grouped(square(12, 1, 1, 15, 3, 2, 1), 24), ETUDE_FLOAT32);
  check(state, grouped(square(2, 1, 1, 6, 5, 2, 2), 255), ETUDE_FLOAT32); /* every size of block */
}

static void other_float_types_are_right(void **state) {
  uint64_t seed = 3;
  for (int i = 0; i < 8; i++) {
    check(state, random_case(&seed), ETUDE_BFLOAT16);
    check(state, random_case(&seed), ETUDE_FLOAT16);
    check(state, random_case(&seed), ETUDE_FLOAT64);
  }
  /* Widened, this one goes by Winograd, so a result may round to the neighbouring bfloat16. */
  check_within(state, square(8, 16, 32, 8, 3, 1, 1), ETUDE_BFLOAT16, 0.04);
  check(state, grouped(square(3, 1, 1, 9, 3, 1, 1), 16), ETUDE_BFLOAT16);
}

static void an_empty_batch_gives_zero_gradients(void **state) {
  check(state, square(0, 3, 5, 6, 3, 1, 1), ETUDE_FLOAT32);
  check(state, square(0, 3, 5, 6, 3, 1, 1), ETUDE_BFLOAT16);
}

static void common_layers_are_right(void **state) {
  check(state, square(9, 1, 16, 20, 3, 1, 0), ETUDE_FLOAT32);
  check(state, square(8, 3, 16, 16, 3, 1, 1), ETUDE_FLOAT32);
  check(state, square(8, 16, 32, 9, 3, 2, 0), ETUDE_FLOAT32);
  check(state, square(2, 24, 40, 28, 1, 1, 0), ETUDE_FLOAT32);
  check(state, square(9, 24, 72, 6, 1, 1, 0), ETUDE_FLOAT32);
  check(state, square(2, 3, 64, 21, 7, 2, 3), ETUDE_FLOAT32);
  check(state, grouped(square(8, 4, 4, 16, 3, 1, 1), 8), ETUDE_FLOAT32);
}

static void large_images_are_right_in_bands(void **state) {
  check(state, square(1, 5, 9, 90, 3, 1, 1), ETUDE_FLOAT32);
  check(state, square(1, 9, 5, 91, 3, 2, 2), ETUDE_FLOAT32);
  check(state, square(1, 130, 3, 31, 3, 2, 1), ETUDE_FLOAT32);
  check(state, square(8, 100, 2, 4, 1, 1, 14), ETUDE_FLOAT32);
}

static void large_weights_are_right(void **state) {
  check(state, square(8, 96, 80, 2, 3, 1, 1), ETUDE_FLOAT32);
  check(state, square(1, 500, 20, 3, 3, 1, 1), ETUDE_FLOAT32);
  check(state, square(11, 250, 270, 3, 1, 2, 0), ETUDE_FLOAT32);
}

static void streaming_changes_no_bit(void **state) {
  const conv_case cases[] = {
      square(12, 1, 16, 24, 3, 1, 0),
      square(12, 3, 20, 24, 3, 1, 1),
      square(24, 16, 32, 13, 3, 2, 1),
      square(12, 16, 32, 10, 3, 1, 1),
      square(12, 24, 40, 28, 1, 1, 0),
      square(1, 24, 40, 48, 1, 1, 0),
      grouped(square(12, 1, 1, 16, 3, 1, 1), 32),
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    FOR_EACH_KERNEL(kernel) {
      const etude_task task = task_of(&cases[i], kernel, ETUDE_FLOAT32);
      check_fused_bits(state, &task, "streamed convolution");
    }
  }
  const conv_case by_library = grouped(square(12, 1, 2, 16, 3, 1, 1), 16);
  const etude_task task = task_of(&by_library, ETUDE_KERNEL_CONV, ETUDE_FLOAT32);
  check_fused_bits(state, &task, "convolution streamed by oneDNN");
}

static void deterministic_mode_hides_the_threads(void **state) {
  const conv_case cases[] = {
      square(12, 3, 20, 24, 3, 1, 1),
      square(2, 20, 24, 24, 3, 1, 1),
      square(32, 16, 32, 10, 3, 1, 1),
      square(3, 16, 16, 30, 3, 1, 1),
      square(5, 64, 64, 48, 3, 1, 1),
      square(3, 130, 270, 30, 1, 1, 0),
      square(1, 300, 64, 13, 3, 2, 1),
      square(3, 24, 40, 28, 1, 1, 0),
      grouped(square(6, 1, 1, 16, 3, 1, 1), 32),
      grouped(square(12, 1, 2, 16, 3, 1, 1), 16),
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    FOR_EACH_KERNEL(kernel) {
      for (etude_dtype dtype = ETUDE_BFLOAT16; dtype <= ETUDE_FLOAT32; dtype++) {
        const etude_task task = task_of(&cases[i], kernel, dtype);
        check_deterministic_bits(state, &task, "deterministic convolution");
      }
    }
  }
}

static void failed_allocations_are_reported(void **state) {
  (void)state;
  const conv_case cases[] = {square(2, 3, 4, 5, 3, 1, 1), grouped(square(2, 1, 1, 8, 3, 1, 1), 16),
                             grouped(square(2, 1, 2, 8, 3, 1, 1), 16),
                             square(2, 3, 4, 16, 1, 1, 0)};
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    FOR_EACH_KERNEL(kernel) {
      const etude_task task = task_of(&cases[i], kernel, ETUDE_FLOAT32);
      check_memory_failures(&task);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_geometry_is_right),
      cmocka_unit_test(streamed_winograd_is_right),
      cmocka_unit_test(phased_winograd_is_right),
      cmocka_unit_test(blocked_products_are_right),
      cmocka_unit_test(depthwise_is_right),
      cmocka_unit_test(other_float_types_are_right),
      cmocka_unit_test(an_empty_batch_gives_zero_gradients),
      cmocka_unit_test(common_layers_are_right),
      cmocka_unit_test(large_images_are_right_in_bands),
      cmocka_unit_test(large_weights_are_right),
      cmocka_unit_test(streaming_changes_no_bit),
      cmocka_unit_test(deterministic_mode_hides_the_threads),
      cmocka_unit_test(failed_allocations_are_reported),
  };
  return cmocka_run_group_tests(tests, open_backends, close_backends);
}
