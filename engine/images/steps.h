/* The kinds of step. Where torchvision has one of the same name, they do what it does to a Pillow
 * image. Sizes are whole numbers up to ETUDE_MAX_SIDE, and a `filter` is an etude_filter. */
#ifndef ETUDE_IMAGES_STEPS_H
#define ETUDE_IMAGES_STEPS_H

#include "images/chain.h"

/** To {height, width, filter}, or with {0, 0, filter, short_side, max_size or 0} to that side. */
extern const etude_step_kind etude_step_resize;
extern const etude_step_kind etude_step_random_resized_crop;
extern const etude_step_kind etude_step_random_scale;
extern const etude_step_kind etude_step_flip;

/** {height, width} */
extern const etude_step_kind etude_step_center_crop;
extern const etude_step_kind etude_step_random_crop;
extern const etude_step_kind etude_step_pad;
extern const etude_step_kind etude_step_pad_to_size;

/** {the share of the rows to drop, that of the columns} */
extern const etude_step_kind etude_step_col_out;

extern const etude_step_kind etude_step_color_jitter;

/** {an etude_operation, its amount} */
extern const etude_step_kind etude_step_operation;

/** {severity from 0 to 10, depth, a set of operations that is not empty}, and for AugMix
 *  {width from 1, alpha above 0}. Both are Composer's, not torchvision's. */
extern const etude_step_kind etude_step_rand_augment;
extern const etude_step_kind etude_step_aug_mix;

/** {three means, three deviations}. It takes effect when the picture is written. */
extern const etude_step_kind etude_step_normalize;

/** Moves a level away from `plain` by the factor, and rounds down as Pillow does. */
static inline uint8_t etude_blend_level(int plain, int level, float factor) {
  const int blended = (int)((float)plain + factor * (float)(level - plain));
  return (uint8_t)(blended < 0 ? 0 : (blended > 255 ? 255 : blended));
}

/* In place, on rows without gaps. A factor of 1 changes nothing. */
void etude_adjust_brightness(const etude_pixels *image, float factor);
void etude_adjust_contrast(const etude_pixels *image, float factor);
void etude_adjust_saturation(const etude_pixels *image, float factor);

#endif
