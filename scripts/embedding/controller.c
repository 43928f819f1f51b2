/* A controller that learns a model of its pendulum as it runs. A tick never waits for training.
 *
 *   controller controller.lua [TICKS [TICKS_PER_SECOND]] */
#include <etude/etude.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ANGLE, SPEED, TORQUE, ACCELERATION, SAMPLE_WIDTH, INPUT_WIDTH = ACCELERATION };
enum { RATE = 60, TICKS_PER_REPORT = 120, NANOSECONDS = 1000000000 };

typedef struct controller {
  etude_context *context;
  etude_queue *ticks;
  etude_trainer *trainer;
  etude_background *training;
  float now[SAMPLE_WIDTH];
} controller;

/* The plant, of which the recipe knows nothing. */
static void swing(float *now, long tick) {
  now[SPEED] += now[ACCELERATION] / RATE;
  now[ANGLE] += now[SPEED] / RATE;
  now[TORQUE] = sinf((float)tick / 7) + sinf((float)tick / 11);
  now[ACCELERATION] = 2 * now[TORQUE] - 4 * sinf(now[ANGLE]) - now[SPEED];
}

static void print_log(etude_log_level level, const char *message, void *user) {
  (void)level, (void)user;
  (void)fprintf(stderr, "%s\n", message);
}

/* A model serves only if it leaves a pendulum at rest roughly where it is. */
static bool knows_rest(etude_predictor *candidate, etude_predictor *serving, void *user) {
  (void)serving, (void)user;
  const float rest[INPUT_WIDTH] = {0};
  float acceleration = 0;
  return !etude_predict_f32(candidate, rest, INPUT_WIDTH, &acceleration, 1) &&
         fabsf(acceleration) < 1;
}

static bool succeeds(const etude_context *context, etude_status status) {
  if (status) print_log(ETUDE_LOG_ERROR, etude_last_error(context), NULL);
  return !status;
}

static bool start(controller *self, const char *recipe) {
  const etude_options options = {
      .size = sizeof options,
      .threads = 1,
      .memory_limit = 64 << 20,
      .log = print_log,
      .restricted = true,
      .instruction_limit = 100000000,
  };
  const etude_field_type fields[] = {{"input", ETUDE_FLOAT32, 1, {INPUT_WIDTH}},
                                     {"target", ETUDE_FLOAT32, 1, {1}}};
  const etude_queue_options queue = {.size = sizeof queue, .fields = fields, .field_count = 2};
  const etude_background_options training = {
      .size = sizeof training, .snapshot_interval = 30, .validate = knows_rest};

  if (!succeeds(NULL, etude_open(&options, &self->context))) return false;
  etude_context *context = self->context;
  return succeeds(context, etude_queue_new(context, "ticks", &queue, &self->ticks)) &&
         succeeds(context, etude_trainer_from_file(context, recipe, &self->trainer)) &&
         succeeds(NULL, etude_background_start(self->trainer, &training, &self->training));
}

/* Until a model serves, the guess is 0. */
static float guess_acceleration(const controller *self) {
  etude_predictor *model = NULL;
  float guess = 0;
  if (etude_background_predictor(self->training, &model)) return guess;
  (void)succeeds(NULL, etude_predict_f32(model, self->now, INPUT_WIDTH, &guess, 1));
  etude_predictor_release(model);
  return guess;
}

static void sleep_for_a_tick(struct timespec *due, long rate) {
  due->tv_nsec += NANOSECONDS / rate;
  due->tv_sec += due->tv_nsec / NANOSECONDS;
  due->tv_nsec %= NANOSECONDS;
  (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

static void control(controller *self, long ticks, long rate) {
  struct timespec due;
  (void)clock_gettime(CLOCK_MONOTONIC, &due);
  double error = 0;
  for (long tick = 1; tick <= ticks; tick++) {
    swing(self->now, tick);
    error += fabsf(guess_acceleration(self) - self->now[ACCELERATION]) / TICKS_PER_REPORT;
    (void)succeeds(NULL, etude_queue_push(self->ticks, self->now, SAMPLE_WIDTH));

    etude_report report = {.size = sizeof report};
    (void)etude_background_poll(self->training, &report);
    if (tick % TICKS_PER_REPORT == 0) {
      printf("tick %ld: model %ld is off by %.3f\n", tick, (long)report.serving_version, error);
      error = 0;
    }
    sleep_for_a_tick(&due, rate);
  }
}

int main(int count, char **arguments) {
  const long ticks = count > 2 ? strtol(arguments[2], NULL, 10) : 10L * RATE;
  const long rate = count > 3 ? strtol(arguments[3], NULL, 10) : RATE;
  if (count < 2 || rate < 1) {
    (void)fputs("usage: controller controller.lua [TICKS [TICKS_PER_SECOND]]\n", stderr);
    return 2;
  }

  controller self = {0};
  const bool has_started = start(&self, arguments[1]);
  if (has_started) control(&self, ticks, rate);

  etude_background_release(self.training);
  etude_trainer_release(self.trainer);
  etude_queue_release(self.ticks);
  etude_close(self.context);
  return !has_started;
}
