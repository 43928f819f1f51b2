/* Winograd's F(2x2, 3x3), as given by Lavin and Gray (2016).
 *
 * The target is cut into patches of 2 by 2 pixels, each of which reads 4 by 4 of the source. In the
 * transformed domain a patch needs 16 products over the channels, where the direct way needs 36.
 * Transformed values lie in 16 planes of [patches][channels], so each plane is a plain matmul. */
#ifndef ETUDE_CPU_PRODUCTS_WINOGRAD_H
#define ETUDE_CPU_PRODUCTS_WINOGRAD_H

#include "cpu/vector/products/multiply.h"

enum { PLANES = 16 };

typedef struct winograd_axis {
  int64_t source, target, padding;
} winograd_axis;

typedef struct winograd_plan {
  bool flipped;            /* an input gradient */
  int64_t inputs, outputs; /* channels of the source and the target, in whole vectors */
  winograd_axis height, width;
  int64_t patches_across, patches;
  int64_t block_patches;              /* transformed at a time: a multiple of TILE_ROWS */
  int64_t source_plane, target_plane; /* floats from one plane to the next */
} winograd_plan;

/** A worker's scratch. */
typedef struct winograd_planes {
  float *source, *target;
  float *padded; /* a patch's source, where it reaches past the image */
} winograd_planes;

/** Gives the stage its plan and its scratch, and makes it stream by images. */
etude_status ETUDE_ISA_NAME(plan_winograd_patches)(etude_cpu *cpu, etude_stage *stage);

static inline winograd_planes planes_of(const etude_stage_call *call) {
  const winograd_plan *plan = call->stage->state;
  float *source = (float *)call->scratch;
  float *target = source + PLANES * plan->source_plane;
  return (winograd_planes){source, target, target + PLANES * plan->target_plane};
}

static inline int64_t source_floats(const winograd_plan *plan) {
  return plan->height.source * plan->width.source * plan->inputs;
}

static inline int64_t target_floats(const winograd_plan *plan) {
  return plan->height.target * plan->width.target * plan->outputs;
}

/** Fills the source planes from one image. */
void ETUDE_ISA_NAME(transform_source)(const winograd_plan *plan, winograd_planes planes,
                                      const float *image, index_range patches);

/** Writes one image's patches from the target planes. `bias` may be NULL. */
void ETUDE_ISA_NAME(restore_target)(const winograd_plan *plan, winograd_planes planes, float *image,
                                    const float *bias, index_range patches);

/** The transpose of that: fills the target planes from one image's gradient. */
void ETUDE_ISA_NAME(transform_gradient)(const winograd_plan *plan, winograd_planes planes,
                                        const float *image, index_range patches);

/** target = source * weights, in each plane. */
void ETUDE_ISA_NAME(weigh_planes)(const winograd_plan *plan, winograd_planes planes,
                                  const float *weights, int64_t patches);

/** sums += the source transposed * target, in each plane. */
void ETUDE_ISA_NAME(correlate_planes)(const winograd_plan *plan, winograd_planes planes,
                                      float *sums, int64_t patches);

#endif
