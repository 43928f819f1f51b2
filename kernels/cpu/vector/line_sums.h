/* Sums over the lines of one row of features, for batch and group norm. Short stretches are summed
 * in float32, and join the totals in float64. No stretch crosses a row, so tiles change no bit. */
#ifndef ETUDE_CPU_LINE_SUMS_H
#define ETUDE_CPU_LINE_SUMS_H

#include "cpu/vector/features.h"
#include "cpu/vector/lanes.h"

enum { STRETCH_LINES = 64, LINES_AT_ONCE = 4 };

/* Consecutive lines of a row. Moments sum d and d * d, where d = x - centre; the gradient sums dy
 * and dy * d. The sums have a padded line each. */
typedef struct stretch {
  const float *x, *dy, *centre;
  float *plain, *products;
  int64_t lines, width;
} stretch;

/* A padded line for each. Moments are taken about the origin. */
typedef struct line_totals {
  double *plain, *products, *origin;
} line_totals;

static inline line_totals line_totals_at(double *first, const feature_lines *lines) {
  return (line_totals){first, first + lines->padded, first + 2 * lines->padded};
}

ETUDE_INLINE void add_lines(stretch part, int64_t first, int count, bool has_dy) {
  FOR_EACH_VECTOR(part.width, {
    const floats centre = load_lanes(part.centre + at, lanes);
    floats plain = load(part.plain + at);
    floats products = load(part.products + at);
    for (int line = 0; line < count; line++) {
      const int64_t offset = (first + line) * part.width + at;
      const floats centred = load_lanes(part.x + offset, lanes) - centre;
      const floats term = has_dy ? load_lanes(part.dy + offset, lanes) : centred;
      plain += term;
      products = multiply_add(term, centred, products);
    }
    store(part.plain + at, plain);
    store(part.products + at, products);
  });
}

ETUDE_INLINE void sum_stretch(stretch part, bool has_dy) {
  for (int64_t at = 0; at < part.width; at += LANES) {
    store(part.plain + at, splat(0));
    store(part.products + at, splat(0));
  }
  int64_t line = 0;
  for (; line + LINES_AT_ONCE <= part.lines; line += LINES_AT_ONCE)
    add_lines(part, line, LINES_AT_ONCE, has_dy);
  for (; line < part.lines; line++) add_lines(part, line, 1, has_dy);
}

/* Centred on its own first line, a stretch keeps its digits however large the mean is. */
static inline void add_moments(stretch part, line_totals total) {
  part.centre = part.x;
  sum_stretch(part, false);
  const double lines = (double)part.lines;
  double *restrict plain = total.plain;
  double *restrict products = total.products;
  for (int64_t i = 0; i < part.width; i++) {
    const double shift = part.centre[i] - total.origin[i];
    const double sum = part.plain[i] + lines * shift;
    plain[i] += sum;
    products[i] += part.products[i] + shift * (part.plain[i] + sum);
  }
}

static inline void add_gradient_sums(stretch part, line_totals total) {
  sum_stretch(part, true);
  for (int64_t i = 0; i < part.width; i++) total.plain[i] += part.plain[i];
  for (int64_t i = 0; i < part.width; i++) total.products[i] += part.products[i];
}

/** Adds a row's moments, or else its gradient's sums if `row` has a dy. Of `row` it takes the
 *  pointers alone. */
static inline void add_row(stretch row, const feature_lines *lines, line_totals total) {
  stretch part = row;
  for (int64_t at = 0; at < lines->row_count; at += part.lines * part.width) {
    part.width = etude_least(lines->width, lines->row_count - at);
    part.lines = etude_least(STRETCH_LINES, (lines->row_count - at) / part.width);
    part.x = row.x + at;
    if (row.dy) {
      part.dy = row.dy + at;
      add_gradient_sums(part, total);
    } else {
      add_moments(part, total);
    }
  }
}

#endif
