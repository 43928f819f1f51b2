/* An optimizer: an update rule, groups of settings, and the state of each parameter. */
#ifndef ETUDE_OPTIM_OPTIMIZER_H
#define ETUDE_OPTIM_OPTIMIZER_H

#include "tensor/op.h"

typedef struct etude_group_settings {
  double lr, initial_lr, weight_decay;
  double momentum, dampening;
  double beta1, beta2, alpha, eps;
  bool nesterov, amsgrad, centered, decoupled_weight_decay;
} etude_group_settings;

enum { ETUDE_MAX_MOMENTS = ETUDE_MAX_OUTPUTS - 2 };

/** One fused kernel reads the gradient and updates the parameter, its steps and its moments. */
typedef struct etude_update_rule {
  etude_op op;
  const char *moment_names[ETUDE_MAX_MOMENTS];
  /** Sets the call's scalars and attributes, and returns a bit for each moment that it needs. A
   *  rule without this has no kernel: a step only checks its gradients, and the caller updates. */
  unsigned (*describe)(const etude_group_settings *settings, etude_call *call);
} etude_update_rule;

/** By the name of its op, such as "SGD", or "Optimizer" for the one with no kernel; NULL if there
 * is none. */
const etude_update_rule *etude_find_update_rule(const char *name);

typedef struct etude_parameter {
  etude_tensor *tensor;
  size_t group;
  bool is_only_checked;
  int32_t label;
  /* Made at first use. The steps are on the device, so that a faulty step does not count. */
  etude_tensor *steps;
  etude_tensor *moments[ETUDE_MAX_MOMENTS];
} etude_parameter;

struct etude_optimizer {
  const etude_update_rule *rule;
  ETUDE_LIST(etude_parameter) parameters;
  size_t group_count;
  etude_group_settings groups[];
};

/** The groups start as all zero. The caller owns *out. */
etude_status etude_optimizer_open(etude_context *ctx, const etude_update_rule *rule, size_t groups,
                                  etude_optimizer **out);

/** Accepts NULL. */
void etude_optimizer_close(etude_context *ctx, etude_optimizer *optimizer);

typedef struct etude_named_parameter {
  const char *name;
  etude_tensor *tensor;
  size_t group;
  bool is_only_checked; /* its gradient gates the step, but the caller updates it */
} etude_named_parameter;

/** Replaces the parameters, which are distinct leaves. Those that stay keep their state. */
etude_status etude_optimizer_bind(etude_context *ctx, etude_optimizer *optimizer,
                                  const etude_named_parameter *parameters, size_t count);

void etude_optimizer_zero_grad(etude_context *ctx, etude_optimizer *optimizer);

/** Updates each parameter that has a gradient, and flushes the tape. If any gradient of any of the
 *  optimizers is not finite, nothing changes, and the next read or wait reports it. */
etude_status etude_optimizers_step(etude_context *ctx, etude_optimizer *const *optimizers,
                                   size_t count);

#endif
