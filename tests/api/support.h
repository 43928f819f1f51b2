/* What the tests of the C API share: a context whose memory and logs are watched. */
#ifndef ETUDE_TESTS_API_SUPPORT_H
#define ETUDE_TESTS_API_SUPPORT_H

#include "engine/formats/scratch.h"

#include <etude/etude.h>

#include <math.h>
#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define SHAPE(...) (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define SIZED(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#define assert_near(a, b, tolerance)                                                               \
  do {                                                                                             \
    const double first = (a), second = (b);                                                        \
    if (!(fabs(first - second) <= (tolerance))) fail_msg("%.9g is not near %.9g", first, second);  \
  } while (0)

/* With a context, or NULL for the thread's message. */
#define assert_ok(context, call)                                                                   \
  do {                                                                                             \
    if (call) fail_msg("%s: %s", #call, etude_last_error(context));                                \
  } while (0)
#define assert_fails(context, call, status, words)                                                 \
  do {                                                                                             \
    const etude_status actual = (call);                                                            \
    if (actual != (status)) fail_msg("%s gave %d: %s", #call, actual, etude_last_error(context));  \
    assert_mentions(etude_last_error(context), words);                                             \
  } while (0)

/** Counts allocations, and refuses those from `refused_from` on, unless that is 0. */
typedef struct ledger {
  atomic_long made, live, refused_from;
} ledger;

static inline void *ledger_allocate(void *user, size_t bytes, size_t alignment) {
  ledger *self = user;
  const long number = ++self->made;
  void *memory = NULL;
  if (self->refused_from && number >= self->refused_from) return NULL;
  if (posix_memalign(&memory, alignment < sizeof memory ? sizeof memory : alignment, bytes))
    return NULL;
  self->live++;
  return memory;
}

static inline void ledger_release(void *user, void *memory) {
  ((ledger *)user)->live--;
  free(memory);
}

typedef struct host {
  etude_context *ctx;
  etude_trainer *trainer;
  ledger memory;
  etude_allocator allocator;
  char log[4096];
  void *folder;
} host;

static inline void note_log(etude_log_level level, const char *message, void *user) {
  char *log = ((host *)user)->log;
  const size_t length = strlen(log);
  (void)snprintf(log + length, sizeof((host *)user)->log - length, "%c:%s\n", "IWE"[level],
                 message);
}

static inline void close_context(host *self) {
#ifndef WITHOUT_LUA
  etude_trainer_release(self->trainer);
#endif
  etude_close(self->ctx);
  self->trainer = NULL;
  self->ctx = NULL;
}

static inline etude_status try_to_open(host *self, etude_options options) {
  close_context(self);
  self->allocator = (etude_allocator){ledger_allocate, ledger_release, &self->memory};
  options.size = sizeof options;
  options.threads = options.threads ? options.threads : 1;
  options.allocator = &self->allocator;
  options.log = note_log;
  options.log_user = self;
  return etude_open(&options, &self->ctx);
}

static inline etude_context *reopen(host *self, etude_options options) {
  assert_ok(NULL, try_to_open(self, options));
  return self->ctx;
}

static inline int open_host(void **state) {
  host *self = *state = calloc(1, sizeof *self);
  if (!self || make_scratch(&self->folder)) return -1;
  reopen(self, (etude_options){0});
  return 0;
}

static inline int close_host(void **state) {
  host *self = *state;
  close_context(self);
  assert_int_equal(self->memory.live, 0);
  const int result = remove_scratch(&self->folder);
  free(self);
  return result;
}

/** The test's state is a host, which must have leaked nothing at the end. */
#define host_test(test) cmocka_unit_test_setup_teardown(test, open_host, close_host)

/** Every recipe here starts with these names, and `line(options)`, which gives a Trainer for
 *  y = 2x on the four points 1 to 4, in one batch. Its weight starts at 0. */
static inline etude_status try_recipe(host *self, const char *body) {
  static const char OPENING[] =
      "local etude = require('etude'); local nn, data, host = etude.nn, etude.data, etude.host; "
      "local function line(options) "
      "  local layer = nn.Linear(1, 1, { bias = false }); layer.weight:detach():zero_(); "
      "  local x = etude.tensor({ 1.0, 2.0, 3.0, 4.0 }):reshape(4, 1); "
      "  local all = { model = etude.Regressor(layer), max_duration = '10ba', "
      "    train_dataloader = data.Loader(data.tensors({ input = x, target = x * 2 }), { "
      "batch_size = 4 }), "
      "    optimizers = etude.optim.SGD({ lr = 0.01 }) }; "
      "  for name, value in pairs(options or {}) do all[name] = value or nil end; "
      "  return etude.Trainer(all) "
      "end ";
  char source[8192];
  assert_true(snprintf(source, sizeof source, "%s%s", OPENING, body) < (int)sizeof source);
  etude_trainer_release(self->trainer);
  self->trainer = NULL;
  return etude_trainer_from_string(self->ctx, source, &self->trainer);
}

static inline etude_trainer *run_recipe(host *self, const char *body) {
  assert_ok(self->ctx, try_recipe(self, body));
  return self->trainer;
}

/** The line's weight after so many steps: each closes 2 * lr * mean(x * x) of the gap. */
static inline double weight_after(int steps) {
  return 2 * (1 - pow(1 - 2 * 0.01 * 7.5, steps));
}

static inline double number_at(host *self, const char *path) {
  double number = NAN;
  assert_ok(self->ctx, etude_state_get_number(etude_trainer_state(self->trainer), path, &number));
  return number;
}

static inline double predicted(etude_predictor *predictor, float x) {
  float y = NAN;
  assert_ok(NULL, etude_predict_f32(predictor, &x, 1, &y, 1));
  return y;
}

static inline void count_release(void *count) {
  ++*(int *)count;
}

static inline bool wants_long_tests(void) {
  const char *wanted = getenv("ETUDE_TEST_LONG"); // NOLINT(concurrency-mt-unsafe): none is set
  return wanted && strcmp(wanted, "1") == 0;
}

#define WEIGHT "model.module.weight"

#endif
