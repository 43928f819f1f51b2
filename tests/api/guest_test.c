/* Limits, and living beside the host's own Lua, locale, signals and threads. */
#include "api/support.h"

#include <dirent.h>
#include <etude_lua.h>
#include <jansson.h>
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20 };

static void row_35_temporaries_fit_under_a_cap_with_no_manual_collection(void **state) {
  host *self = *state;
  etude_context *ctx = reopen(self, (etude_options){.memory_limit = (size_t)256 * MEBIBYTE});
  assert_ok(ctx, etude_set(ctx, "count", etude_integer_value(wants_long_tests() ? 10000 : 200)));
  run_recipe(self,
             "local x = etude.ones({ 1 << 20 }) "
             "for turn = 1, host.count do assert((x * turn)[1]:item() == turn) end return line()");
}

static void a_cap_holds_for_tensors_and_for_lua(void **state) {
  host *self = *state;
  etude_context *ctx = reopen(self, (etude_options){.memory_limit = (size_t)16 * MEBIBYTE});
  assert_fails(ctx, try_recipe(self, "etude.ones({ 1 << 23 })"), ETUDE_ERR_MEMORY, "16 MiB in all");
  assert_fails(ctx,
               try_recipe(self, "local all = {} for i = 1, 9 do all[i] = etude.rand({ 1 << 19 }); "
                                "etude.synchronize() end"),
               ETUDE_ERR_MEMORY, "out of memory");
  assert_fails(ctx, try_recipe(self, "local all = {} while true do all[#all + 1] = {} end"),
               ETUDE_ERR_MEMORY, "not enough memory");
  assert_ok(ctx, etude_trainer_fit(run_recipe(self, "return line()")));

  float *large = test_calloc(8 * MEBIBYTE, sizeof *large);
  assert_ok(ctx, etude_lend(ctx, "large", large, ETUDE_FLOAT32, SHAPE(8 * MEBIBYTE)));
  run_recipe(self, "assert(host.large:sum():item() == 0) return line()");
  close_context(self);
  test_free(large);
}

static void only_a_true_lack_of_memory_has_that_status(void **state) {
  host *self = *state;
  etude_context *ctx = reopen(self, (etude_options){.memory_limit = (size_t)8 * MEBIBYTE});
  assert_fails(ctx,
               try_recipe(self, "error('wrapped: ' .. select(2, pcall(string.rep, 'x', 1 << 24)))"),
               ETUDE_ERR_MEMORY, "wrapped: not enough memory");
  assert_fails(ctx, try_recipe(self, "error('not enough memory')"), ETUDE_ERR_SCRIPT, "not enough");
  assert_fails(ctx, try_recipe(self, "error('not enough memory', 0)"), ETUDE_ERR_SCRIPT,
               "not enough");

  assert_ok(ctx, etude_set(ctx, "folder", etude_string_value(self->folder)));
  assert_fails(ctx,
               try_recipe(self, "local path = host.folder .. '/large.csv' "
                                "local file = io.open(path, 'w'); file:write('x,y\\n') "
                                "local row = ('7'):rep(1000) .. ',1\\n' "
                                "for _ = 1, 9000 do file:write(row) end "
                                "file:close(); data.Table(path, { target = 'y' })"),
               ETUDE_ERR_MEMORY, "the table does not fit in memory");
}

static void *allocate_small(size_t bytes) {
  return bytes < MEBIBYTE ? malloc(bytes) : NULL;
}

/* Jansson has an allocator of its own, which is the host's to set. */
static void a_state_whose_json_does_not_fit_has_that_status_too(void **state) {
  host *self = *state;
  json_set_alloc_funcs(allocate_small, free);
  assert_fails(self->ctx,
               try_recipe(self, "local notes = {} for i = 1, 300 do notes[i] = ('x'):rep(9000) end "
                                "require('etude.checkpoints.tree').encode(notes)"),
               ETUDE_ERR_MEMORY, "its state does not fit in memory");
  assert_fails(self->ctx,
               try_recipe(self, "local json = '[' .. ('0,'):rep(300000) .. '0]' "
                                "require('etude.checkpoints.tree').decode(json, print)"),
               ETUDE_ERR_MEMORY, "the checkpoint's state does not fit in memory");
  json_set_alloc_funcs(malloc, free);
}

/* Forward fills the tape, which then runs, and fails, just as the backward is being linked. */
static void an_operator_that_runs_out_of_memory_lets_go_of_what_it_saved(void **state) {
  host *self = *state;
  reopen(self, (etude_options){.memory_limit = (size_t)128 * MEBIBYTE});
  run_recipe(self,
             "local watched, has_returned = setmetatable({}, { __mode = 'k' }), false "
             "local large, one = etude.ones({ 17 << 20 }), etude.ones({}) "
             "local function forward(x) "
             "  local result, saved = -x, {} "
             "  for _ = 2, 8192 do one:neg() end "
             "  watched[saved], has_returned = true, true "
             "  return result, saved "
             "end "
             "local negate = etude.operator('negate', { forward = forward, backward = print }) "
             "etude.synchronize() "
             "local _, problem = pcall(negate, large) "
             "assert(has_returned and problem:find('out of memory'), problem) "
             "collectgarbage(); assert(not next(watched), 'it is still held') "
             "return line()");
}

static void garbage_is_no_reason_for_a_snapshot_or_a_load_to_fail(void **state) {
  host *self = *state;
  etude_context *ctx = reopen(self, (etude_options){.memory_limit = (size_t)8 * MEBIBYTE});
  etude_trainer *trainer =
      run_recipe(self, "local wide = nn.Sequential({ nn.Linear(1, 30000), nn.Linear(30000, 1) }) "
                       "return line({ model = etude.Regressor(wide), max_duration = '100ba', "
                       "optimizers = etude.optim.SGD({ lr = 1e-6 }) })");
  for (int turn = 0; turn < 40; turn++) {
    etude_predictor *snapshot = NULL;
    const void *saved = NULL;
    size_t bytes = 0;
    assert_ok(ctx, etude_trainer_step(trainer));
    assert_ok(ctx, etude_trainer_snapshot(trainer, &snapshot));
    assert_ok(NULL, etude_predictor_prepare(snapshot, 1));
    etude_predictor_release(snapshot);
    assert_ok(ctx, etude_trainer_save_to_memory(trainer, &saved, &bytes));
    assert_ok(ctx, etude_trainer_load_from_memory(trainer, saved, bytes));
  }
}

static void a_tensor_of_another_context_is_refused(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_context *other = NULL;
  etude_tensor *foreign = NULL;
  etude_tensor *sum = NULL;
  double value = 0;
  assert_ok(NULL, etude_open(NULL, &other));
  assert_ok(other, etude_tensor_full(other, 2, ETUDE_FLOAT32, SHAPE(1), &foreign));
  assert_fails(ctx, etude_tensor_add(ctx, foreign, foreign, &sum), ETUDE_ERR_ARGUMENT,
               "another context");
  assert_fails(ctx, etude_tensor_item(ctx, foreign, &value), ETUDE_ERR_ARGUMENT, "another context");
  assert_fails(ctx, etude_set(ctx, "x", etude_tensor_value(foreign)), ETUDE_ERR_ARGUMENT,
               "another context");
  etude_tensor_release(other, foreign);
  etude_close(other);
}

static int thread_count(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  assert_non_null(tasks);
  while (readdir(tasks)) count++; // NOLINT(concurrency-mt-unsafe): this stream is ours alone
  (void)closedir(tasks);
  return count;
}

static void a_recipe_cannot_raise_the_cap_on_threads(void **state) {
  host *self = *state;
  const int before = thread_count();
  run_recipe(self,
             "etude.configure({ threads = 8 }); local x = etude.rand({ 512, 512 }) "
             "assert(x:matmul(x):sum():item() > 0); print(etude.info().threads) return line()");
  assert_string_equal(self->log, "I:1\n");
  assert_int_equal(thread_count(), before);
}

static void loops_end_at_the_limit_of_instructions(void **state) {
  host *self = *state;
  static const char *const LOOPS[] = {
      "while true do end",
      "while true do pcall(function() while true do end end) end",
      "while true do coroutine.wrap(function() pcall(function() while true do end end) end)() end",
      "while true do pcall(nn.Linear, 1, 1) end",
      "load('while true do end', '=[etude] mine')()",
  };
  etude_context *ctx = reopen(self, (etude_options){.instruction_limit = 300000});
  for (size_t i = 0; i < COUNT_OF(LOOPS); i++)
    assert_fails(ctx, try_recipe(self, LOOPS[i]), ETUDE_ERR_SCRIPT, "limit of 300000 instructions");

  /* Each step has an allowance of its own. */
  run_recipe(
      self,
      "return line({ callbacks = { { batch_end = function() for _ = 1, 100000 do end end } } })");
  assert_ok(ctx, etude_trainer_fit(self->trainer));
}

static void a_restricted_recipe_reaches_nothing_outside(void **state) {
  host *self = *state;
  static const char *const ATTEMPTS[] = {
      "io.open(host.path, 'w')",
      "require('io').popen('true')",
      "os.execute('true')",
      "os.remove(host.path)",
      "dofile(host.path)",
      "loadfile(host.path)",
      "package.loadlib('libm.so.6', 'sin')",
      "debug.sethook()",
      "setmetatable({}, { __gc = function() end })",
      "etude.save({ x = etude.ones({ 1 }) }, host.path)",
      "etude.load(host.path)",
      "etude.save_image(etude.ones({ 1, 1, 1 }), host.path)",
      "data.Table(host.path, { target = 1 })",
      "data.idx(host.path, host.path)",
      "data.ImageFolder(host.path)",
      "etude.Tokenizer.bytes():save(host.path)",
      "etude.hub.file(host.path, 'config.json')",
      "etude.save_model(host.path, nn.Linear(1, 1), { example = etude.ones({ 1, 1 }) })",
      "line({ save_folder = host.path }):fit()",
      "line({ loggers = { etude.loggers.File({ filename = host.path }) } }):fit()",
      "require('etude.native').open_http()",
      "etude.configure({ device = 'gpu' })",
      "etude.find_gpu()",
  };
  const scratch_path path = path_in(self->folder, "outside");
  etude_context *ctx = reopen(self, (etude_options){.restricted = true});
  assert_ok(ctx, etude_set(ctx, "path", etude_string_value(path.text)));
  for (size_t i = 0; i < COUNT_OF(ATTEMPTS); i++) {
    assert_int_equal(try_recipe(self, ATTEMPTS[i]), ETUDE_ERR_SCRIPT);
    if (!strstr(etude_last_error(ctx), "restricted recipe"))
      fail_msg("%s: %s", ATTEMPTS[i], etude_last_error(ctx));
  }
  assert_fails(ctx, try_recipe(self, "require('lfs')"), ETUDE_ERR_SCRIPT, "module 'lfs' not found");
  assert_fails(ctx, try_recipe(self, "assert(load(string.dump(line), 'x', 'b'))"), ETUDE_ERR_SCRIPT,
               "binary chunk");
  assert_int_not_equal(access(path.text, F_OK), 0);

  /* The host still can. */
  etude_predictor *snapshot = NULL;
  assert_ok(ctx,
            etude_trainer_fit(run_recipe(self, "assert(not os.getenv('PATH')) return line()")));
  assert_ok(ctx, etude_trainer_save(self->trainer, path.text));
  assert_ok(ctx, etude_trainer_load(self->trainer, path.text));
  assert_ok(ctx, etude_trainer_snapshot(self->trainer, &snapshot));
  etude_predictor_release(snapshot);
}

static void no_recipe_ends_its_host_or_takes_its_signals(void **state) {
  host *self = *state;
  const scratch_path folder = path_in(self->folder, "saves");
  struct sigaction before;
  struct sigaction after;
  assert_int_equal(sigaction(SIGTERM, NULL, &before), 0);
  assert_fails(self->ctx, try_recipe(self, "os.exit(3)"), ETUDE_ERR_SCRIPT, "cannot end its host");
  assert_ok(self->ctx, etude_set(self->ctx, "folder", etude_string_value(folder.text)));
  assert_ok(self->ctx,
            etude_trainer_step(run_recipe(self, "return line({ save_folder = host.folder })")));
  assert_int_equal(sigaction(SIGTERM, NULL, &after), 0);
  assert_true(before.sa_handler == after.sa_handler);
}

static void run_lua(lua_State *L, const char *source) {
  if (luaL_dostring(L, source)) fail_msg("%s", lua_tostring(L, -1));
}

static lua_State *new_lua(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  return L;
}

static void row_39_a_host_keeps_its_own_lua_or_shares_it(void **state) {
  host *self = *state;
  lua_State *L = new_lua();
  run_lua(L, "secret = 1");
  run_recipe(self, "assert(not secret); leak = 2 return line()");
  run_lua(L, "assert(not leak)");
  assert_fails(self->ctx, etude_use_lua(self->ctx, L), ETUDE_ERR_ARGUMENT, "too late");
  lua_close(L);

  for (int closes_first = 0; closes_first <= 1; closes_first++) {
    etude_context *ctx = reopen(self, (etude_options){0});
    etude_background *background = NULL;
    L = new_lua();
    assert_ok(ctx, etude_use_lua(ctx, L));
    assert_ok(ctx, etude_set(ctx, "factor", etude_integer_value(7)));
    run_lua(L, "local etude = require('etude'); shared = etude.ones({ 2 }) * etude.host.factor");
    assert_ok(ctx,
              etude_trainer_fit(run_recipe(self, "total = shared:sum():item() return line()")));
    run_lua(L, "assert(total == 14)");
    assert_int_equal(lua_gettop(L), 0);
    assert_fails(NULL, etude_background_start(self->trainer, NULL, &background), ETUDE_ERR_ARGUMENT,
                 "host's Lua state");

    etude_trainer_release(self->trainer);
    self->trainer = NULL;
    if (closes_first) close_context(self);
    run_lua(L, "assert(shared:sum():item() == 14)");
    lua_close(L);
  }
}

static const char NUMBERS[] =
    "print(0.5, ('%.2f'):format(1.5), tonumber('2.5'), etude.Time('0.5dur')) "
    "return line({ run_name = 'run', loggers = { etude.loggers.CSV({ filename = host.log }) } })";

static void train_and_read(host *self, const char *name, char *text, size_t bytes) {
  const scratch_path log = path_in(self->folder, name);
  const scratch_path saved = path_in(self->folder, "saved");
  etude_context *ctx = reopen(self, (etude_options){0});
  self->log[0] = '\0';
  assert_ok(ctx, etude_set(ctx, "log", etude_string_value(log.text)));
  assert_ok(ctx, etude_trainer_fit(run_recipe(self, NUMBERS)));
  assert_ok(ctx, etude_trainer_save(self->trainer, saved.text));
  assert_ok(ctx, etude_trainer_load(self->trainer, saved.text));
  assert_true(number_at(self, "optimizers.1.param_groups.1.lr") == 0.01);
  close_context(self);
  assert_string_equal(self->log, "I:0.5\t1.50\t2.5\t0.5dur\n");

  FILE *file = fopen(log.text, "r");
  assert_non_null(file);
  /* All but the second column, which holds the time. */
  int commas = 0;
  size_t length = 0;
  for (int c = fgetc(file); c != EOF && length + 1 < bytes; c = fgetc(file)) {
    commas = c == '\n' ? 0 : commas + (c == ',');
    if (commas != 1) text[length++] = (char)c;
  }
  text[length] = '\0';
  (void)fclose(file);
}

// NOLINTBEGIN(concurrency-mt-unsafe,cert-env33-c): there is one thread, and the command is ours
static void row_40_a_decimal_comma_changes_nothing(void **state) {
  host *self = *state;
  char command[1024];
  char plain[4096];
  char german[4096];
  train_and_read(self, "plain.csv", plain, sizeof plain);
  (void)snprintf(command, sizeof command, "localedef -i de_DE -f ISO-8859-1 %s/de",
                 (char *)self->folder);
  if (system(command) != 0 || setenv("LOCPATH", self->folder, 1) || !setlocale(LC_ALL, "de"))
    skip();

  train_and_read(self, "german.csv", german, sizeof german);
  (void)snprintf(command, sizeof command, "%.1f", 0.5);
  (void)setlocale(LC_ALL, "C");
  assert_string_equal(command, "0,5");
  assert_mentions(plain, "1,run,21.67");
  assert_string_equal(plain, german);

  const scratch_path saved = path_in(self->folder, "saved");
  etude_context *ctx = reopen(self, (etude_options){0});
  assert_ok(ctx, etude_set(ctx, "saved", etude_string_value(saved.text)));
  run_recipe(self, "return line({ load_path = host.saved })");
  assert_true(number_at(self, "optimizers.1.param_groups.1.lr") == 0.01);
  assert_near(number_at(self, WEIGHT), weight_after(10), 1e-6);
}
// NOLINTEND(concurrency-mt-unsafe,cert-env33-c)

static void *train_alone(void *weight) {
  host own = {0};
  etude_trainer *trainer = NULL;
  if (!try_to_open(&own, (etude_options){.threads = 2}) && !try_recipe(&own, "return line()"))
    trainer = own.trainer;
  if (!etude_trainer_fit(trainer))
    (void)etude_state_get_number(etude_trainer_state(trainer), WEIGHT, weight);
  close_context(&own);
  return NULL;
}

static void contexts_train_at_once(void **state) {
  (void)state;
  pthread_t threads[3];
  double weights[3] = {0};
  for (int i = 0; i < 3; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, train_alone, &weights[i]), 0);
  for (int i = 0; i < 3; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
  for (int i = 0; i < 3; i++) assert_near(weights[i], weight_after(10), 1e-6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(row_35_temporaries_fit_under_a_cap_with_no_manual_collection),
      host_test(a_cap_holds_for_tensors_and_for_lua),
      host_test(only_a_true_lack_of_memory_has_that_status),
      host_test(a_state_whose_json_does_not_fit_has_that_status_too),
      host_test(an_operator_that_runs_out_of_memory_lets_go_of_what_it_saved),
      host_test(garbage_is_no_reason_for_a_snapshot_or_a_load_to_fail),
      host_test(a_tensor_of_another_context_is_refused),
      host_test(a_recipe_cannot_raise_the_cap_on_threads),
      host_test(loops_end_at_the_limit_of_instructions),
      host_test(a_restricted_recipe_reaches_nothing_outside),
      host_test(no_recipe_ends_its_host_or_takes_its_signals),
      host_test(row_39_a_host_keeps_its_own_lua_or_shares_it),
      host_test(row_40_a_decimal_comma_changes_nothing),
      cmocka_unit_test(contexts_train_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
