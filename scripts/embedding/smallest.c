/* The smallest host: it lends four points to a recipe, fits a line, and predicts.
 *
 *   cc smallest.c $(pkg-config --cflags --libs etude) && ./a.out */
#include <etude/etude.h>
#include <stdio.h>

static const char RECIPE[] =
    "local etude = require('etude')\n"
    "local points = etude.data.tensors({ input = etude.host.x, target = etude.host.y })\n"
    "return etude.Trainer({\n"
    "  model = etude.Regressor(etude.nn.Linear(1, 1)),\n"
    "  train_dataloader = etude.data.Loader(points, { batch_size = 4 }),\n"
    "  optimizers = etude.optim.SGD({ lr = 0.1 }),\n"
    "  max_duration = '500ep',\n"
    "})\n";

int main(void) {
  float x[] = {0, 1, 2, 3};
  float y[] = {1, 3, 5, 7};
  const int64_t shape[] = {4, 1};
  etude_context *context = NULL;
  etude_trainer *trainer = NULL;
  etude_predictor *line = NULL;
  float answer = 0;

  etude_status status = etude_open(NULL, &context);
  if (!status) status = etude_lend(context, "x", x, ETUDE_FLOAT32, 2, shape);
  if (!status) status = etude_lend(context, "y", y, ETUDE_FLOAT32, 2, shape);
  if (!status) status = etude_trainer_from_string(context, RECIPE, &trainer);
  if (!status) status = etude_trainer_fit(trainer);
  if (!status) status = etude_trainer_snapshot(trainer, &line);
  if (!status) status = etude_predict_f32(line, (float[]){10}, 1, &answer, 1);

  /* A predictor has no context, so its failures are the thread's. */
  if (status)
    (void)fprintf(stderr, "%s\n", etude_last_error(line ? NULL : context));
  else
    printf("f(10) = %.2f\n", answer);

  etude_predictor_release(line);
  etude_trainer_release(trainer);
  etude_close(context);
  return status != ETUDE_OK;
}
