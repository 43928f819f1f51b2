/* A chain of transforms, as a list of plain structs. To preprocess a file:
 *
 *   etude_load_image_file, etude_picture_of_encoded, etude_run_chain, etude_picture_write
 *
 * A new kind of step is one etude_step_kind, named in steps.h and listed in chain.c, and its
 * options in lua/etude/data/steps/. */
#ifndef ETUDE_IMAGES_CHAIN_H
#define ETUDE_IMAGES_CHAIN_H

#include "base/random.h"
#include "images/picture.h"

enum { ETUDE_MAX_PARAMETERS = 16, ETUDE_MAX_STEPS = 64 };

/** All that the random choices for a sample depend on. */
typedef struct etude_draws {
  uint64_t key;        /* another in each epoch */
  uint64_t steady_key; /* the same in each epoch */
  int64_t epoch;
  uint64_t used;
} etude_draws;

typedef struct etude_step_kind {
  const char *name;
  const char *parameters[ETUDE_MAX_PARAMETERS];
  bool is_cacheable; /* it changes the pixels alike in each epoch */
  etude_status (*apply)(etude_picture *picture, const double *parameters, etude_draws *draws);
} etude_step_kind;

/** The parameters are in the order of the kind's names, and must be in the ranges that it states.
 */
typedef struct etude_image_step {
  const etude_step_kind *kind;
  double parameters[ETUDE_MAX_PARAMETERS];
} etude_image_step;

/** NULL if there is none of that name. */
const etude_step_kind *etude_find_step_kind(const char *name);

/** Runs the steps from `first` up to `end`. Each draws from a key of its own. */
etude_status etude_run_chain(etude_picture *picture, const etude_image_step *steps, int first,
                             int end, const etude_draws *draws);

static inline uint64_t etude_draw_bits(etude_draws *draws) {
  return etude_hash(draws->key, draws->used++);
}

static inline double etude_draw_between(etude_draws *draws, double low, double high) {
  return low + (high - low) * etude_bits_to_uniform(etude_draw_bits(draws));
}

/** From 0 to count - 1. */
static inline int etude_draw_below(etude_draws *draws, int count) {
  return (int)etude_bits_below(etude_draw_bits(draws), (uint64_t)count);
}

#endif
