#include "images/taps.h"

#include <math.h>

static const int32_t whole_weight = 1 << ETUDE_WEIGHT_BITS;

/* Bicubic is Keys's kernel with a = -0.5. */
static double filter_at(etude_filter filter, double distance) {
  const double x = fabs(distance);
  if (filter == ETUDE_FILTER_BILINEAR) return x < 1 ? 1 - x : 0;
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

etude_status etude_pick_nearest(etude_scratch *scratch, int old_size, int new_size,
                                etude_picks *out) {
  ETUDE_TRY(etude_picks_new(scratch, new_size, out));
  const double step = (double)old_size / new_size;
  double centre = step / 2; /* summed, not multiplied: that decides ties as Pillow does */
  for (int i = 0; i < new_size; i++) {
    out->from[i] = centre < old_size ? (int)centre : old_size - 1;
    centre += step;
  }
  return ETUDE_OK;
}

static etude_status plan_nearest(etude_scratch *scratch, int old_size, int new_size, int first,
                                 etude_taps *taps) {
  etude_picks picks;
  ETUDE_TRY(etude_pick_nearest(scratch, old_size, new_size, &picks));
  for (int i = 0; i < taps->count; i++)
    taps->items[i] = (etude_tap){picks.from[first + i], 1, &whole_weight};
  return ETUDE_OK;
}

static etude_status plan_filtered(etude_scratch *scratch, etude_filter filter, int old_size,
                                  int new_size, int first, etude_taps *taps) {
  const double step = (double)old_size / new_size;
  const double widening = step > 1 ? step : 1;
  const double narrowing = 1 / widening;
  const double reach = (filter == ETUDE_FILTER_BICUBIC ? 2 : 1) * widening;
  const size_t most = 2 * (size_t)ceil(reach) + 1;
  double *exact = etude_scratch_take(scratch, most * sizeof *exact);
  int32_t *weights = etude_scratch_take(scratch, (size_t)taps->count * most * sizeof *weights);
  if (!exact || !weights) return ETUDE_ERR_MEMORY;

  for (int i = 0; i < taps->count; i++) {
    const double centre = (first + i + 0.5) * step;
    const int low = centre > reach ? (int)(centre - reach + 0.5) : 0;
    const int high = (int)(centre + reach + 0.5);
    const int count = (high < old_size ? high : old_size) - low;
    double sum = 0;
    for (int k = 0; k < count; k++) {
      exact[k] = filter_at(filter, (low + k - centre + 0.5) * narrowing);
      sum += exact[k];
    }
    for (int k = 0; k < count; k++)
      weights[k] = (int32_t)(exact[k] / sum * whole_weight + (exact[k] < 0 ? -0.5 : 0.5));
    taps->items[i] = (etude_tap){low, count, weights};
    weights += count;
  }
  return ETUDE_OK;
}

etude_status etude_plan_taps(etude_scratch *scratch, etude_filter filter, int old_size,
                             int new_size, int first, int count, etude_taps *out) {
  etude_taps taps = {.count = count, .low = old_size};
  taps.items = etude_scratch_take(scratch, (size_t)count * sizeof *taps.items);
  if (!taps.items) return ETUDE_ERR_MEMORY;
  if (filter == ETUDE_FILTER_NEAREST || old_size == new_size)
    ETUDE_TRY(plan_nearest(scratch, old_size, new_size, first, &taps));
  else
    ETUDE_TRY(plan_filtered(scratch, filter, old_size, new_size, first, &taps));

  for (const etude_tap *tap = taps.items; tap < taps.items + count; tap++) {
    if (tap->first < taps.low) taps.low = tap->first;
    if (tap->first + tap->count > taps.high) taps.high = tap->first + tap->count;
  }
  for (int i = 0; i < count; i++) taps.items[i].first -= taps.low;
  *out = taps;
  return ETUDE_OK;
}
