/* A predictor must make of a raw input just what Lua made of it in training. */
#include "api/support.h"

enum { MOST_VALUES = 4096, WIDTH = 23, HEIGHT = 17 };

/* `publish(model, options, expected)` saves a folder, and hands over Lua's own answer. */
static etude_predictor *published(host *self, const char *body) {
  char recipe[4096];
  (void)snprintf(
      recipe, sizeof recipe,
      "local T = data.transforms; local function publish(model, options, answer) "
      "  etude.save_model(host.folder .. '/model', model, options); local trainer = line() "
      "  trainer.state.model.answer = { answer(etude.load_model(host.folder .. '/model')) } return "
      "trainer end %s",
      body);
  const scratch_path folder = path_in(self->folder, "model");
  etude_predictor *predictor = NULL;
  assert_ok(self->ctx, etude_set(self->ctx, "folder", etude_string_value(self->folder)));
  run_recipe(self, recipe);
  assert_ok(NULL, etude_predictor_load(
                      folder.text, SIZED(etude_predictor_options, .allocator = &self->allocator),
                      &predictor));
  return predictor;
}

static etude_value answer_of(host *self) {
  etude_value answer;
  assert_ok(self->ctx,
            etude_state_get(etude_trainer_state(self->trainer), "model.answer.1", &answer));
  return answer;
}

/* Returns how many values it has. */
static size_t read_answer(host *self, float *values) {
  etude_tensor *answer = answer_of(self).tensor;
  size_t count = 1;
  for (int axis = 0; axis < etude_tensor_rank(answer); axis++)
    count *= (size_t)etude_tensor_shape(answer)[axis];
  assert_true(count <= MOST_VALUES);
  assert_ok(self->ctx, etude_tensor_read(self->ctx, answer, ETUDE_FLOAT32, values, count));
  return count;
}

static uint8_t pixels[HEIGHT][WIDTH + 1][3];

/* Saves the pixels as a photo in a folder of classes, and reads the file. */
static size_t make_photo(host *self, char *file, size_t room) {
  for (size_t i = 0; i < sizeof pixels; i++) ((uint8_t *)pixels)[i] = (uint8_t)(i * i / 7);
  assert_ok(self->ctx,
            etude_lend(self->ctx, "pixels", pixels, ETUDE_UINT8, SHAPE(HEIGHT, WIDTH + 1, 3)));
  assert_ok(self->ctx, etude_set(self->ctx, "folder", etude_string_value(self->folder)));
  run_recipe(self, "for _, name in ipairs({ 'a', 'b' }) do "
                   "etude.save_image(host.pixels:narrow(2, 1, 23):permute(3, 1, 2):float() / 255, "
                   "('%s/photos/%s/1.png'):format(host.folder, name)) "
                   "end return line()");
  const scratch_path path = path_in(self->folder, "photos/a/1.png");
  FILE *opened = fopen(path.text, "rb");
  assert_non_null(opened);
  const size_t bytes = fread(file, 1, room, opened);
  (void)fclose(opened);
  return bytes;
}

static void check_transform(host *self, const char *model, const char *options) {
  static char file[1 << 14];
  static float expected[MOST_VALUES];
  static float scores[MOST_VALUES];
  const size_t bytes = make_photo(self, file, sizeof file);
  char body[1024];
  (void)snprintf(body, sizeof body,
                 "local photos = data.ImageFolder(host.folder .. '/photos', %s); local model = "
                 "etude.Regressor(%s):eval() "
                 "local batch = { input = photos:get(1).input:unsqueeze(1) } "
                 "return publish(model, { dataset = photos, example = batch }, function() return "
                 "model(batch) end)",
                 options, model);
  etude_predictor *predictor = published(self, body);
  const size_t count = read_answer(self, expected);

  assert_ok(NULL, etude_predict_image(predictor, file, bytes, scores, count));
  assert_memory_equal(scores, expected, count * sizeof *scores);
  assert_ok(NULL, etude_predict_image(predictor, file, bytes, scores, count));
  const long made = self->memory.made;
  assert_ok(NULL, etude_predict_image(predictor, file, bytes, scores, count));
  assert_int_equal(self->memory.made, made);
  memset(scores, 0, sizeof scores);
  assert_ok(NULL, etude_predict_pixels(
                      predictor, &(etude_bitmap){pixels[0][0], WIDTH, HEIGHT, 3, sizeof *pixels},
                      scores, count));
  assert_memory_equal(scores, expected, count * sizeof *scores);
  assert_fails(NULL, etude_predict_image(predictor, file, bytes / 2, scores, count), ETUDE_ERR_DATA,
               "truncated");
  etude_predictor_release(predictor);
}

static void row_28_a_photo_gets_the_scores_of_evaluation(void **state) {
  if (!WITH_IMAGES) skip();
  check_transform(*state,
                  "nn.Sequential({ nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), "
                  "nn.Flatten(), nn.Linear(4, 2) })",
                  "{ transform = { T.Resize(12), T.CenterCrop(10), T.Normalize({ 0.4, 0.5, 0.6 }, "
                  "{ 0.2, 0.3, 0.4 }) } }");
}

static void every_transform_that_can_be_stored_gives_the_same_pixels(void **state) {
  if (!WITH_IMAGES) skip();
  static const char *const OPTIONS[] = {
      "{ transform = { T.Resize({ 9, 14 }, { interpolation = 'bicubic' }), T.Normalize(0.5, { 2 }) "
      "} }",
      "{ transform = { T.Resize(20, { max_size = 22, interpolation = 'nearest', draft = true }) } "
      "}",
      "{ transform = { T.CenterCrop({ 8, 30 }, { fill = { 1, 2.6, 3 } }), T.Pad({ 1, 2 }, { "
      "padding_mode = 'reflect' }) } }",
      "{ transform = { T.Pad({ 1, 2, 3, 4 }, { padding_mode = 'edge' }), T.PadToSize(30, { fill = "
      "9 }), T.Pad(1) } }",
      "{ transform = { T.Operation('equalize'), T.Operation('shear_y', 0.2), "
      "T.Operation('sharpness', 2) } }",
      "{ transform = {}, channels = 1 }",
  };
  for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
    check_transform(*state, "nn.Flatten()", OPTIONS[i]);

  host *self = *state;
  self->log[0] = '\0';
  run_recipe(self, "local names = {} for name, kind in pairs(require('etude.data.steps')) do "
                   "  names[#names + 1] = not kind.is_random and name or nil end "
                   "table.sort(names) print(table.concat(names, ' ')) return line()");
  assert_string_equal(self->log, "I:CenterCrop Normalize Operation Pad PadToSize Resize\n");
}

static void rows_are_encoded_as_the_table_was(void **state) {
  host *self = *state;
  static const char TABLE[] =
      "area;city;rooms;price\n30,5;Oslo;1;90\nNA;San Jose;2;120\n50,5;;2;150\n70,5;Oslo;3;200\n";
  static const struct {
    const char *lua;
    etude_cell cells[3];
  } ROWS[] = {
      {"area = 40.25, city = 'Oslo', rooms = 2",
       {{"rooms", NULL, 2}, {"area", NULL, 40.25}, {"city", "Oslo", 0}}},
      {"area = '40,25', city = ' san  JOSE. ', rooms = '3.0'",
       {{"area", "40,25", 0}, {"city", " san  JOSE. ", 0}, {"rooms", "3.0", 0}}},
      {"area = 'NA', city = '', rooms = 7",
       {{"area", "NA", 0}, {"city", "", 0}, {"rooms", NULL, 7}}},
      {"area = '', city = 'Rome', rooms = 1",
       {{"area", NULL, NAN}, {"city", "Rome", 0}, {"rooms", "1", 0}}},
  };
  write_file(self->folder, "homes.csv", TABLE, sizeof TABLE - 1);
  for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
    char body[1024];
    (void)snprintf(
        body, sizeof body,
        "local homes = data.Table(host.folder .. '/homes.csv', { target = 'price', task = "
        "'regression', categorical = 'rooms' }) "
        "return publish(etude.Regressor(nn.Linear(homes.features, 1)), { dataset = homes }, "
        "function(model) return model:predict({ { %s } }) end)",
        ROWS[i].lua);
    etude_predictor *predictor = published(self, body);
    float price = NAN;
    assert_ok(NULL, etude_predict_row(predictor, ROWS[i].cells, 3, &price, 1));
    assert_near(price, number_at(self, "model.answer.1"), 1e-4);
    assert_fails(NULL, etude_predict_row(predictor, ROWS[i].cells, 2, &price, 1),
                 ETUDE_ERR_ARGUMENT, "no cell for");
    assert_fails(NULL, etude_predict_row(predictor, &(etude_cell){"area", "big", 0}, 1, &price, 1),
                 ETUDE_ERR_DATA, "'area' needs a finite number, but has 'big'");
    etude_predictor_release(predictor);
  }
}

/* Publishes a tiny BERT of two reviews, as the Lua local `first`, and then runs `ending`. */
static etude_predictor *published_reviews(host *self, const char *ending) {
  static const char TABLE[] = "text;label\nA joy;good\nToo long;bad\n";
  write_file(self->folder, "reviews.csv", TABLE, sizeof TABLE - 1);
  char recipe[1024];
  (void)snprintf(recipe, sizeof recipe,
                 "local reviews = data.LabelledText(host.folder .. '/reviews.csv', { "
                 "tokenizer = etude.Tokenizer.bytes(), cache = host.folder .. '/tokens' }) "
                 "local bert = etude.models.bert({ task = 'classify', vocab_size = 256, "
                 "num_hidden_layers = 1, hidden_size = 8, num_attention_heads = 2 }) "
                 "local first = publish(bert, { dataset = reviews }, function(model) return "
                 "model:predict('Quite a joy') end) %s",
                 ending);
  return published(self, recipe);
}

static void texts_are_encoded_and_padded_as_in_training(void **state) {
  host *self = *state;
  etude_predictor *predictor = published_reviews(self, "return first");
  float expected[MOST_VALUES];
  float scores[2];
  assert_int_equal(read_answer(self, expected), 2);
  assert_ok(NULL, etude_predict_text(predictor, "Quite a joy", NULL, scores, 2));
  assert_memory_equal(scores, expected, sizeof scores);
  assert_string_equal(etude_predictor_class_name(predictor, 1), "good");
  etude_predictor_release(predictor);
}

static void a_snapshot_keeps_the_tokenizer_of_its_data(void **state) {
  host *self = *state;
  etude_predictor *saved = published_reviews(self, "bert.answer = first.state.model.answer "
                                                   "return line({ model = bert, train_dataloader = "
                                                   "data.Loader(reviews, { batch_size = 2 }) })");
  etude_predictor_release(saved);
  float expected[MOST_VALUES];
  assert_int_equal(read_answer(self, expected), 2);
  etude_predictor *snapshot = NULL;
  assert_ok(self->ctx, etude_trainer_snapshot(self->trainer, &snapshot));
  close_context(self);

  float scores[2];
  assert_ok(NULL, etude_predict_text(snapshot, "Quite a joy", NULL, scores, 2));
  assert_memory_equal(scores, expected, sizeof scores);
  etude_predictor_release(snapshot);
}

typedef struct writing {
  char text[1024];
  size_t bytes;
  int pieces_left;
} writing;

static bool append(const char *text, size_t bytes, void *user) {
  writing *self = user;
  memcpy(self->text + self->bytes, text, bytes);
  self->bytes += bytes;
  return --self->pieces_left != 0;
}

/* Random bytes are seldom UTF-8, and 40 of them overflow the window of 16. */
static void generation_gives_luas_text(void **state) {
  host *self = *state;
  etude_predictor *predictor = published(
      self, "local gpt = etude.models.gpt2({ vocab_size = 256, n_positions = 16, n_layer = 1, "
            "n_embd = 16, n_head = 2 }) "
            "return publish(gpt, { tokenizer = etude.Tokenizer.bytes() }, function(model) "
            "return (model:generate('Once', { max_new_tokens = 40, temperature = 0.9, top_k = 200, "
            "top_p = 0.9, seed = 5, include_prompt = false }):gsub('%z', '0')) end)");
  const etude_generate_options *options = SIZED(etude_generate_options, 40, 0.9, 200, 0.9, 5);
  writing whole = {0};
  assert_ok(NULL, etude_generate(predictor, "Once", options, append, &whole));
  for (size_t i = 0; i < whole.bytes; i++)
    if (!whole.text[i]) whole.text[i] = '0';
  assert_true(whole.bytes >= 40);
  assert_string_equal(whole.text, answer_of(self).string);

  writing cut = {.pieces_left = 2};
  assert_ok(NULL, etude_generate(predictor, "", NULL, append, &cut));
  assert_int_equal(cut.pieces_left, 0);
  assert_fails(
      NULL, etude_generate(predictor, "a", SIZED(etude_generate_options, .top_p = 2), append, &cut),
      ETUDE_ERR_ARGUMENT, "top_p");
  etude_predictor_release(predictor);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(row_28_a_photo_gets_the_scores_of_evaluation),
      host_test(every_transform_that_can_be_stored_gives_the_same_pixels),
      host_test(rows_are_encoded_as_the_table_was),
      host_test(texts_are_encoded_and_padded_as_in_training),
      host_test(a_snapshot_keeps_the_tokenizer_of_its_data),
      host_test(generation_gives_luas_text),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
