/* Stages that oneDNN computes. Each planner takes a float32 or bfloat16 task that has work to do,
 * and leaves the stage untouched if oneDNN is absent or has no fast kernel for it here. */
#ifndef ETUDE_CPU_ONEDNN_H
#define ETUDE_CPU_ONEDNN_H

#include "cpu/stage.h"

etude_stage_planner etude_onednn_plan_matmul;

/** For the convolution and both its gradients. */
etude_stage_planner etude_onednn_plan_conv;

#endif
