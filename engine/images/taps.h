/* The weights that resize one axis. They are in the fixed point that Pillow uses, so that a
 * published model sees the very pixels that it was evaluated on. */
#ifndef ETUDE_IMAGES_TAPS_H
#define ETUDE_IMAGES_TAPS_H

#include "images/pixels.h"

enum { ETUDE_WEIGHT_BITS = 22 };

typedef enum etude_filter {
  ETUDE_FILTER_NEAREST,
  ETUDE_FILTER_BILINEAR,
  ETUDE_FILTER_BICUBIC
} etude_filter;

/** One new pixel is the weighted sum of `count` old ones in a row. */
typedef struct etude_tap {
  int first, count;
  const int32_t *weights;
} etude_tap;

typedef struct etude_taps {
  int count;
  etude_tap *items;
  int low, high; /* the old pixels that are read, without `high`; each `first` counts from `low` */
} etude_taps;

/** An axis of `old_size` becomes one of `new_size`, of which `count` from `first` on are wanted.
 *  When shrinking, the filter widens, which antialiases. */
etude_status etude_plan_taps(etude_scratch *scratch, etude_filter filter, int old_size,
                             int new_size, int first, int count, etude_taps *out);

/** The old pixel under the centre of each new one. */
etude_status etude_pick_nearest(etude_scratch *scratch, int old_size, int new_size,
                                etude_picks *out);

#endif
