#include "images/chain.h"

#include "images/steps.h"

#include <string.h>

static const etude_step_kind *const kinds[] = {
    &etude_step_aug_mix,      &etude_step_center_crop, &etude_step_col_out,
    &etude_step_color_jitter, &etude_step_flip,        &etude_step_normalize,
    &etude_step_operation,    &etude_step_pad,         &etude_step_pad_to_size,
    &etude_step_rand_augment, &etude_step_random_crop, &etude_step_random_resized_crop,
    &etude_step_random_scale, &etude_step_resize,
};

const etude_step_kind *etude_find_step_kind(const char *name) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(kinds); i++)
    if (strcmp(kinds[i]->name, name) == 0) return kinds[i];
  return NULL;
}

etude_status etude_run_chain(etude_picture *picture, const etude_image_step *steps, int first,
                             int end, const etude_draws *draws) {
  for (int i = first; i < end; i++) {
    etude_draws own = *draws;
    own.key = etude_hash(draws->key, (uint64_t)i);
    ETUDE_TRY(steps[i].kind->apply(picture, steps[i].parameters, &own));
  }
  return ETUDE_OK;
}
