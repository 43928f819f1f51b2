/* The products between small planes. They are so short that setting up a general loop, or copying
 * their operands, would take a good part of their time. Channels come in sixteens. */
#ifndef ETUDE_CPU_WINOGRAD_PLANES_H
#define ETUDE_CPU_WINOGRAD_PLANES_H

#include "cpu/vector/products/winograd/transforms.h"

typedef struct plane_operands {
  winograd_planes source, target, weights;
  int64_t patches;
} plane_operands;

/** target = source * weights, whose planes are [inputs][outputs]. It takes whole tiles of patches.
 */
void ETUDE_ISA_NAME(weigh_planes)(const winograd_shape *shape, const plane_operands *planes);

/** weights += the transposed target * source. Each sum takes the patches strictly in order. */
void ETUDE_ISA_NAME(correlate_planes)(const winograd_shape *shape, const plane_operands *planes);

#endif
