/* Matmul and convolution. */
#ifndef ETUDE_CPU_PRODUCTS_H
#define ETUDE_CPU_PRODUCTS_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

etude_stage_planner ETUDE_ISA_NAME(plan_matmul);
etude_stage_planner ETUDE_ISA_NAME(plan_conv);
etude_stage_planner ETUDE_ISA_NAME(plan_conv_input_grad);
etude_stage_planner ETUDE_ISA_NAME(plan_conv_weight_grad);

#endif
