/* How the batch-norm kernels see channels-last features: as lines of a few whole pixels, so that
 * any number of channels fills the vectors. A statistic is repeated to the width of a line. */
#ifndef ETUDE_CPU_FEATURES_H
#define ETUDE_CPU_FEATURES_H

#include "cpu/planning.h"
#include "cpu/vector/simd.h"

typedef struct feature_lines {
  int64_t channels, row_count;
  int64_t width;  /* a multiple of the channels */
  int64_t padded; /* the width, in whole cache lines of floats */
} feature_lines;

static inline feature_lines lines_of(const etude_layout *x, int64_t most_pixels) {
  enum { NARROWEST = 64, WIDEST_TO_FILL = 512 };
  const int64_t channels = x->shape[1];
  int64_t width = channels;
  while (width < NARROWEST || (width % LANES != 0 && width <= WIDEST_TO_FILL)) width *= 2;
  width = etude_least(width, most_pixels * channels);
  return (feature_lines){channels, etude_numel(x) / x->shape[0], width, etude_padded_floats(width)};
}

/** Copies the first pixel of a line to the others. */
static inline void repeat_channels(float *line, const feature_lines *lines) {
  for (int64_t i = lines->channels; i < lines->width; i++) line[i] = line[i - lines->channels];
}

#endif
