#include "api/support.h"

#include <pthread.h>
#include <unistd.h>

static etude_predictor *snapshot_of(host *self, const char *recipe) {
  etude_predictor *snapshot = NULL;
  assert_ok(self->ctx, etude_trainer_fit(run_recipe(self, recipe)));
  assert_ok(self->ctx, etude_trainer_snapshot(self->trainer, &snapshot));
  return snapshot;
}

static void a_snapshot_never_changes_and_outlives_its_context(void **state) {
  host *self = *state;
  reopen(self, (etude_options){.memory_limit = 64 << 20});
  etude_predictor *snapshot = snapshot_of(self, "return line()");
  assert_ok(self->ctx, etude_state_set(etude_trainer_state(self->trainer), "max_duration",
                                       etude_string_value("20ba")));
  assert_ok(self->ctx, etude_trainer_fit(self->trainer));
  close_context(self);

  etude_predictor_facts facts = {.size = sizeof facts};
  float y[3];
  assert_ok(NULL, etude_predictor_describe(snapshot, &facts));
  assert_true(facts.version == 10 && facts.input_width == 1 && facts.output_width == 1 &&
              !facts.preprocessing);
  assert_ok(NULL, etude_predict_f32(snapshot, (float[]){1, 2, 3}, 3, y, 3));
  assert_near(y[2], 3 * weight_after(10), 1e-5);
  assert_ok(NULL,
            etude_predict(snapshot, &(etude_input){"input", (int32_t[]){5}, ETUDE_INT32, 2, {1, 1}},
                          1, NULL, y, 1));
  assert_near(y[0], 5 * weight_after(10), 1e-5);
  etude_predictor_release(snapshot);
}

static void a_snapshot_has_the_weights_that_evaluation_has(void **state) {
  host *self = *state;
  etude_predictor *snapshot = snapshot_of(self, "return line({ max_duration = '2ba', algorithms = "
                                                "{ etude.algorithms.EMA({ smoothing = 0.5 }) } })");
  assert_near(predicted(snapshot, 1), (weight_after(1) + weight_after(2)) / 2, 1e-6);
  assert_near(number_at(self, WEIGHT), weight_after(2), 1e-6);
  etude_predictor_release(snapshot);
}

static const char EMBEDDINGS[] =
    "local ids = etude.arange(4):reshape(2, 2):float() "
    "local Model = etude.model('Model'); function Model:init() self.table = nn.Embedding(4, 3) end "
    "function Model:forward(batch) local rows = self.table(batch.input:long()) return { logits = "
    "rows:sum(2), rows = rows } end "
    "function Model:loss(outputs) return outputs.logits:sum() end "
    "return line({ model = Model(), train_dataloader = data.Loader(data.tensors({ input = ids }), "
    "{ batch_size = 2 }) })";

static void mistakes_are_explained_and_spoil_no_later_call(void **state) {
  host *self = *state;
  etude_predictor *model = snapshot_of(self, EMBEDDINGS);
  const etude_input input = {"input", (float[]){1, 2}, ETUDE_FLOAT32, 2, {1, 2}};
  float sums[3];
  float rows[6];
  assert_fails(NULL, etude_predict_f32(model, (float[]){1, 2, 3}, 3, sums, 3), ETUDE_ERR_ARGUMENT,
               "takes 2 values for each sample, but got 3");
  assert_fails(NULL, etude_predict_f32(model, (float[]){1, 9}, 2, sums, 2), ETUDE_ERR_ARGUMENT,
               "3 values, but there is room for 2");
  assert_ok(NULL, etude_predict_f32(model, input.data, 2, sums, 3));
  assert_fails(NULL, etude_predict_f32(model, (float[]){1, 9}, 2, sums, 3), ETUDE_ERR_DATA,
               "index 9 is out of range");
  assert_fails(NULL, etude_predict(model, &input, 0, NULL, sums, 3), ETUDE_ERR_ARGUMENT,
               "the input 'input'");
  assert_fails(NULL, etude_predict(model, &input, 1, "other", sums, 3), ETUDE_ERR_ARGUMENT,
               "no output 'other'");
  assert_fails(NULL, etude_predict_text(model, "a", NULL, sums, 3), ETUDE_ERR_ARGUMENT,
               "this one has 'none'");

  assert_ok(NULL, etude_predict(model, &input, 1, "rows", rows, 6));
  assert_ok(NULL, etude_predict_f32(model, input.data, 2, sums, 3));
  assert_true(sums[0] == rows[0] + rows[3]);
  etude_predictor_release(model);
}

static const char CONVOLUTIONS[] =
    "local x = etude.rand({ 2, 3, 6, 6 }); local rows = data.tensors({ input = x, target = "
    "etude.arange(2) }) "
    "local layers = { nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), "
    "nn.Linear(64, 2) } "
    "local model = etude.Classifier(nn.Sequential(layers)); model.classes = { 'no', 'yes' } "
    "local function note(_, state) state.model.score = "
    "state.model:predict(etude.arange(108):float():reshape(1, 3, 6, 6))[1][2]:item() end "
    "return line({ model = model, train_dataloader = data.Loader(rows, { batch_size = 2 }), "
    "callbacks = { { fit_end = note } } })";

enum { PIXELS = 108, CALLERS = 4 };

static float score_of_ramp(etude_predictor *model) {
  float ramp[PIXELS];
  float scores[2] = {NAN, NAN};
  for (int i = 0; i < PIXELS; i++) ramp[i] = (float)i;
  (void)etude_predict_f32(model, ramp, PIXELS, scores, 2);
  return scores[1];
}

static void *predict_often(void *model) {
  const float first = score_of_ramp(model);
  for (int turn = 0; turn < 200; turn++)
    if (score_of_ramp(model) != first) return model;
  return NULL;
}

static void threads_share_one_and_allocate_nothing_once_it_is_prepared(void **state) {
  host *self = *state;
  etude_predictor *model = snapshot_of(self, CONVOLUTIONS);
  assert_ok(NULL, etude_predictor_prepare(model, CALLERS));
  const long made = self->memory.made;
  pthread_t threads[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, predict_often, model), 0);
  for (int i = 0; i < CALLERS; i++) {
    void *mistake = NULL;
    assert_int_equal(pthread_join(threads[i], &mistake), 0);
    assert_null(mistake);
  }
  assert_int_equal(self->memory.made, made);
  assert_near(score_of_ramp(model), number_at(self, "model.score"), 1e-3);
  etude_predictor_release(model);
}

static void folders_go_between_c_and_lua(void **state) {
  host *self = *state;
  const scratch_path folder = path_in(self->folder, "models/first/");
  etude_predictor *model = snapshot_of(self, CONVOLUTIONS);
  etude_predictor *loaded = NULL;
  assert_ok(NULL, etude_predictor_save(model, folder.text));
  assert_fails(NULL, etude_predictor_save(model, folder.text), ETUDE_ERR_IO, "not empty");
  assert_ok(NULL, etude_predictor_load(
                      folder.text, SIZED(etude_predictor_options, 2, &self->allocator), &loaded));
  assert_near(score_of_ramp(loaded), score_of_ramp(model), 1e-4);
  assert_string_equal(etude_predictor_class_name(loaded, 1), "yes");
  assert_null(etude_predictor_class_name(loaded, 2));

  assert_ok(self->ctx, etude_set(self->ctx, "folder", etude_string_value(folder.text)));
  run_recipe(self, "local trainer, model = line(), etude.load_model(host.folder) "
                   "trainer.state.model.score = model:predict(etude.arange(108):float():reshape(1, "
                   "3, 6, 6))[1][2]:item() return trainer");
  assert_near(number_at(self, "model.score"), score_of_ramp(model), 1e-3);
  etude_predictor_release(loaded);
  etude_predictor_release(model);
}

static void a_damaged_folder_is_refused_by_its_file(void **state) {
  host *self = *state;
  static const char NEWER[] = "{\"format\": \"etude-model\", \"version\": 2}";
  const scratch_path folder = path_in(self->folder, "model");
  const scratch_path weights = path_in(folder.text, "model.safetensors");
  const etude_predictor_options *options =
      SIZED(etude_predictor_options, .allocator = &self->allocator);
  etude_predictor *model = snapshot_of(self, "return line()");
  etude_predictor *loaded = NULL;
  assert_fails(NULL, etude_predictor_load(folder.text, options, &loaded), ETUDE_ERR_IO,
               "model/etude.json");
  assert_ok(NULL, etude_predictor_save(model, folder.text));
  etude_predictor_release(model);

  assert_fails(NULL,
               etude_predictor_load(folder.text,
                                    SIZED(etude_predictor_options, .memory_limit = 300), &loaded),
               ETUDE_ERR_MEMORY, "memory");
  assert_int_equal(truncate(weights.text, 20), 0);
  assert_fails(NULL, etude_predictor_load(folder.text, options, &loaded), ETUDE_ERR_DATA,
               "model.safetensors: the file is cut short");
  write_file(folder.text, "model.safetensors", "\2\0\0\0\0\0\0\0{}", 10);
  assert_fails(NULL, etude_predictor_load(folder.text, options, &loaded), ETUDE_ERR_DATA,
               "weight' is missing");
  write_file(folder.text, "program.json", "[", 1);
  assert_fails(NULL, etude_predictor_load(folder.text, options, &loaded), ETUDE_ERR_DATA,
               "program.json is not valid JSON");
  write_file(folder.text, "etude.json", NEWER, sizeof NEWER - 1);
  assert_fails(NULL, etude_predictor_load(folder.text, options, &loaded), ETUDE_ERR_DATA,
               "needs a newer Etude");
}

static void sizes_that_no_tensor_has_are_refused(void **state) {
  host *self = *state;
  static const char *const SHAPES[] = {"[-1, -2]", "[4611686018427387905, 4]"};
  const scratch_path folder = path_in(self->folder, "model");
  etude_predictor *model = snapshot_of(self, "return line()");
  assert_ok(NULL, etude_predictor_save(model, folder.text));
  etude_predictor_release(model);

  for (size_t i = 0; i < sizeof SHAPES / sizeof *SHAPES; i++) {
    char program[256];
    const int bytes =
        snprintf(program, sizeof program,
                 "{\"version\": 1, \"outputs\": [{\"name\": \"y\", \"value\": \"$x\"}], "
                 "\"inputs\": [{\"name\": \"$x\", \"type\": \"float32\", \"shape\": %s}]}",
                 SHAPES[i]);
    write_file(folder.text, "program.json", program, (size_t)bytes);
    float values[4] = {0};
    assert_ok(NULL, etude_predictor_load(folder.text, NULL, &model));
    assert_fails(NULL, etude_predict_f32(model, values, 4, values, 4), ETUDE_ERR_ARGUMENT,
                 "program: shape[0] cannot be");
    assert_fails(NULL, etude_predictor_prepare(model, 1), ETUDE_ERR_ARGUMENT,
                 "program: shape[0] cannot be");
    etude_predictor_release(model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(a_snapshot_never_changes_and_outlives_its_context),
      host_test(a_snapshot_has_the_weights_that_evaluation_has),
      host_test(mistakes_are_explained_and_spoil_no_later_call),
      host_test(threads_share_one_and_allocate_nothing_once_it_is_prepared),
      host_test(folders_go_between_c_and_lua),
      host_test(a_damaged_folder_is_refused_by_its_file),
      host_test(sizes_that_no_tensor_has_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
