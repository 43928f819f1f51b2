#include "cpu/vector/planners.h"

#include "cpu/vector/products/products.h"

static etude_stage_planner *const planners[ETUDE_KERNEL_COUNT] = {
    [ETUDE_KERNEL_MATMUL] = ETUDE_ISA_NAME(plan_matmul),
    [ETUDE_KERNEL_CONV] = ETUDE_ISA_NAME(plan_conv),
    [ETUDE_KERNEL_CONV_INPUT_GRAD] = ETUDE_ISA_NAME(plan_conv_input_grad),
    [ETUDE_KERNEL_CONV_WEIGHT_GRAD] = ETUDE_ISA_NAME(plan_conv_weight_grad),
};

etude_status ETUDE_ISA_NAME(plan)(etude_cpu *cpu, etude_stage *stage) {
  etude_stage_planner *const planner = planners[stage->task->kernel];
  return planner ? planner(cpu, stage) : ETUDE_OK;
}
