/* Resizes 8-bit pixels: first along the rows and then down the columns. */
#ifndef ETUDE_IMAGES_RESAMPLE_H
#define ETUDE_IMAGES_RESAMPLE_H

#include "images/taps.h"

/** Takes each finished row while it is in cache. An implementation embeds it as its first member.
 */
typedef struct etude_row_sink {
  void (*take)(const struct etude_row_sink *sink, int y, const uint8_t *row);
} etude_row_sink;

/** `pixels` holds just the columns and the rows that the taps read. */
etude_status etude_resample(etude_scratch *scratch, const etude_pixels *pixels,
                            const etude_taps *across, const etude_taps *down,
                            const etude_row_sink *sink);

#endif
