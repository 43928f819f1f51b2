/* A small training step through the C API, on a device that the engine cannot see into. */
#include "ops/ops.h"
#include "optim/optimizer.h"
#include "support/cmocka.h"
#include "support/deferred_backend.h"
#include "tensor/transfer.h"

enum { ROWS = 4, FILTERS = 3, CLASSES = 2, STEPS = 3 };
enum { FILTER, HEAD, RUNNING_MEAN, RUNNING_VAR, TENSORS, PARAMETERS = RUNNING_MEAN };

typedef struct ration {
  int until_refusal; /* one request is refused; none if this is negative */
  int live;
} ration;

typedef struct run {
  ration memory;
  etude_context *ctx;
  etude_tensor *tensors[TENSORS];
  etude_optimizer *optimizer;
} run;

static void *rationed_allocate(void *user, size_t bytes, size_t alignment) {
  ration *memory = user;
  if (memory->until_refusal-- == 0) return NULL;
  memory->live++;
  return etude_system_allocator.allocate(NULL, bytes, alignment);
}

static void rationed_release(void *user, void *block) {
  ration *memory = user;
  memory->live--;
  etude_system_allocator.release(NULL, block);
}

static etude_tensor *normal(etude_context *ctx, int rank, const int64_t *shape) {
  return etude_draw(ctx, etude_row_major(ETUDE_FLOAT32, rank, shape), ETUDE_RANDOM_NORMAL,
                    (etude_scalar){0}, (etude_scalar){1});
}

static void make_weights(run *self) {
  etude_context *ctx = self->ctx;
  const etude_layout statistic = etude_row_major(ETUDE_FLOAT32, 1, (int64_t[]){FILTERS});
  const etude_frame frame = etude_frame_open(ctx);
  self->tensors[FILTER] = normal(ctx, 4, (int64_t[]){FILTERS, 2, 3, 3});
  self->tensors[HEAD] = normal(ctx, 2, (int64_t[]){CLASSES, FILTERS});
  self->tensors[RUNNING_MEAN] = etude_full(ctx, statistic, etude_real(ctx, 0));
  self->tensors[RUNNING_VAR] = etude_full(ctx, statistic, etude_real(ctx, 1));
  for (int i = 0; i < TENSORS; i++)
    etude_set_requires_grad(ctx, etude_tensor_retain(self->tensors[i]), i < PARAMETERS);
  assert_int_equal(etude_frame_close(ctx, frame), ETUDE_OK);
  assert_int_equal(etude_wait(ctx), ETUDE_OK);
}

static void open_run(run *self, etude_settings settings) {
  *self = (run){.memory.until_refusal = -1};
  const etude_allocator allocator = {rationed_allocate, rationed_release, &self->memory};
  etude_error error;
  assert_int_equal(etude_context_open(&allocator, &settings, &error, &self->ctx), ETUDE_OK);
  make_weights(self);

  const etude_named_parameter parameters[PARAMETERS] = {
      {.name = "filter", .tensor = self->tensors[FILTER]},
      {.name = "head", .tensor = self->tensors[HEAD]},
  };
  assert_false(etude_optimizer_open(self->ctx, etude_find_update_rule("SGD"), 1, &self->optimizer));
  self->optimizer->groups[0] = (etude_group_settings){.lr = 0.05, .momentum = 0.5};
  assert_false(etude_optimizer_bind(self->ctx, self->optimizer, parameters, PARAMETERS));
}

static void close_run(run *self) {
  etude_optimizer_close(self->ctx, self->optimizer);
  for (int i = 0; i < TENSORS; i++) etude_tensor_release(self->ctx, self->tensors[i]);
  etude_context_close(self->ctx);
  assert_int_equal(self->memory.live, 0);
}

static etude_tensor *forward(const run *self) {
  static const int64_t labels[ROWS] = {0, 1, 1, 0};
  static const etude_attributes filter = {.groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
  static const etude_attributes pool = {.window = {2, 2}, .stride = {2, 2}};
  const etude_batch_norm_options norm = {
      .running_mean = self->tensors[RUNNING_MEAN],
      .running_var = self->tensors[RUNNING_VAR],
      .training = true,
      .momentum = 0.1,
      .eps = 1e-5,
  };
  etude_context *ctx = self->ctx;
  etude_tensor *x = normal(ctx, 4, (int64_t[]){ROWS, 2, 4, 4});
  x = etude_batch_norm(ctx, etude_conv2d(ctx, x, self->tensors[FILTER], NULL, filter), &norm);
  x = etude_max_pool2d(ctx, etude_map(ctx, ETUDE_MAP_RELU, x, NULL, NULL), pool);
  x = etude_dropout(ctx, etude_reshape(ctx, x, 2, (int64_t[]){ROWS, FILTERS}), 0.1, 0);
  etude_tensor *target =
      etude_from_host(ctx, etude_row_major(ETUDE_INT64, 1, (int64_t[]){ROWS}), labels);
  return etude_cross_entropy(ctx, etude_linear(ctx, x, self->tensors[HEAD], NULL), target, NULL,
                             -100, ETUDE_LOSS_MEAN);
}

/* Every step sees the same batch. */
static etude_status step(run *self, double *value) {
  etude_context *ctx = self->ctx;
  etude_optimizer_zero_grad(ctx, self->optimizer);
  const etude_random_place outer = etude_random_enter(ctx, 1, 0);
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *loss = NULL;
  etude_status status = etude_frame_return(ctx, frame, forward(self), &loss);
  etude_random_leave(ctx, outer);

  if (!status) status = etude_backward(ctx, loss, NULL);
  if (!status) status = etude_optimizers_step(ctx, &self->optimizer, 1);
  if (!status) status = etude_read_real(ctx, loss, value);
  etude_tensor_release(ctx, loss);
  return status;
}

static void train(etude_settings settings, double losses[STEPS]) {
  run self;
  open_run(&self, settings);
  for (int i = 0; i < STEPS; i++)
    if (step(&self, &losses[i])) fail_msg("%s", self.ctx->error.message);
  close_run(&self);
}

static void a_deferred_device_gives_the_bits_of_the_reference(void **state) {
  (void)state;
  double expected[STEPS] = {0};
  train((etude_settings){.device = "reference", .eager = true}, expected);
  assert_true(expected[STEPS - 1] < expected[0]);

  for (int eager = 0; eager < 2; eager++) {
    double losses[STEPS] = {0};
    train((etude_settings){.open = etude_deferred_open, .eager = eager}, losses);
    assert_memory_equal(losses, expected, sizeof losses);
  }
}

/* Returns false once the step makes too few requests to meet the refusal. */
static bool survives_refusal(etude_settings settings, int request, double expected, int *errors) {
  run self;
  open_run(&self, settings);
  self.memory.until_refusal = request;
  double loss = 0;
  const etude_status status = step(&self, &loss);
  const bool was_refused = self.memory.until_refusal < 0;
  self.memory.until_refusal = -1;

  /* Some requests, such as for a spare block's place in a list, can be done without. */
  assert_true(status ? status == ETUDE_ERR_MEMORY : loss == expected);
  *errors += status != ETUDE_OK;
  if (step(&self, &loss)) fail_msg("after request %d: %s", request, self.ctx->error.message);
  assert_true(loss > 0 && loss <= expected);
  close_run(&self);
  return was_refused;
}

static void each_refused_allocation_leaves_a_usable_context(void **state) {
  (void)state;
  const etude_settings settings[] = {
      {.open = etude_deferred_open},
      {.open = etude_deferred_open, .eager = true},
      {.device = "cpu", .threads = 1},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(settings); i++) {
    double losses[STEPS] = {0};
    train(settings[i], losses);
    int request = 0;
    int errors = 0;
    while (survives_refusal(settings[i], request, losses[0], &errors)) request++;
    assert_true(errors > request / 2);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_deferred_device_gives_the_bits_of_the_reference),
      cmocka_unit_test(each_refused_allocation_leaves_a_usable_context),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
