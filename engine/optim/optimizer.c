#include "optim/optimizer.h"

#include "distributed/collectives.h"
#include "distributed/shards.h"
#include "ops/rules.h"

static const etude_op check_op = {
    .name = "the optimizer step",
    .kernel = ETUDE_KERNEL_CHECK_FINITE,
    .can_fault = true,
};

etude_status etude_optimizer_open(etude_context *ctx, const etude_update_rule *rule, size_t groups,
                                  etude_optimizer **out) {
  const size_t bytes = sizeof(etude_optimizer) + groups * sizeof(etude_group_settings);
  etude_optimizer *optimizer = etude_allocate(&ctx->allocator, 1, bytes);
  if (!optimizer) return etude_out_of_memory(ctx, "an optimizer");
  optimizer->rule = rule;
  optimizer->group_count = groups;
  *out = optimizer;
  return ETUDE_OK;
}

/* A finalizer may close an optimizer, so the moment must not matter to the planner. */
static void drop_parameters(etude_context *ctx, etude_optimizer *optimizer) {
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    etude_parameter *parameter = &optimizer->parameters.items[i];
    etude_tensor_release_collected(ctx, parameter->tensor);
    etude_tensor_release_collected(ctx, parameter->steps);
    for (int moment = 0; moment < ETUDE_MAX_MOMENTS; moment++)
      etude_tensor_release_collected(ctx, parameter->moments[moment]);
  }
  etude_free(&ctx->allocator, optimizer->parameters.items);
}

void etude_optimizer_close(etude_context *ctx, etude_optimizer *optimizer) {
  if (!optimizer) return;
  drop_parameters(ctx, optimizer);
  etude_free(&ctx->allocator, optimizer);
}

/* Looks at `hint` first: binding again seldom changes the order. */
static etude_parameter take_parameter(etude_optimizer *optimizer, etude_tensor *tensor,
                                      size_t hint) {
  const size_t count = optimizer->parameters.count;
  for (size_t i = 0; i < count; i++) {
    etude_parameter *old = &optimizer->parameters.items[(hint + i) % count];
    if (old->tensor != tensor) continue;
    const etude_parameter taken = *old;
    *old = (etude_parameter){0};
    return taken;
  }
  return (etude_parameter){.tensor = etude_tensor_retain(tensor)};
}

etude_status etude_optimizer_bind(etude_context *ctx, etude_optimizer *optimizer,
                                  const etude_named_parameter *parameters, size_t count) {
  for (const etude_named_parameter *given = parameters; given < parameters + count; given++) {
    const etude_tensor *tensor = given->tensor;
    if (tensor->origin || !etude_is_dense(&tensor->layout))
      return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                        "%s: the parameter %s must be a leaf without gaps; make it with "
                        ":detach():clone():requires_grad()",
                        optimizer->rule->op.name, given->name);
  }
  etude_parameter *bound = etude_allocate(&ctx->allocator, count, sizeof *bound);
  if (!bound) return etude_out_of_memory(ctx, "an optimizer");

  for (size_t i = 0; i < count; i++) {
    bound[i] = take_parameter(optimizer, parameters[i].tensor, i);
    bound[i].group = parameters[i].group;
    bound[i].is_only_checked = parameters[i].is_only_checked;
    bound[i].label = etude_label_of(ctx, parameters[i].name);
  }
  drop_parameters(ctx, optimizer);
  optimizer->parameters.items = bound;
  optimizer->parameters.count = optimizer->parameters.capacity = count;
  return ETUDE_OK;
}

void etude_optimizer_zero_grad(etude_context *ctx, etude_optimizer *optimizer) {
  for (size_t i = 0; i < optimizer->parameters.count; i++)
    etude_tensor_store(ctx, &optimizer->parameters.items[i].tensor->grad, NULL);
}

static bool is_due(const etude_parameter *parameter) {
  return parameter->tensor->grad && parameter->tensor->requires_grad;
}

/* Zeros at first. Later it follows its parameter into another order or type. */
static etude_tensor *state_in(etude_context *ctx, etude_tensor **slot, etude_layout layout) {
  if (*slot && !(*slot)->storage->lost) return etude_rearrange(ctx, *slot, layout);
  etude_tensor *zeros = etude_full(ctx, layout, etude_integer(ctx, 0));
  if (!etude_failed(ctx)) etude_tensor_store(ctx, slot, zeros);
  return zeros;
}

/* Each rank updates its own part, and whole weights are put together again afterwards. */
static void update_parts(etude_context *ctx, const etude_call *call) {
  const etude_frame frame = etude_frame_open(ctx);
  const bool was_sharded = etude_is_sharded(call->out[0]);
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++)
    if (call->out[i]) etude_shard(ctx, call->out[i]);
  etude_record_in_place(ctx, call);
  if (!was_sharded) etude_unshard(ctx, call->out[0]);
  etude_frame_close(ctx, frame);
}

static void update(etude_context *ctx, const etude_optimizer *optimizer,
                   etude_parameter *parameter) {
  if (!optimizer->rule->describe || parameter->is_only_checked) return;
  etude_tensor *tensor = parameter->tensor;
  etude_call call = {.op = &optimizer->rule->op, .in = {tensor->grad}, .out = {tensor}};
  const unsigned moments = optimizer->rule->describe(&optimizer->groups[parameter->group], &call);

  etude_layout layout = tensor->layout;
  layout.dtype = etude_statistic_type(layout.dtype);
  call.out[1] = state_in(ctx, &parameter->steps, etude_row_major(ETUDE_INT64, 0, NULL));
  for (int i = 0; i < ETUDE_MAX_MOMENTS; i++)
    if (moments & (1U << i)) call.out[2 + i] = state_in(ctx, &parameter->moments[i], layout);
  if (etude_is_sharded(tensor->grad))
    update_parts(ctx, &call);
  else
    etude_record_in_place(ctx, &call);
}

/* All ranks must skip a step alike. The sum of a sharded gradient is finite only if all of it is,
 * and one collective gives those of all an optimizer's. NULL if there are none. */
static etude_tensor *sum_sharded_gradients(etude_context *ctx, const etude_optimizer *optimizer) {
  const int64_t count = (int64_t)optimizer->parameters.count;
  etude_tensor *sums = NULL;
  for (int64_t i = 0; i < count; i++) {
    const etude_parameter *parameter = &optimizer->parameters.items[i];
    if (!is_due(parameter) || !etude_is_sharded(parameter->tensor->grad)) continue;
    if (!sums)
      sums = etude_full(ctx, etude_row_major(ETUDE_FLOAT64, 1, &count), etude_integer(ctx, 0));
    etude_tensor *part = parameter->tensor->grad->storage->part;
    etude_assign(ctx, etude_flat_view(ctx, sums, i, 1),
                 etude_reduce(ctx, ETUDE_REDUCE_SUM, part, ETUDE_ALL_AXES, false));
  }
  return sums ? etude_all_reduce(ctx, sums, ETUDE_REDUCE_SUM) : NULL;
}

static void check(etude_context *ctx, const etude_optimizer *optimizer, int32_t site) {
  const etude_tensor *sums = sum_sharded_gradients(ctx, optimizer);
  for (size_t i = 0; i < optimizer->parameters.count; i++) {
    const etude_parameter *parameter = &optimizer->parameters.items[i];
    if (!is_due(parameter)) continue;
    etude_tensor *gradient = parameter->tensor->grad;
    if (etude_is_sharded(gradient)) gradient = etude_flat_view(ctx, sums, (int64_t)i, 1);
    etude_record_in_place(ctx, &(etude_call){
                                   .op = &check_op,
                                   .in = {gradient},
                                   .scalars = {{.integer = parameter->label}},
                                   .site = site,
                               });
  }
}

etude_status etude_optimizers_step(etude_context *ctx, etude_optimizer *const *optimizers,
                                   size_t count) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  const int32_t site = etude_label_here(ctx, check_op.name);
  for (size_t o = 0; o < count; o++) check(ctx, optimizers[o], site);

  for (size_t o = 0; o < count; o++)
    for (size_t i = 0; i < optimizers[o]->parameters.count; i++)
      if (is_due(&optimizers[o]->parameters.items[i]))
        update(ctx, optimizers[o], &optimizers[o]->parameters.items[i]);

  /* Half an update must never run. */
  const etude_status status = etude_frame_close(ctx, frame);
  if (!status) return etude_flush(ctx);
  etude_tape_reset(ctx, false);
  return status;
}
