#include "cpu/vector/planners.h"

#include "cpu/indexing.h"

static etude_stage_planner *const planners[ETUDE_KERNEL_COUNT] = {
    [ETUDE_KERNEL_MAP] = ETUDE_ISA_NAME(plan_map),
    [ETUDE_KERNEL_REDUCE] = ETUDE_ISA_NAME(plan_reduce),
    [ETUDE_KERNEL_ARG_REDUCE] = ETUDE_ISA_NAME(plan_arg_reduce),
    [ETUDE_KERNEL_RANDOM] = ETUDE_ISA_NAME(plan_random),
    [ETUDE_KERNEL_DROPOUT] = ETUDE_ISA_NAME(plan_dropout),
    [ETUDE_KERNEL_GATHER] = etude_plan_gather,
    [ETUDE_KERNEL_SCATTER_ADD] = etude_plan_scatter_add,
    [ETUDE_KERNEL_ONE_HOT] = etude_plan_one_hot,
    [ETUDE_KERNEL_MATMUL] = ETUDE_ISA_NAME(plan_product),
    [ETUDE_KERNEL_CONV] = ETUDE_ISA_NAME(plan_product),
    [ETUDE_KERNEL_CONV_INPUT_GRAD] = ETUDE_ISA_NAME(plan_product),
    [ETUDE_KERNEL_CONV_WEIGHT_GRAD] = ETUDE_ISA_NAME(plan_product),
    [ETUDE_KERNEL_MAX_POOL] = ETUDE_ISA_NAME(plan_pooling),
    [ETUDE_KERNEL_MAX_POOL_GRAD] = ETUDE_ISA_NAME(plan_pooling),
    [ETUDE_KERNEL_AVG_POOL] = ETUDE_ISA_NAME(plan_pooling),
    [ETUDE_KERNEL_AVG_POOL_GRAD] = ETUDE_ISA_NAME(plan_pooling),
    [ETUDE_KERNEL_MOMENTS] = ETUDE_ISA_NAME(plan_channel_sums),
    [ETUDE_KERNEL_BATCH_NORM] = ETUDE_ISA_NAME(plan_batch_norm),
    [ETUDE_KERNEL_BATCH_NORM_SUMS] = ETUDE_ISA_NAME(plan_channel_sums),
    [ETUDE_KERNEL_BATCH_NORM_GRAD] = ETUDE_ISA_NAME(plan_batch_norm),
    [ETUDE_KERNEL_RUNNING_MOMENTS] = ETUDE_ISA_NAME(plan_running_moments),
    [ETUDE_KERNEL_ATTENTION] = ETUDE_ISA_NAME(plan_attention),
    [ETUDE_KERNEL_ATTENTION_GRAD] = ETUDE_ISA_NAME(plan_attention),
    [ETUDE_KERNEL_LAYER_NORM] = ETUDE_ISA_NAME(plan_layer_norm),
    [ETUDE_KERNEL_LAYER_NORM_GRAD] = ETUDE_ISA_NAME(plan_layer_norm),
    [ETUDE_KERNEL_GROUP_NORM] = ETUDE_ISA_NAME(plan_group_norm),
    [ETUDE_KERNEL_GROUP_NORM_GRAD] = ETUDE_ISA_NAME(plan_group_norm),
    [ETUDE_KERNEL_RESIZE] = ETUDE_ISA_NAME(plan_resize),
    [ETUDE_KERNEL_RESIZE_GRAD] = ETUDE_ISA_NAME(plan_resize),
    [ETUDE_KERNEL_SOFTMAX] = ETUDE_ISA_NAME(plan_softmax),
    [ETUDE_KERNEL_SOFTMAX_GRAD] = ETUDE_ISA_NAME(plan_softmax),
    [ETUDE_KERNEL_CROSS_ENTROPY] = ETUDE_ISA_NAME(plan_softmax),
    [ETUDE_KERNEL_CROSS_ENTROPY_GRAD] = ETUDE_ISA_NAME(plan_softmax),
    [ETUDE_KERNEL_CHECK_FINITE] = ETUDE_ISA_NAME(plan_check_finite),
    [ETUDE_KERNEL_SGD] = ETUDE_ISA_NAME(plan_optimizer),
    [ETUDE_KERNEL_ADAM] = ETUDE_ISA_NAME(plan_optimizer),
    [ETUDE_KERNEL_RMSPROP] = ETUDE_ISA_NAME(plan_optimizer),
};

static bool may_update_in_place(etude_kernel kernel) {
  return kernel == ETUDE_KERNEL_MAP || kernel == ETUDE_KERNEL_RUNNING_MOMENTS ||
         planners[kernel] == ETUDE_ISA_NAME(plan_optimizer);
}

etude_status ETUDE_ISA_NAME(plan)(etude_cpu *cpu, etude_stage *stage) {
  const etude_kernel kernel = stage->task->kernel;
  if (!planners[kernel]) return ETUDE_OK;
  ETUDE_TRY(planners[kernel](cpu, stage));
  if (stage->run || stage->stream || may_update_in_place(kernel)) return ETUDE_OK;
  return ETUDE_ISA_NAME(plan_widened)(cpu, stage, planners[kernel]);
}
