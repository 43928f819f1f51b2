/* Winograd's F(4x4, 3x3), after Lavin and Gray (2016).
 *
 * The target is cut into patches of 4 by 4 pixels, each of which reads 6 by 6 of the source. In the
 * transformed domain a patch needs 36 products over the channels, where the direct way needs 144.
 * Transformed values lie in 36 planes, so each plane is a plain matmul. */
#ifndef ETUDE_CPU_WINOGRAD_TRANSFORMS_H
#define ETUDE_CPU_WINOGRAD_TRANSFORMS_H

#include "cpu/vector/products/multiply.h"

enum { PATCH_SIDE = 4, SOURCE_SIDE = 6, PLANES = SOURCE_SIDE * SOURCE_SIDE };

typedef struct winograd_axis {
  int64_t source, target, padding, patches;
} winograd_axis;

/** The input's gradient is a convolution too, whose source is dy and whose taps are flipped. */
typedef struct winograd_shape {
  bool flipped;
  int64_t batch;
  int64_t inputs, outputs; /* channels of the source and the target, in whole vectors */
  winograd_axis height, width;
} winograd_shape;

winograd_shape ETUDE_ISA_NAME(winograd_shape_of)(const etude_task *task);

static inline int64_t patches_an_image(const winograd_shape *shape) {
  return shape->height.patches * shape->width.patches;
}

/** Planes that lie `stride` floats apart. Each has a row of channels for each patch. */
typedef struct winograd_planes {
  float *first;
  int64_t stride;
} winograd_planes;

/** An odd number of cache lines, so that the planes do not crowd one set of the cache. */
static inline int64_t plane_stride(int64_t rows, int64_t channels) {
  return (int64_t)((float_bytes(rows * channels) | ETUDE_CACHE_LINE) / sizeof(float));
}

/** The floats of `zeros` below, which stand for rows outside an image. */
static inline int64_t zero_floats(const winograd_shape *shape) {
  return SOURCE_SIDE * etude_greatest(shape->inputs, shape->outputs);
}

/* Patches are counted through all the images, and the first of the range has row 0 of a plane. */

void ETUDE_ISA_NAME(transform_source)(const winograd_shape *shape, winograd_planes to,
                                      const float *images, index_range patches, const float *zeros);

/** `bias` may be NULL. */
void ETUDE_ISA_NAME(restore_target)(const winograd_shape *shape, float *images,
                                    winograd_planes from, index_range patches, const float *bias);

/** The transpose of that. */
void ETUDE_ISA_NAME(transform_gradient)(const winograd_shape *shape, winograd_planes to,
                                        const float *images, index_range patches,
                                        const float *zeros);

/* A plane of weights has a row of x's channels for each filter, that is, each channel of y. */

void ETUDE_ISA_NAME(transform_weights)(const winograd_shape *shape, winograd_planes to,
                                       const float *weights, index_range filters);

/** The transpose of that, which gives the weights' gradient. */
void ETUDE_ISA_NAME(restore_weights)(const winograd_shape *shape, float *weights,
                                     winograd_planes from, index_range filters);

#endif
