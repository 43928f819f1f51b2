#include "api/support.h"

#include <pthread.h>

static const etude_field_type POINT[] = {{"input", ETUDE_FLOAT32, 1, {1}},
                                         {"target", ETUDE_FLOAT32, 1, {1}}};

static etude_queue *new_queue(host *self, size_t capacity, etude_overflow overflow) {
  etude_queue *queue = NULL;
  assert_ok(self->ctx,
            etude_queue_new(self->ctx, "points",
                            SIZED(etude_queue_options, POINT, 2, capacity, overflow), &queue));
  return queue;
}

static etude_status push(etude_queue *queue, int x) {
  return etude_queue_push(queue, (float[]){(float)x, 2 * (float)x}, 2);
}

static etude_queue_counts counts_of(const etude_queue *queue) {
  etude_queue_counts counts = {.size = sizeof counts};
  assert_ok(NULL, etude_queue_count(queue, &counts));
  return counts;
}

/* Each batch's inputs go to the log. */
static etude_trainer *printing(host *self, const char *options) {
  char recipe[1024];
  (void)snprintf(
      recipe, sizeof recipe,
      "local function show(_, state) "
      "print(table.concat(state.batch.input:long():flatten():totable(), ' ')) end "
      "return line({ train_dataloader = host.points:loader(%s), max_duration = false, "
      "optimizers = etude.optim.SGD({ lr = 0 }), callbacks = { { batch_start = show } } })",
      options);
  self->log[0] = '\0';
  return run_recipe(self, recipe);
}

static void a_full_queue_follows_its_rule(void **state) {
  host *self = *state;
  static const char *const KEPT[] = {"I:3 4\nI:5 6\n", "I:1 2\nI:3 4\n"};
  for (etude_overflow rule = ETUDE_DROP_OLDEST; rule <= ETUDE_DROP_NEWEST; rule++) {
    etude_queue *queue = new_queue(self, 4, rule);
    etude_trainer *trainer = printing(self, "{ batch_size = 2 }");
    const long made = self->memory.made;
    for (int x = 1; x <= 6; x++)
      assert_int_equal(push(queue, x),
                       x > 4 && rule == ETUDE_DROP_NEWEST ? ETUDE_ERR_FULL : ETUDE_OK);
    assert_int_equal(self->memory.made, made);
    assert_fails(self->ctx, etude_trainer_fit(trainer), ETUDE_ERR_EMPTY, "too few samples");
    assert_string_equal(self->log, KEPT[rule]);
    assert_true(counts_of(queue).pushed == 6 && counts_of(queue).dropped == 2);
    etude_queue_release(queue);
  }
}

static void a_snapshot_needs_no_sample_to_have_come(void **state) {
  host *self = *state;
  etude_queue *queue = new_queue(self, 4, ETUDE_DROP_OLDEST);
  etude_trainer *trainer = run_recipe(
      self, "local trainer = line({ train_dataloader = host.points:loader({ batch_size = 2 }) }) "
            "trainer.state.model.module.weight:detach():fill_(3) return trainer");
  etude_predictor *snapshot = NULL;
  assert_ok(self->ctx, etude_trainer_snapshot(trainer, &snapshot));
  assert_near(predicted(snapshot, 2), 6, 0);
  etude_predictor_release(snapshot);
  etude_queue_release(queue);
}

static void unsound_samples_are_refused(void **state) {
  host *self = *state;
  const etude_field_type fields[] = {{"input", ETUDE_FLOAT32, 1, {2}},
                                     {.name = "target", ETUDE_INT64}};
  etude_queue *queue = NULL;
  assert_ok(self->ctx,
            etude_queue_new(self->ctx, "labelled", SIZED(etude_queue_options, fields, 2), &queue));
  assert_fails(NULL, etude_queue_push(queue, (float[]){1, 2}, 2), ETUDE_ERR_ARGUMENT,
               "have 3 values, but this one has 2");
  assert_fails(NULL, etude_queue_push(queue, (float[]){1, NAN, 0}, 3), ETUDE_ERR_DATA,
               "values[1], in the field 'input', is not finite");
  assert_fails(NULL, etude_queue_push(queue, (float[]){1, 2, 0.5F}, 3), ETUDE_ERR_DATA,
               "whole number");
  assert_ok(NULL, etude_queue_push(queue, (float[]){1, 2, 7}, 3));
  assert_true(counts_of(queue).refused == 3 && counts_of(queue).pushed == 1);
  run_recipe(
      self,
      "local batch = host.labelled:loader({ batch_size = 1 }):batches()() "
      "print(batch.input:describe(), batch.target:describe(), batch.target:item()) return line()");
  assert_string_equal(self->log, "I:float32[1, 2]\tint64[1]\t7\n");

  /* It outlives its context. */
  close_context(self);
  assert_ok(NULL, etude_queue_push(queue, (float[]){1, 2, 7}, 3));
  etude_queue_release(queue);
}

static void replay_fills_a_batch_from_the_last_samples_and_is_saved(void **state) {
  host *self = *state;
  static const char OPTIONS[] = "{ batch_size = 3, replay = 4 }";
  const scratch_path saved = path_in(self->folder, "saved");
  etude_queue *queue = new_queue(self, 0, ETUDE_DROP_OLDEST);
  etude_trainer *trainer = printing(self, OPTIONS);
  unsigned ages = 0;
  for (int x = 1; x <= 30; x++) {
    self->log[0] = '\0';
    assert_ok(NULL, push(queue, x));
    assert_ok(self->ctx, etude_trainer_step(trainer));
    char *rest = self->log + 2;
    assert_int_equal(strtol(rest, &rest, 10), x);
    for (int row = 1; row < 3; row++) ages |= 1U << (x - strtol(rest, &rest, 10));
    assert_int_equal(etude_trainer_step(trainer), ETUDE_ERR_EMPTY);
  }
  assert_int_equal(ages, 0xF);

  char logs[2][sizeof self->log];
  assert_ok(self->ctx, etude_trainer_save(trainer, saved.text));
  for (int turn = 0; turn < 2; turn++) {
    if (turn) assert_ok(self->ctx, etude_trainer_load(printing(self, OPTIONS), saved.text));
    self->log[0] = '\0';
    for (int x = 31; x <= 33; x++) {
      assert_ok(NULL, push(queue, x));
      assert_ok(self->ctx, etude_trainer_step(self->trainer));
    }
    memcpy(logs[turn], self->log, sizeof self->log);
  }
  assert_string_equal(logs[0], logs[1]);
  etude_queue_release(queue);
}

enum { PUSHERS = 3, PUSHES = 2000 };

static void *push_many(void *queue) {
  for (int x = 1; x <= PUSHES; x++) (void)push(queue, x);
  return NULL;
}

static void every_sample_of_many_threads_arrives_whole_or_is_counted(void **state) {
  host *self = *state;
  etude_queue *queue = new_queue(self, 8, ETUDE_DROP_OLDEST);
  run_recipe(
      self, "local function check(_, state) assert(state.batch.target:item() == 2 * "
            "state.batch.input:item()) end "
            "return line({ train_dataloader = host.points:loader({ batch_size = 1 }), max_duration "
            "= false, "
            "optimizers = etude.optim.SGD({ lr = 0 }), callbacks = { { batch_start = check } } })");
  pthread_t threads[PUSHERS];
  for (int i = 0; i < PUSHERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, push_many, queue), 0);
  while (counts_of(queue).pushed < PUSHERS * PUSHES)
    assert_int_equal(etude_trainer_fit(self->trainer), ETUDE_ERR_EMPTY);
  for (int i = 0; i < PUSHERS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
  assert_int_equal(etude_trainer_fit(self->trainer), ETUDE_ERR_EMPTY);
  assert_int_equal((int64_t)number_at(self, "timestamp.sample") + counts_of(queue).dropped,
                   PUSHERS * PUSHES);
  etude_queue_release(queue);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(a_full_queue_follows_its_rule),
      host_test(a_snapshot_needs_no_sample_to_have_come),
      host_test(unsound_samples_are_refused),
      host_test(replay_fills_a_batch_from_the_last_samples_and_is_saved),
      host_test(every_sample_of_many_threads_arrives_whole_or_is_counted),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
