/* Usage: limits_host KIND AMOUNT. Asks the C API for so much, and exits with 1 if it refuses. */
#include <etude/etude.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM = 128, BAD_USAGE = 2 };

static etude_status read_nothing(int64_t sample, void *const *fields, void *user) {
  (void)sample, (void)fields, (void)user;
  return ETUDE_OK;
}

static etude_status add_dataset(etude_context *context, int count, int name_bytes, int64_t size) {
  static char names[ROOM][ROOM];
  etude_field_type fields[ROOM];
  for (int i = 0; i < count; i++) {
    (void)snprintf(names[i], ROOM, "%0*d", name_bytes, i);
    fields[i] = (etude_field_type){names[i], ETUDE_UINT8, 1, {size}};
  }
  const etude_dataset dataset = {sizeof dataset, 1, fields, count, .read = read_nothing};
  return etude_register_dataset(context, "samples", &dataset);
}

static etude_status do_nothing(etude_context *context, const etude_value *arguments, int count,
                               etude_value *result, void *user) {
  (void)context, (void)arguments, (void)count, (void)result, (void)user;
  return ETUDE_OK;
}

static etude_status call_function(etude_context *context, int count) {
  const etude_function function = {sizeof function, .call = do_nothing};
  char recipe[4 * ROOM];
  (void)snprintf(recipe, sizeof recipe,
                 "local etude = require('etude')\n"
                 "etude.host.nothing(table.unpack({}, 1, %d))\n"
                 "return etude.Trainer({ model = etude.models.mnist() })",
                 count);
  etude_trainer *trainer = NULL;
  etude_status status = etude_register_function(context, "nothing", &function);
  if (!status) status = etude_trainer_from_string(context, recipe, &trainer);
  etude_trainer_release(trainer);
  return status;
}

static etude_status forward(etude_context *context, etude_tensor *const *inputs,
                            etude_tensor **output, void *user) {
  (void)context, (void)inputs, (void)output, (void)user;
  return ETUDE_ERR_ARGUMENT;
}

static etude_status backward(etude_context *context, etude_tensor *const *inputs,
                             etude_tensor *output, etude_tensor *output_gradient,
                             etude_tensor **gradients, void *user) {
  (void)output, (void)output_gradient;
  return forward(context, inputs, gradients, user);
}

static etude_status ask(etude_context *context, const char *kind, int64_t amount) {
  if (strcmp(kind, "elements") == 0) return add_dataset(context, 1, 1, amount);
  const int count = amount < ROOM ? (int)amount : ROOM - 1;
  if (strcmp(kind, "fields") == 0) return add_dataset(context, count, 1, 1);
  if (strcmp(kind, "name") == 0) return add_dataset(context, 1, count, 1);
  if (strcmp(kind, "arguments") == 0) return call_function(context, count);
  const etude_operator definition = {sizeof definition, count, forward, .backward = backward};
  return etude_register_operator(context, "unused", &definition);
}

int main(int count, char **arguments) {
  etude_context *context = NULL;
  if (count != 3 || etude_open(NULL, &context)) return BAD_USAGE;
  const etude_status status = ask(context, arguments[1], strtoll(arguments[2], NULL, 10));
  if (status) (void)fprintf(stderr, "%s\n", etude_last_error(context));
  etude_close(context);
  return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
