/* Our own product kernels, among which choose.c picks. */
#ifndef ETUDE_CPU_PRODUCTS_KERNELS_H
#define ETUDE_CPU_PRODUCTS_KERNELS_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

/* Each of these takes any float32 task of its kind that has work to do. */
etude_stage_planner ETUDE_ISA_NAME(plan_tiled_matmul);
etude_stage_planner ETUDE_ISA_NAME(plan_blocked_matmul);
etude_stage_planner ETUDE_ISA_NAME(plan_direct_conv); /* and its input gradient */
etude_stage_planner ETUDE_ISA_NAME(plan_direct_weight_grad);

/** One matmul whose operands both lie along the depth. */
etude_stage_planner ETUDE_ISA_NAME(plan_dot_products);

/** All three kernels of a convolution without groups. */
etude_stage_planner ETUDE_ISA_NAME(plan_blocked_conv);

/** All three kernels of a convolution whose groups have one input and one output channel. */
etude_stage_planner ETUDE_ISA_NAME(plan_depthwise);

/** All three kernels of a 3x3 convolution without stride, dilation or groups, whose channels are
 *  multiples of 16. */
etude_stage_planner ETUDE_ISA_NAME(plan_streamed_winograd);
etude_stage_planner ETUDE_ISA_NAME(plan_phased_winograd);

#endif
