#include "reference/reference.h"

#include "reference/kernel.h"

static reference_kernel *const kernels[ETUDE_KERNEL_COUNT] = {
    [ETUDE_KERNEL_MAP] = etude_reference_map,
    [ETUDE_KERNEL_REDUCE] = etude_reference_reduce,
    [ETUDE_KERNEL_ARG_REDUCE] = etude_reference_arg_reduce,
    [ETUDE_KERNEL_ARANGE] = etude_reference_arange,
    [ETUDE_KERNEL_RANDOM] = etude_reference_random,
    [ETUDE_KERNEL_DROPOUT] = etude_reference_dropout,
    [ETUDE_KERNEL_GATHER] = etude_reference_gather,
    [ETUDE_KERNEL_SCATTER_ADD] = etude_reference_scatter_add,
    [ETUDE_KERNEL_ONE_HOT] = etude_reference_one_hot,
    [ETUDE_KERNEL_COUNT_LABELS] = etude_reference_count_labels,
    [ETUDE_KERNEL_MATMUL] = etude_reference_matmul,
    [ETUDE_KERNEL_CONV] = etude_reference_conv,
    [ETUDE_KERNEL_CONV_INPUT_GRAD] = etude_reference_conv_input_grad,
    [ETUDE_KERNEL_CONV_WEIGHT_GRAD] = etude_reference_conv_weight_grad,
    [ETUDE_KERNEL_MAX_POOL] = etude_reference_max_pool,
    [ETUDE_KERNEL_MAX_POOL_GRAD] = etude_reference_max_pool_grad,
    [ETUDE_KERNEL_AVG_POOL] = etude_reference_avg_pool,
    [ETUDE_KERNEL_AVG_POOL_GRAD] = etude_reference_avg_pool_grad,
    [ETUDE_KERNEL_MOMENTS] = etude_reference_moments,
    [ETUDE_KERNEL_BATCH_NORM] = etude_reference_batch_norm,
    [ETUDE_KERNEL_BATCH_NORM_SUMS] = etude_reference_batch_norm_sums,
    [ETUDE_KERNEL_BATCH_NORM_GRAD] = etude_reference_batch_norm_grad,
    [ETUDE_KERNEL_RUNNING_MOMENTS] = etude_reference_running_moments,
    [ETUDE_KERNEL_ATTENTION] = etude_reference_attention,
    [ETUDE_KERNEL_ATTENTION_GRAD] = etude_reference_attention_grad,
    [ETUDE_KERNEL_LAYER_NORM] = etude_reference_layer_norm,
    [ETUDE_KERNEL_LAYER_NORM_GRAD] = etude_reference_layer_norm_grad,
    [ETUDE_KERNEL_GROUP_NORM] = etude_reference_group_norm,
    [ETUDE_KERNEL_GROUP_NORM_GRAD] = etude_reference_group_norm_grad,
    [ETUDE_KERNEL_RESIZE] = etude_reference_resize,
    [ETUDE_KERNEL_RESIZE_GRAD] = etude_reference_resize_grad,
    [ETUDE_KERNEL_ARGSORT] = etude_reference_argsort,
    [ETUDE_KERNEL_SCAN] = etude_reference_scan,
    [ETUDE_KERNEL_SOFTMAX] = etude_reference_softmax,
    [ETUDE_KERNEL_SOFTMAX_GRAD] = etude_reference_softmax_grad,
    [ETUDE_KERNEL_CROSS_ENTROPY] = etude_reference_cross_entropy,
    [ETUDE_KERNEL_CROSS_ENTROPY_GRAD] = etude_reference_cross_entropy_grad,
    [ETUDE_KERNEL_CHECK_FINITE] = etude_reference_check_finite,
    [ETUDE_KERNEL_SGD] = etude_reference_sgd,
    [ETUDE_KERNEL_ADAM] = etude_reference_adam,
    [ETUDE_KERNEL_RMSPROP] = etude_reference_rmsprop,
};

static tensor stored(const etude_operand *operand, const void *elements) {
  if (operand->buffer == ETUDE_ABSENT) return (tensor){.present = false};
  return (tensor){.layout = operand->layout, .elements = (void *)elements, .present = true};
}

static tensor immediate(const etude_operand *operand, etude_scalar *value) {
  return (tensor){.layout = {.dtype = operand->layout.dtype},
                  .elements = value,
                  .present = true,
                  .immediate = true};
}

void etude_reference_run(const etude_task *task, const etude_arguments *arguments,
                         etude_fault *fault) {
  kernel_call call = {.attributes = task->attributes, .fault = fault, .site = arguments->site};
  memcpy(call.scalars, arguments->scalars, sizeof call.scalars);
  for (int i = 0; i < task->inputs; i++)
    call.in[i] = task->in[i].buffer == ETUDE_IMMEDIATE ? immediate(&task->in[i], &call.scalars[i])
                                                       : stored(&task->in[i], arguments->in[i]);
  for (int i = 0; i < task->outputs; i++) call.out[i] = stored(&task->out[i], arguments->out[i]);
  kernels[task->kernel](&call);
}
