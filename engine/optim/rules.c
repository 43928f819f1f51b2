/* The built-in update rules. Their formulas are in kernels/catalog.h. */
#include "optim/optimizer.h"

#include <string.h>

enum { LR, DECAY, SHRINK, OWN_SCALARS };
enum { FIRST_MOMENT = 1, SECOND_MOMENT = 2, THIRD_MOMENT = 4 };

/* Each rule starts with weight decay added to the gradient. This shrinks the weights instead. */
static void decouple(etude_call *call, double rate) {
  call->scalars[SHRINK].real = 1 - rate * call->scalars[DECAY].real;
  call->scalars[DECAY].real = 0;
}

static double schedule_multiplier(const etude_group_settings *settings) {
  return settings->initial_lr == 0 ? 1 : settings->lr / settings->initial_lr;
}

static void describe_descent(const etude_group_settings *settings, etude_call *call) {
  call->scalars[LR].real = settings->lr;
  call->scalars[DECAY].real = settings->weight_decay;
  call->scalars[SHRINK].real = 1;
}

static unsigned describe_sgd(const etude_group_settings *settings, etude_call *call) {
  describe_descent(settings, call);
  call->attributes.variant = settings->nesterov;
  call->scalars[OWN_SCALARS].real = settings->momentum;
  call->scalars[OWN_SCALARS + 1].real = settings->dampening;
  return settings->momentum != 0 ? FIRST_MOMENT : 0;
}

static unsigned describe_adam(const etude_group_settings *settings, etude_call *call) {
  describe_descent(settings, call);
  call->scalars[OWN_SCALARS].real = settings->beta1;
  call->scalars[OWN_SCALARS + 1].real = settings->beta2;
  call->scalars[OWN_SCALARS + 2].real = settings->eps;
  return FIRST_MOMENT | SECOND_MOMENT | (settings->amsgrad ? THIRD_MOMENT : 0);
}

static unsigned describe_adamw(const etude_group_settings *settings, etude_call *call) {
  const unsigned moments = describe_adam(settings, call);
  decouple(call, settings->lr);
  return moments;
}

static unsigned describe_decoupled_sgdw(const etude_group_settings *settings, etude_call *call) {
  const unsigned moments = describe_sgd(settings, call);
  decouple(call, schedule_multiplier(settings));
  return moments;
}

static unsigned describe_decoupled_adamw(const etude_group_settings *settings, etude_call *call) {
  const unsigned moments = describe_adam(settings, call);
  decouple(call, schedule_multiplier(settings));
  return moments;
}

static unsigned describe_radam(const etude_group_settings *settings, etude_call *call) {
  const unsigned moments = describe_adam(settings, call);
  call->attributes.variant = 1;
  if (settings->decoupled_weight_decay) decouple(call, settings->lr);
  return moments;
}

static unsigned describe_rmsprop(const etude_group_settings *settings, etude_call *call) {
  describe_descent(settings, call);
  call->scalars[OWN_SCALARS].real = settings->alpha;
  call->scalars[OWN_SCALARS + 1].real = settings->momentum;
  call->scalars[OWN_SCALARS + 2].real = settings->eps;
  return FIRST_MOMENT | (settings->momentum != 0 ? SECOND_MOMENT : 0) |
         (settings->centered ? THIRD_MOMENT : 0);
}

#define ADAM_MOMENTS "exp_avg", "exp_avg_sq", "max_exp_avg_sq"

static const etude_update_rule rules[] = {
    {{.name = "SGD", .kernel = ETUDE_KERNEL_SGD}, {"momentum_buffer"}, describe_sgd},
    {{.name = "DecoupledSGDW", .kernel = ETUDE_KERNEL_SGD},
     {"momentum_buffer"},
     describe_decoupled_sgdw},
    {{.name = "Adam", .kernel = ETUDE_KERNEL_ADAM}, {ADAM_MOMENTS}, describe_adam},
    {{.name = "AdamW", .kernel = ETUDE_KERNEL_ADAM}, {ADAM_MOMENTS}, describe_adamw},
    {{.name = "DecoupledAdamW", .kernel = ETUDE_KERNEL_ADAM},
     {ADAM_MOMENTS},
     describe_decoupled_adamw},
    {{.name = "RAdam", .kernel = ETUDE_KERNEL_ADAM}, {ADAM_MOMENTS}, describe_radam},
    {{.name = "RMSprop", .kernel = ETUDE_KERNEL_RMSPROP},
     {"square_avg", "momentum_buffer", "grad_avg"},
     describe_rmsprop},
    {.op = {.name = "Optimizer"}},
};

const etude_update_rule *etude_find_update_rule(const char *name) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(rules); i++)
    if (strcmp(rules[i].op.name, name) == 0) return &rules[i];
  return NULL;
}
