/* Which kernel does a matmul or convolution. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/products.h"
#include "cpu/vector/products/sizes.h"

/** The reference takes float64, and tasks without any multiplication. */
static bool suits_vectors(const etude_task *task) {
  return task->out[0].layout.dtype == ETUDE_FLOAT32 && etude_numel(&task->in[0].layout) > 0 &&
         etude_numel(&task->in[1].layout) > 0;
}

etude_status ETUDE_ISA_NAME(plan_matmul)(etude_cpu *cpu, etude_stage *stage) {
  return suits_vectors(stage->task) ? ETUDE_ISA_NAME(plan_tiled_matmul)(cpu, stage) : ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_conv)(etude_cpu *cpu, etude_stage *stage) {
  return suits_vectors(stage->task) ? ETUDE_ISA_NAME(plan_direct_conv)(cpu, stage) : ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_conv_input_grad)(etude_cpu *cpu, etude_stage *stage) {
  return ETUDE_ISA_NAME(plan_conv)(cpu, stage);
}

etude_status ETUDE_ISA_NAME(plan_conv_weight_grad)(etude_cpu *cpu, etude_stage *stage) {
  if (!suits_vectors(stage->task)) return ETUDE_OK;
  return ETUDE_ISA_NAME(plan_direct_weight_grad)(cpu, stage);
}
