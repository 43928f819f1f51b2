/* How long a tick's push and prediction take while a model trains in the background.
 *
 *   latency SECONDS TICKS_PER_SECOND paced|flat-out
 *
 * Paced training takes a step for each sample. Flat out, it never rests. */
#include <etude/etude.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { INPUTS = 16, OUTPUTS = 4, NANOSECONDS = 1000000000, IDLE_SECONDS = 2 };

static const char RECIPE[] =
    "local etude = require('etude')\n"
    "local nn = etude.nn\n"
    "local noise = etude.data.tensors({\n"
    "  input = etude.randn({ 4096, 16 }), target = etude.randn({ 4096, 4 }) })\n"
    "return etude.Trainer({\n"
    "  model = etude.Regressor(nn.Sequential({\n"
    "    nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 4) })),\n"
    "  train_dataloader = etude.host.is_paced\n"
    "    and etude.host.ticks:loader({ batch_size = 64, replay = 4096 })\n"
    "    or etude.data.Loader(noise, { batch_size = 64, shuffle = true }),\n"
    "  optimizers = etude.optim.AdamW({ lr = 1e-3 }),\n"
    "  max_duration = '1e12ba',\n"
    "})\n";

static void need(const etude_context *context, etude_status status) {
  if (!status) return;
  (void)fprintf(stderr, "%s\n", etude_last_error(context));
  _exit(1);
}

static double seconds_on(clockid_t clock) {
  struct timespec now;
  (void)clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS;
}

static void sleep_until(double seconds) {
  const struct timespec due = {(time_t)seconds, (long)(fmod(seconds, 1) * NANOSECONDS)};
  (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static double resident_mib(void) {
  char line[256] = "";
  char *second_field = line;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file) return NAN;
  if (fgets(line, sizeof line, file)) (void)strtol(line, &second_field, 10);
  (void)fclose(file);
  return strtod(second_field, NULL) * (double)sysconf(_SC_PAGESIZE) / (1 << 20);
}

/* It includes taking the snapshot and letting go of it, which now and then frees an old one. */
static double time_a_tick(etude_queue *queue, etude_background *training, size_t tick) {
  float sample[INPUTS + OUTPUTS];
  float answer[OUTPUTS];
  for (size_t i = 0; i < INPUTS + OUTPUTS; i++) sample[i] = (float)sin((double)(tick * (i + 1)));

  const double start = seconds_on(CLOCK_MONOTONIC);
  etude_predictor *model = NULL;
  need(NULL, etude_queue_push(queue, sample, INPUTS + OUTPUTS));
  if (etude_background_predictor(training, &model)) return NAN;
  need(NULL, etude_predict_f32(model, sample, INPUTS, answer, OUTPUTS));
  etude_predictor_release(model);
  return seconds_on(CLOCK_MONOTONIC) - start;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(etude_queue *queue, etude_background *training, size_t count, double rate) {
  double *times = malloc(count * sizeof *times);
  if (!times) _exit(1);
  for (size_t i = 0; i < count; i++)
    times[i] = INFINITY; /* so that it is resident from the start */

  double due = seconds_on(CLOCK_MONOTONIC);
  double mib_at_half = NAN;
  for (size_t tick = 0, timed = 0; timed < count; tick++) {
    times[timed] = time_a_tick(queue, training, tick);
    if (!isnan(times[timed])) timed++;
    if (timed == count / 2) mib_at_half = resident_mib();
    sleep_until(due += 1 / rate);
  }
  const double mib_at_end = resident_mib();

  etude_report report = {.size = sizeof report};
  need(NULL, etude_background_poll(training, &report));
  qsort(times, count, sizeof *times, ascending);
  printf("%zu ticks, %ld batches, %ld snapshots: median %.1f us, 99.9%% %.1f us, most %.1f us; ",
         count, (long)report.batches, (long)report.published, times[count / 2] * 1e6,
         times[count * 999 / 1000] * 1e6, times[count - 1] * 1e6);
  printf("%.2f MiB at half time, %.2f at the end\n", mib_at_half, mib_at_end);
  free(times);
}

static void measure_idling(void) {
  sleep_until(seconds_on(CLOCK_MONOTONIC) + 1);
  const double before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  sleep_until(seconds_on(CLOCK_MONOTONIC) + IDLE_SECONDS);
  printf("with an empty queue: %.3f%% of a core\n",
         100 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before) / IDLE_SECONDS);
}

int main(int count, char **arguments) {
  const double rate = count == 4 ? strtod(arguments[2], NULL) : 0;
  const double ticks = count == 4 ? strtod(arguments[1], NULL) * rate : 0;
  if (!(rate > 0 && ticks >= 1)) {
    (void)fputs("usage: latency SECONDS TICKS_PER_SECOND paced|flat-out\n", stderr);
    return 2;
  }
  const bool is_paced = strcmp(arguments[3], "paced") == 0;
  const etude_options options = {.size = sizeof options, .threads = 1};
  const etude_field_type fields[] = {{"input", ETUDE_FLOAT32, 1, {INPUTS}},
                                     {"target", ETUDE_FLOAT32, 1, {OUTPUTS}}};
  const etude_queue_options shape = {.size = sizeof shape, .fields = fields, .field_count = 2};

  etude_context *context = NULL;
  etude_queue *queue = NULL;
  etude_trainer *trainer = NULL;
  etude_background *training = NULL;
  need(NULL, etude_open(&options, &context));
  need(context, etude_set(context, "is_paced", etude_boolean_value(is_paced)));
  need(context, etude_queue_new(context, "ticks", &shape, &queue));
  need(context, etude_trainer_from_string(context, RECIPE, &trainer));
  need(NULL, etude_background_start(trainer, NULL, &training));

  measure(queue, training, (size_t)ticks, rate);
  if (is_paced) measure_idling();

  etude_background_release(training);
  etude_trainer_release(trainer);
  etude_queue_release(queue);
  etude_close(context);
  return 0;
}
