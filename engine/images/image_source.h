/* A data set of images that go through a chain of steps. The field `input` is float32 [C, H, W],
 * channels last. The field `target` is a label or a mask, in int64, if there is either. */
#ifndef ETUDE_IMAGES_IMAGE_SOURCE_H
#define ETUDE_IMAGES_IMAGE_SOURCE_H

#include "data/source.h"
#include "images/chain.h"
#include "images/image_set.h"

typedef struct etude_image_sample {
  int64_t entry; /* of the set */
  int64_t label;
} etude_image_sample;

typedef struct etude_image_source_options {
  etude_image_set *set;
  const etude_image_sample *samples;
  int64_t sample_count; /* at least 1 */
  bool has_labels;
  const etude_image_step *steps;
  int step_count;     /* at most ETUDE_MAX_STEPS */
  size_t cache_bytes; /* for pictures as they are after the first steps that are cacheable */
} etude_image_source_options;

/** One transformed sample, in a scratch. */
typedef struct etude_image_result {
  etude_layout input_layout, mask_layout;
  float *input;
  int64_t *mask; /* NULL if there is none */
} etude_image_result;

/** Retains the set and copies the rest. The fields take their size from the first sample, and
 *  reading one of another size fails. The caller owns *out. */
etude_status etude_image_source_open(etude_error *error, const etude_image_source_options *options,
                                     etude_source **out);

/** Reads a sample of any size from a source that etude_image_source_open made. */
etude_status etude_image_source_get(const etude_source *source, int64_t sample,
                                    const etude_draws *draws, etude_scratch *scratch,
                                    etude_image_result *out);

/** Writes a picture out into its scratch. */
etude_status etude_image_result_of(etude_picture *picture, etude_image_result *out);

etude_draws etude_draws_in_epoch(const etude_epoch *epoch, int64_t sample);

#endif
