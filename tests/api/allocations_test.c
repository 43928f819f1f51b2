/* Memory runs out at each allocation of a short run, and stays out until the call has returned. */
#include "api/support.h"

enum { SAMPLED_ALLOCATIONS = 150 };

/** One call of the API. It must be harmless to call it again after a failure. */
typedef etude_status stage(host *self);

static struct {
  float x[4];
  etude_tensor *tensors[4];
  etude_optimizer *optimizer;
  etude_queue *queue;
  etude_predictor *predictor;
  const void *saved;
  size_t saved_bytes;
  float answer;
} run;

static void clean_up(host *self) {
  for (size_t i = 0; i < COUNT_OF(run.tensors); i++)
    etude_tensor_release(self->ctx, run.tensors[i]);
  etude_optimizer_release(self->ctx, run.optimizer);
  etude_queue_release(run.queue);
  etude_predictor_release(run.predictor);
  close_context(self);
  memset(&run, 0, sizeof run);
}

static etude_status open_context(host *self) {
  return try_to_open(self, (etude_options){.memory_limit = (size_t)1 << 30});
}

/* Without Lua. A failure may lose what was yet to be computed, so this is one stage. */
static etude_status descend(host *self) {
  enum { W, X, GUESS, LOSS };
  etude_context *ctx = self->ctx;
  etude_tensor **t = run.tensors;
  etude_optimizer_release(ctx, run.optimizer);
  run.optimizer = NULL;
  for (int i = W; i <= LOSS; i++) {
    etude_tensor_release(ctx, t[i]);
    t[i] = NULL;
  }
  run.x[0] = 3;
  etude_status status = etude_tensor_new(ctx, (float[]){0}, ETUDE_FLOAT32, SHAPE(1, 1), &t[W]);
  if (!status)
    status = etude_tensor_borrow(ctx, SIZED(etude_buffer, run.x, ETUDE_FLOAT32, 2, {1, 1}), &t[X]);
  if (!status) status = etude_tensor_set_requires_grad(ctx, t[W], true);
  if (!status)
    status =
        etude_optimizer_new(ctx, SIZED(etude_optimizer_options, "Adam", 0.5), t, 1, &run.optimizer);
  if (!status) status = etude_tensor_linear(ctx, t[X], t[W], NULL, &t[GUESS]);
  if (!status) status = etude_tensor_mse_loss(ctx, t[GUESS], t[X], &t[LOSS]);
  if (!status) status = etude_tensor_backward(ctx, t[LOSS]);
  if (!status) status = etude_optimizer_step(ctx, run.optimizer);
  return status ? status : etude_tensor_read(ctx, t[W], ETUDE_FLOAT32, &run.answer, 1);
}

static etude_status lend(host *self) {
  memcpy(run.x, (float[]){1, 2, 3, 4}, sizeof run.x);
  return etude_lend(self->ctx, "x", run.x, ETUDE_FLOAT32, SHAPE(4, 1));
}

static etude_status make_queue(host *self) {
  const etude_field_type field = {"input", ETUDE_FLOAT32, 1, {1}};
  return etude_queue_new(self->ctx, "unused", SIZED(etude_queue_options, &field, 1, 4), &run.queue);
}

static etude_status make_trainer(host *self) {
  return try_recipe(self, "local points = data.tensors({ input = host.x, target = etude.tensor({ { "
                          "2.0 }, { 4.0 }, { 6.0 }, { 8.0 } }) }) "
                          "local trainer = line({ max_duration = '2ba', train_dataloader = "
                          "data.Loader(points, { batch_size = 4 }) }) "
                          "etude.synchronize() return trainer");
}

static etude_status fit(host *self) {
  return etude_trainer_fit(self->trainer);
}

static etude_status save(host *self) {
  return etude_trainer_save_to_memory(self->trainer, &run.saved, &run.saved_bytes);
}

static etude_status load(host *self) {
  return etude_trainer_load_from_memory(self->trainer, run.saved, run.saved_bytes);
}

static etude_status snapshot(host *self) {
  return etude_trainer_snapshot(self->trainer, &run.predictor);
}

static etude_status predict(host *self) {
  (void)self;
  return etude_predict_f32(run.predictor, (float[]){1}, 1, &run.answer, 1);
}

/* Returns how many allocations it made. The stage that fails is done again, with memory. */
static long run_failing_from(host *self, stage *const *stages, long first, double expected) {
  self->memory.made = 0;
  self->memory.refused_from = first;
  for (; *stages; stages++) {
    const etude_status status = (*stages)(self);
    if (!status) continue;
    if (status != ETUDE_ERR_MEMORY || !self->memory.refused_from)
      fail_msg("allocation %ld gave %d: %s", first, status,
               etude_last_error(*stages == predict ? NULL : self->ctx));
    self->memory.refused_from = 0;
    if ((*stages)(self))
      fail_msg("after allocation %ld: %s", first,
               etude_last_error(*stages == predict ? NULL : self->ctx));
  }
  const long made = self->memory.made;
  if (!(fabs(run.answer - expected) < 1e-6))
    fail_msg("allocation %ld changed the answer to %g", first, run.answer);
  clean_up(self);
  if (self->memory.live)
    fail_msg("allocation %ld leaked %ld blocks", first, (long)self->memory.live);
  return made;
}

static void sweep(host *self, stage *const *stages, double expected, bool tries_all) {
  close_context(self);
  const long count = run_failing_from(self, stages, 0, expected);
  const long stride = tries_all ? 1 : count / SAMPLED_ALLOCATIONS + 1;
  for (long first = 1; first <= count; first += stride)
    run_failing_from(self, stages, first, expected);
  print_message("failed one in %ld of %ld allocations\n", stride, count);
}

static void row_37_each_allocation_may_fail_without_lua(void **state) {
  sweep(*state, (stage *[]){open_context, descend, NULL}, 0.5, true);
}

static void row_37_each_allocation_may_fail_with_a_recipe(void **state) {
  stage *const stages[] = {open_context, lend, make_queue, make_trainer, fit,
                           save,         load, snapshot,   predict,      NULL};
  sweep(*state, stages, weight_after(2), wants_long_tests());
}

static void a_thousand_contexts_leak_nothing(void **state) {
  host *self = *state;
  for (int cycle = 0; cycle < 1000; cycle++) {
    assert_ok(NULL, open_context(self));
    assert_ok(self->ctx, cycle % 2 ? descend(self) : lend(self));
    if (cycle % 100 == 0 || (wants_long_tests() && cycle % 2 == 0))
      assert_ok(self->ctx, make_trainer(self) || fit(self));
    clean_up(self);
    assert_int_equal(self->memory.live, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(row_37_each_allocation_may_fail_without_lua),
      host_test(row_37_each_allocation_may_fail_with_a_recipe),
      host_test(a_thousand_contexts_leak_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
