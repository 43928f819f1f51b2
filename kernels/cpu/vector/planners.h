/* The planner of each kernel that has a vector form. */
#ifndef ETUDE_CPU_PLANNERS_H
#define ETUDE_CPU_PLANNERS_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

/** Passes a stage to its kernel's planner. */
etude_stage_planner ETUDE_ISA_NAME(plan);

/** Does a task with 16-bit operands by the float32 stage that `plan_inner` makes of it. Declines if
 *  there are none, or if that does. Not for a task that updates memory in place. */
etude_status ETUDE_ISA_NAME(plan_widened)(etude_cpu *cpu, etude_stage *stage,
                                          etude_stage_planner *plan_inner);

etude_stage_planner ETUDE_ISA_NAME(plan_map);
etude_stage_planner ETUDE_ISA_NAME(plan_reduce);
etude_stage_planner ETUDE_ISA_NAME(plan_integer_sum);
etude_stage_planner ETUDE_ISA_NAME(plan_arg_reduce);
etude_stage_planner ETUDE_ISA_NAME(plan_random);
etude_stage_planner ETUDE_ISA_NAME(plan_dropout);
etude_stage_planner ETUDE_ISA_NAME(plan_product); /* matmul, and the three of a convolution */
etude_stage_planner ETUDE_ISA_NAME(plan_pooling);
etude_stage_planner ETUDE_ISA_NAME(plan_channel_sums);
etude_stage_planner ETUDE_ISA_NAME(plan_batch_norm);
etude_stage_planner ETUDE_ISA_NAME(plan_running_moments);
etude_stage_planner ETUDE_ISA_NAME(plan_attention);
etude_stage_planner ETUDE_ISA_NAME(plan_layer_norm);
etude_stage_planner ETUDE_ISA_NAME(plan_group_norm);
etude_stage_planner ETUDE_ISA_NAME(plan_resize);
etude_stage_planner ETUDE_ISA_NAME(plan_softmax);
etude_stage_planner ETUDE_ISA_NAME(plan_check_finite);
etude_stage_planner ETUDE_ISA_NAME(plan_optimizer);

#endif
