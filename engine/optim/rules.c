/* The built-in update rules. Their formulas are in kernels/catalog.h. */
#include "optim/optimizer.h"

#include <string.h>

static int describe_sgd(const etude_group_settings *settings, etude_call *call) {
  call->attributes.variant = settings->nesterov;
  call->scalars[0].real = settings->lr;
  call->scalars[1].real = settings->weight_decay;
  call->scalars[2].real = settings->momentum;
  call->scalars[3].real = settings->dampening;
  return settings->momentum != 0;
}

static int describe_adamw(const etude_group_settings *settings, etude_call *call) {
  call->scalars[0].real = settings->lr;
  call->scalars[1].real = 1 - settings->lr * settings->weight_decay;
  call->scalars[2].real = settings->beta1;
  call->scalars[3].real = settings->beta2;
  call->scalars[4].real = settings->eps;
  return 2;
}

static const etude_update_rule rules[] = {
    {{.name = "SGD", .kernel = ETUDE_KERNEL_SGD}, {"momentum_buffer"}, describe_sgd},
    {{.name = "AdamW", .kernel = ETUDE_KERNEL_ADAM}, {"exp_avg", "exp_avg_sq"}, describe_adamw},
};

const etude_update_rule *etude_find_update_rule(const char *name) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(rules); i++)
    if (strcmp(rules[i].op.name, name) == 0) return &rules[i];
  return NULL;
}
