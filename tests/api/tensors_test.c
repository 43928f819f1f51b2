#define WITHOUT_LUA
#include "api/support.h"

static etude_tensor *held[64];
static size_t held_count;

/* Where an operator's result goes, to be released at the end. */
static etude_tensor **next(void) {
  assert_true(held_count < COUNT_OF(held));
  held[held_count] = NULL;
  return &held[held_count++];
}

static etude_tensor *last(void) {
  return held[held_count - 1];
}

static int release_all(void **state) {
  while (held_count) etude_tensor_release(((host *)*state)->ctx, held[--held_count]);
  return close_host(state);
}

static etude_tensor *floats(etude_context *ctx, const float *values, int rank,
                            const int64_t *shape) {
  assert_ok(ctx, etude_tensor_new(ctx, values, ETUDE_FLOAT32, rank, shape, next()));
  return last();
}

static void assert_holds(etude_context *ctx, etude_tensor *x, size_t count,
                         const double *expected) {
  double values[16];
  assert_ok(ctx, etude_tensor_read(ctx, x, ETUDE_FLOAT64, values, count));
  for (size_t i = 0; i < count; i++) assert_near(values[i], expected[i], 1e-5);
}

#define VALUES(...) COUNT_OF(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})
#define assert_gives(call, ...)                                                                    \
  do {                                                                                             \
    assert_ok(ctx, call);                                                                          \
    assert_holds(ctx, last(), VALUES(__VA_ARGS__));                                                \
  } while (0)

static void element_wise_operators_follow_their_formulas(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = floats(ctx, (float[]){-1, 4}, SHAPE(2));
  etude_tensor *two = floats(ctx, (float[]){2}, 0, NULL);
  assert_gives(etude_tensor_add(ctx, x, two, next()), 1, 6);
  assert_gives(etude_tensor_sub(ctx, x, two, next()), -3, 2);
  assert_gives(etude_tensor_mul(ctx, x, two, next()), -2, 8);
  assert_gives(etude_tensor_div(ctx, x, two, next()), -0.5, 2);
  assert_gives(etude_tensor_pow(ctx, x, two, next()), 1, 16);
  assert_gives(etude_tensor_minimum(ctx, x, two, next()), -1, 2);
  assert_gives(etude_tensor_maximum(ctx, x, two, next()), 2, 4);
  assert_gives(etude_tensor_less(ctx, x, two, next()), 1, 0);
  assert_gives(etude_tensor_scale(ctx, x, 3, 1, next()), -2, 13);
  assert_gives(etude_tensor_abs(ctx, x, next()), 1, 4);
  assert_gives(etude_tensor_relu(ctx, x, next()), 0, 4);
  assert_gives(etude_tensor_exp(ctx, two, next()), exp(2));
  assert_gives(etude_tensor_log(ctx, two, next()), log(2));
  assert_gives(etude_tensor_sqrt(ctx, two, next()), sqrt(2));
  assert_gives(etude_tensor_tanh(ctx, two, next()), tanh(2));
  assert_gives(etude_tensor_sigmoid(ctx, two, next()), 1 / (1 + exp(-2)));
  assert_gives(etude_tensor_silu(ctx, two, next()), 2 / (1 + exp(-2)));
  assert_gives(etude_tensor_gelu(ctx, two, next()), 1 + erf(sqrt(2)));
  etude_tensor *almost_two = last();
  assert_gives(etude_tensor_cast(ctx, almost_two, ETUDE_INT32, next()), 1);
  assert_int_equal(etude_tensor_dtype(last()), ETUDE_INT32);
}

static void shapes_and_layers_follow_theirs(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = floats(ctx, (float[]){1, 2, 3, 4}, SHAPE(2, 2));
  assert_gives(etude_tensor_transpose(ctx, x, 0, -1, next()), 1, 3, 2, 4);
  assert_gives(etude_tensor_narrow(ctx, x, 1, 1, 1, next()), 2, 4);
  assert_gives(etude_tensor_cat(ctx, (etude_tensor *[]){x, x}, 2, -1, next()), 1, 2, 1, 2, 3, 4, 3,
               4);
  assert_gives(etude_tensor_sum(ctx, x, 0, next()), 4, 6);
  assert_gives(etude_tensor_mean(ctx, x, ETUDE_EVERY_AXIS, next()), 2.5);
  assert_gives(etude_tensor_matmul(ctx, x, x, next()), 7, 10, 15, 22);
  assert_gives(etude_tensor_linear(ctx, x, x, NULL, next()), 5, 11, 11, 25);
  assert_gives(etude_tensor_layer_norm(ctx, x, NULL, NULL, 0, next()), -1, 1, -1, 1);
  const double smaller = 1 / (1 + exp(1));
  assert_gives(etude_tensor_softmax(ctx, x, 1, next()), smaller, 1 - smaller, smaller, 1 - smaller);
  assert_gives(etude_tensor_argmax(ctx, x, 1, next()), 1, 1);
  etude_tensor *ones = last();
  assert_gives(etude_tensor_embedding(ctx, ones, x, next()), 3, 4, 3, 4);
  assert_gives(etude_tensor_cross_entropy(ctx, x, ones, next()), -log(1 - smaller));

  assert_gives(etude_tensor_reshape(ctx, x, SHAPE(1, 1, 2, -1), next()), 1, 2, 3, 4);
  etude_tensor *image = last();
  assert_true(etude_tensor_rank(image) == 4 && etude_tensor_shape(image)[3] == 2);
  assert_gives(etude_tensor_conv2d(ctx, image, image, NULL, 2, 1, next()), 4, 6, 6, 4);
  assert_gives(etude_tensor_max_pool2d(ctx, image, 2, 1, next()), 4);
}

static void descent_follows_the_gradient(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = floats(ctx, (float[]){1, 2, 3, 4}, SHAPE(4, 1));
  etude_tensor *y = floats(ctx, (float[]){2, 4, 6, 8}, SHAPE(4, 1));
  assert_ok(ctx, etude_tensor_full(ctx, 0, ETUDE_FLOAT32, SHAPE(1, 1), next()));
  etude_tensor *weight = last();
  etude_optimizer *optimizer = NULL;
  assert_fails(ctx, etude_optimizer_new(ctx, NULL, &weight, 1, &optimizer), ETUDE_ERR_ARGUMENT,
               "parameters[0] must");
  assert_ok(ctx, etude_tensor_set_requires_grad(ctx, weight, true));
  assert_ok(ctx, etude_optimizer_new(ctx, SIZED(etude_optimizer_options, .lr = 1), &weight, 1,
                                     &optimizer));
  assert_ok(ctx, etude_optimizer_set_lr(ctx, optimizer, 0.01));

  for (int step = 0; step < 5; step++) {
    assert_ok(ctx, etude_tensor_linear(ctx, x, weight, NULL, next()));
    etude_tensor *guess = last();
    assert_ok(ctx, etude_tensor_mse_loss(ctx, guess, y, next()));
    assert_ok(ctx, etude_tensor_backward(ctx, last()));
    assert_holds(ctx, etude_tensor_grad(weight), VALUES(15 * (weight_after(step) - 2)));
    assert_ok(ctx, etude_optimizer_step(ctx, optimizer));
  }
  assert_holds(ctx, weight, VALUES(weight_after(5)));
  assert_null(etude_tensor_grad(weight));
  etude_optimizer_release(ctx, optimizer);

  assert_true(etude_set_grad_enabled(ctx, false));
  assert_ok(ctx, etude_tensor_abs(ctx, weight, next()));
  assert_fails(ctx, etude_tensor_backward(ctx, last()), ETUDE_ERR_ARGUMENT, "grad");
}

/* With one factor of x * x detached, the gradient is x and not 2x. */
static void no_gradient_passes_a_detached_tensor(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = floats(ctx, (float[]){3}, 0, NULL);
  assert_ok(ctx, etude_tensor_set_requires_grad(ctx, x, true));
  assert_gives(etude_tensor_detach(ctx, x, next()), 3);
  etude_tensor *detached = last();
  assert_gives(etude_tensor_mul(ctx, x, detached, next()), 9);
  assert_ok(ctx, etude_tensor_backward(ctx, last()));
  assert_holds(ctx, etude_tensor_grad(x), VALUES(3));
}

/* Adam's first step is as long as its rate, whatever the gradient. */
static void adam_takes_its_defaults(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *weight = floats(ctx, (float[]){5}, 0, NULL);
  etude_optimizer *adam = NULL;
  assert_ok(ctx, etude_tensor_set_requires_grad(ctx, weight, true));
  assert_fails(
      ctx,
      etude_optimizer_new(ctx, SIZED(etude_optimizer_options, .name = "Eve"), &weight, 1, &adam),
      ETUDE_ERR_ARGUMENT, "no optimizer 'Eve'");
  assert_ok(ctx, etude_optimizer_new(ctx, SIZED(etude_optimizer_options, .name = "Adam"), &weight,
                                     1, &adam));
  assert_ok(ctx, etude_tensor_exp(ctx, weight, next()));
  assert_ok(ctx, etude_tensor_backward(ctx, last()));
  assert_ok(ctx, etude_optimizer_step(ctx, adam));
  assert_holds(ctx, weight, VALUES(4.999));
  etude_optimizer_release(ctx, adam);
}

static void a_seed_decides_the_draws(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  double drawn[3];
  for (int turn = 0; turn < 3; turn++) {
    assert_ok(ctx, etude_seed(ctx, turn < 2 ? 7 : 8));
    assert_ok(ctx, etude_tensor_normal(ctx, 1, 0, NULL, next()));
    assert_ok(ctx, etude_tensor_item(ctx, last(), &drawn[turn]));
  }
  assert_true(drawn[0] == drawn[1] && drawn[1] != drawn[2]);
}

static void a_loan_is_shared_both_ways_and_ends_once(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  float values[] = {1, 2};
  int releases = 0;
  etude_buffer *buffer =
      SIZED(etude_buffer, values, ETUDE_FLOAT32, 1, {2}, count_release, &releases);
  etude_tensor *lent = NULL;
  assert_ok(ctx, etude_tensor_borrow(ctx, buffer, &lent));
  values[0] = 10;
  assert_ok(ctx, etude_tensor_scale(ctx, lent, 2, 0, next()));
  assert_ok(ctx, etude_tensor_assign(ctx, lent, last()));
  etude_tensor_release(ctx, lent);
  assert_int_equal(releases, 0);
  assert_ok(ctx, etude_synchronize(ctx));
  assert_true(releases == 1 && values[0] == 20 && values[1] == 4);

  buffer->data = (char *)values + 1;
  assert_fails(ctx, etude_tensor_borrow(ctx, buffer, &lent), ETUDE_ERR_ARGUMENT, "aligned");
  buffer->shape[0] = -2;
  assert_fails(ctx, etude_tensor_borrow(ctx, buffer, &lent), ETUDE_ERR_ARGUMENT, "cannot be -2");
  assert_int_equal(releases, 3);
}

static void row_37_mistakes_are_explained_and_harm_nothing(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = floats(ctx, (float[]){1, 2, 3, 4, 5, 6}, SHAPE(2, 3));
  etude_tensor *out = NULL;
  float room[6];
  assert_fails(ctx, etude_tensor_matmul(ctx, x, x, &out), ETUDE_ERR_ARGUMENT, "float32[2, 3]");
  assert_fails(ctx, etude_tensor_add(ctx, x, NULL, &out), ETUDE_ERR_ARGUMENT,
               "etude_tensor_add: b is NULL");
  assert_fails(NULL, etude_tensor_exp(NULL, x, &out), ETUDE_ERR_ARGUMENT, "etude_tensor_exp");
  assert_fails(ctx, etude_tensor_sum(ctx, x, 2, &out), ETUDE_ERR_ARGUMENT, "no axis 2");
  assert_fails(ctx, etude_tensor_narrow(ctx, x, 1, 2, 2, &out), ETUDE_ERR_ARGUMENT, "positions");
  assert_fails(ctx, etude_tensor_reshape(ctx, x, SHAPE(4, -1), &out), ETUDE_ERR_ARGUMENT, "[2, 3]");
  assert_fails(ctx, etude_tensor_cast(ctx, x, 99, &out), ETUDE_ERR_ARGUMENT, "no type 99");
  assert_fails(ctx, etude_tensor_read(ctx, x, ETUDE_FLOAT32, room, 5), ETUDE_ERR_ARGUMENT,
               "room for 5");
  assert_fails(ctx, etude_tensor_full(ctx, 0, ETUDE_FLOAT32, SHAPE(1 << 25, 1 << 25), &out),
               ETUDE_ERR_MEMORY, "out of memory");
  assert_null(out);

  assert_ok(ctx, etude_tensor_full(ctx, 7, ETUDE_INT64, SHAPE(2), next()));
  etude_tensor *labels = last();
  assert_ok(ctx, etude_tensor_cross_entropy(ctx, x, labels, next()));
  assert_fails(ctx, etude_synchronize(ctx), ETUDE_ERR_DATA, "label 7 is out of range");
  assert_gives(etude_tensor_sum(ctx, x, ETUDE_EVERY_AXIS, next()), 21);
}

static void options_may_come_from_an_older_or_a_newer_header(void **state) {
  (void)state;
  struct {
    etude_options known;
    int64_t later;
  } newer = {.known.size = sizeof newer};
  etude_context *ctx = NULL;
  assert_ok(NULL, etude_open(&newer.known, &ctx));
  etude_close(ctx);
  newer.later = 1;
  assert_fails(NULL, etude_open(&newer.known, &ctx), ETUDE_ERR_ARGUMENT, "has a field set");

  etude_options older = {.size = offsetof(etude_options, device), .threads = 1, .device = "abacus"};
  assert_ok(NULL, etude_open(&older, &ctx));
  etude_close(ctx);
  older.size = sizeof older;
  assert_fails(NULL, etude_open(&older, &ctx), ETUDE_ERR_ARGUMENT, "no device 'abacus'");
  older.size = 0;
  assert_fails(NULL, etude_open(&older, &ctx), ETUDE_ERR_ARGUMENT, "sizeof(etude_options)");
}

#define tensor_test(test) cmocka_unit_test_setup_teardown(test, open_host, release_all)

int main(void) {
  const struct CMUnitTest tests[] = {
      tensor_test(element_wise_operators_follow_their_formulas),
      tensor_test(shapes_and_layers_follow_theirs),
      tensor_test(descent_follows_the_gradient),
      tensor_test(no_gradient_passes_a_detached_tensor),
      tensor_test(adam_takes_its_defaults),
      tensor_test(a_seed_decides_the_draws),
      tensor_test(a_loan_is_shared_both_ways_and_ends_once),
      tensor_test(row_37_mistakes_are_explained_and_harm_nothing),
      cmocka_unit_test(options_may_come_from_an_older_or_a_newer_header),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
