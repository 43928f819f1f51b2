#include "api/api.h"
#include "optim/optimizer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 40 };

typedef struct parameter_name {
  char text[NAME_BYTES];
} parameter_name;

static double given_or(double given, double fallback) {
  return given != 0 ? given : fallback;
}

static etude_status check_below(etude_context *ctx, const char *name, double value, double limit) {
  if (value >= 0 && value < limit) return ETUDE_OK;
  return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "an optimizer's %s must be %s", name,
                    isinf(limit) ? "finite and not negative" : "from 0 to below 1");
}

static etude_status read_settings(etude_context *ctx, const etude_optimizer_options *options,
                                  etude_group_settings *out) {
  ETUDE_TRY(check_below(ctx, "lr", options->lr, INFINITY));
  ETUDE_TRY(check_below(ctx, "weight_decay", options->weight_decay, INFINITY));
  ETUDE_TRY(check_below(ctx, "eps", options->eps, INFINITY));
  ETUDE_TRY(check_below(ctx, "momentum", options->momentum, 1));
  ETUDE_TRY(check_below(ctx, "beta1", options->beta1, 1));
  ETUDE_TRY(check_below(ctx, "beta2", options->beta2, 1));
  *out = (etude_group_settings){
      .lr = given_or(options->lr, 1e-3),
      .initial_lr = given_or(options->lr, 1e-3),
      .weight_decay = options->weight_decay,
      .momentum = options->momentum,
      .beta1 = given_or(options->beta1, 0.9),
      .beta2 = given_or(options->beta2, 0.999),
      .alpha = given_or(options->beta2, 0.99),
      .eps = given_or(options->eps, 1e-8),
  };
  return ETUDE_OK;
}

static etude_status check_parameters(etude_context *ctx, etude_tensor *const *parameters,
                                     size_t count) {
  for (size_t i = 0; i < count; i++) {
    bool is_sound = parameters[i] && etude_is_leaf(parameters[i]);
    for (size_t earlier = 0; earlier < i; earlier++)
      is_sound &= parameters[earlier] != parameters[i];
    if (!is_sound)
      return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                        "parameters[%zu] must be a tensor that requires a gradient, comes from no "
                        "operator with one, and is listed once",
                        i);
  }
  return ETUDE_OK;
}

static etude_status bind(etude_context *ctx, etude_optimizer *optimizer,
                         etude_tensor *const *parameters, size_t count) {
  etude_named_parameter *named = etude_allocate(&ctx->allocator, count, sizeof *named);
  parameter_name *names = etude_allocate(&ctx->allocator, count, sizeof *names);
  etude_status status = named && names ? ETUDE_OK : etude_out_of_memory(ctx, "an optimizer");
  for (size_t i = 0; i < count && !status; i++) {
    (void)snprintf(names[i].text, NAME_BYTES, "parameters[%zu]", i);
    named[i] = (etude_named_parameter){.name = names[i].text, .tensor = parameters[i]};
  }
  if (!status) status = etude_optimizer_bind(ctx, optimizer, named, count);
  etude_free(&ctx->allocator, named);
  etude_free(&ctx->allocator, names);
  return status;
}

etude_status etude_optimizer_new(etude_context *context, const etude_optimizer_options *options,
                                 etude_tensor *const *parameters, size_t count,
                                 etude_optimizer **out) {
  etude_optimizer_options own;
  etude_group_settings settings;
  ETUDE_ENTER(context, parameters, out);
  ETUDE_TRY(ETUDE_READ_SIZED(&context->error, etude_optimizer_options, options, &own));
  ETUDE_TRY(read_settings(context, &own, &settings));
  ETUDE_TRY(check_parameters(context, parameters, count));
  const etude_update_rule *rule = etude_find_update_rule(own.name ? own.name : "SGD");
  if (!rule || !rule->describe)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "there is no optimizer '%s'; try SGD, Adam, AdamW, RAdam or RMSprop",
                      own.name);

  etude_optimizer *optimizer = NULL;
  ETUDE_TRY(etude_optimizer_open(context, rule, 1, &optimizer));
  optimizer->groups[0] = settings;
  const etude_status status = bind(context, optimizer, parameters, count);
  if (status)
    etude_optimizer_close(context, optimizer);
  else
    *out = optimizer;
  return status;
}

etude_status etude_optimizer_set_lr(etude_context *context, etude_optimizer *optimizer, double lr) {
  ETUDE_ENTER(context, optimizer);
  ETUDE_TRY(check_below(context, "lr", lr, INFINITY));
  optimizer->groups[0].lr = lr;
  return ETUDE_OK;
}

etude_status etude_optimizer_step(etude_context *context, etude_optimizer *optimizer) {
  ETUDE_ENTER(context, optimizer);
  const etude_status status = etude_optimizers_step(context, &optimizer, 1);
  etude_optimizer_zero_grad(context, optimizer);
  return status;
}

void etude_optimizer_release(etude_context *context, etude_optimizer *optimizer) {
  etude_optimizer_close(context, optimizer);
}
