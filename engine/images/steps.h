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

/** {three means, three deviations}. It takes effect when the picture is written. */
extern const etude_step_kind etude_step_normalize;

/* In place, on rows without gaps. A factor of 1 changes nothing. */
void etude_adjust_brightness(const etude_pixels *image, float factor);
void etude_adjust_contrast(const etude_pixels *image, float factor);
void etude_adjust_saturation(const etude_pixels *image, float factor);

#endif
