/* The planner of each kernel that has a vector form. */
#ifndef ETUDE_CPU_PLANNERS_H
#define ETUDE_CPU_PLANNERS_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

/** Passes a stage to its kernel's planner. */
etude_stage_planner ETUDE_ISA_NAME(plan);

etude_stage_planner ETUDE_ISA_NAME(plan_map);
etude_stage_planner ETUDE_ISA_NAME(plan_reduce);
etude_stage_planner ETUDE_ISA_NAME(plan_arg_reduce);
etude_stage_planner ETUDE_ISA_NAME(plan_random);
etude_stage_planner ETUDE_ISA_NAME(plan_dropout);
etude_stage_planner ETUDE_ISA_NAME(plan_pooling);
etude_stage_planner ETUDE_ISA_NAME(plan_channel_sums);
etude_stage_planner ETUDE_ISA_NAME(plan_batch_norm);
etude_stage_planner ETUDE_ISA_NAME(plan_running_moments);
etude_stage_planner ETUDE_ISA_NAME(plan_softmax);
etude_stage_planner ETUDE_ISA_NAME(plan_check_finite);
etude_stage_planner ETUDE_ISA_NAME(plan_optimizer);

#endif
