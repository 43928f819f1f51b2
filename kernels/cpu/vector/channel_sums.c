/* The sums of batch normalisation. Each row is summed in short stretches of float32, which join
 * the lane's totals in float64; no stretch crosses a row, so tiles change no bit. */
#include "cpu/vector/features.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum { STRETCH_LINES = 64, LINES_AT_ONCE = 4 };

/* Consecutive lines of a row. Moments sum d and d * d, where d = x - centre; the gradient sums dy
 * and dy * d. The sums have a padded line each. */
typedef struct stretch {
  const float *x, *dy, *centre;
  float *plain, *products;
  int64_t lines, width;
} stretch;

/* A lane's partial result, with a padded line for each. Moments are taken about the origin. */
typedef struct totals {
  double *plain, *products, *origin;
  double *pixels; /* just one */
} totals;

static totals totals_of(const etude_stage_call *call, int lane) {
  const int64_t padded = ((const feature_lines *)call->stage->state)->padded;
  double *first = etude_lane_partial(call, lane);
  return (totals){first, first + padded, first + 2 * padded, first + 3 * padded};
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
static void add_moments(stretch part, totals total) {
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

static void add_gradient_sums(stretch part, totals total) {
  sum_stretch(part, true);
  for (int64_t i = 0; i < part.width; i++) total.plain[i] += part.plain[i];
  for (int64_t i = 0; i < part.width; i++) total.products[i] += part.products[i];
}

static void add_rows(const etude_stage_call *call, etude_tile tile, const float *x,
                     const float *dy) {
  const feature_lines *lines = call->stage->state;
  const totals total = totals_of(call, tile.lane);
  float *sums = (float *)call->scratch;
  stretch part = {.centre = call->shared, .plain = sums, .products = sums + lines->padded};
  for (int64_t row = 0; row < tile.rows; row++) {
    const int64_t end = (row + 1) * lines->row_count;
    for (int64_t at = row * lines->row_count; at < end; at += part.lines * part.width) {
      part.width = etude_least(lines->width, end - at);
      part.lines = etude_least(STRETCH_LINES, (end - at) / part.width);
      part.x = x + at;
      if (dy) {
        part.dy = dy + at;
        add_gradient_sums(part, total);
      } else {
        add_moments(part, total);
      }
    }
  }
}

static double channel_total(const double *line, const feature_lines *lines, int64_t channel) {
  double sum = 0;
  for (int64_t i = channel; i < lines->width; i += lines->channels) sum += line[i];
  return sum;
}

static bool stream_moments(const etude_stage_call *call, etude_tile tile) {
  const feature_lines *lines = call->stage->state;
  const totals total = totals_of(call, tile.lane);
  const float *x = call->arguments.in[0];
  if (tile.opens_lane) {
    memset(total.plain, 0, call->stage->partial_bytes);
    for (int64_t i = 0; i < lines->width; i++)
      total.origin[i] = i < lines->channels ? x[i] : total.origin[i - lines->channels];
  }
  const int64_t pixels = tile.rows * lines->row_count / lines->channels;
  *total.pixels += (double)pixels;
  add_rows(call, tile, x, NULL);
  return true;
}

/* Merges the lanes by the rule of Chan, Golub and LeVeque. */
static void finish_moments(const etude_stage_call *call) {
  const feature_lines *lines = call->stage->state;
  for (int64_t c = 0; c < lines->channels; c++) {
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (int lane = 0; lane < call->lanes; lane++) {
      const totals total = totals_of(call, lane);
      const double sum = channel_total(total.plain, lines, c);
      const double offset = sum / *total.pixels;
      const double gap = total.origin[c] + offset - mean;
      const double share = *total.pixels / (count + *total.pixels);
      squares += channel_total(total.products, lines, c) - sum * offset + gap * gap * count * share;
      mean += gap * share;
      count += *total.pixels;
    }
    ((float *)call->arguments.out[0])[c] = (float)mean;
    ((float *)call->arguments.out[1])[c] = squares < 0 ? 0 : (float)(squares / count);
  }
}

static etude_status begin_gradient_sums(const etude_stage_call *call) {
  const feature_lines *lines = call->stage->state;
  memcpy(call->shared, call->arguments.in[2], sizeof(float) * (size_t)lines->channels);
  repeat_channels(call->shared, lines);
  return ETUDE_OK;
}

static bool stream_gradient_sums(const etude_stage_call *call, etude_tile tile) {
  if (tile.opens_lane) memset(etude_lane_partial(call, tile.lane), 0, call->stage->partial_bytes);
  add_rows(call, tile, call->arguments.in[1], call->arguments.in[0]);
  return true;
}

static void finish_gradient_sums(const etude_stage_call *call) {
  const feature_lines *lines = call->stage->state;
  const float *variance = call->arguments.in[3];
  const double eps = call->arguments.scalars[0].real;
  for (int64_t c = 0; c < lines->channels; c++) {
    double plain = 0;
    double products = 0;
    for (int lane = 0; lane < call->lanes; lane++) {
      plain += channel_total(totals_of(call, lane).plain, lines, c);
      products += channel_total(totals_of(call, lane).products, lines, c);
    }
    ((float *)call->arguments.out[0])[c] = (float)(products / sqrt(variance[c] + eps));
    ((float *)call->arguments.out[1])[c] = (float)plain;
  }
}

etude_status ETUDE_ISA_NAME(plan_channel_sums)(etude_cpu *cpu, etude_stage *stage) {
  if (!etude_holds_floats(&stage->task->in[0])) return ETUDE_OK;
  const etude_layout *x = &stage->task->in[0].layout;
  const feature_lines lines = lines_of(x, etude_numel(x) / x->shape[0] / x->shape[1]);
  const bool is_moments = stage->task->kernel == ETUDE_KERNEL_MOMENTS;
  etude_stage_slice(stage, x->shape[0], is_moments ? 1 : 3, 0);
  stage->nanoseconds = (double)(etude_numel(x) + 4 * x->shape[0] * lines.width) / LANES;
  stage->shared_bytes = etude_padded_bytes(lines.padded, sizeof(float));
  stage->scratch_bytes = etude_padded_bytes(2 * lines.padded, sizeof(float));
  stage->partial_bytes = etude_padded_bytes(3 * lines.padded + 1, sizeof(double));
  stage->begin = is_moments ? NULL : begin_gradient_sums;
  stage->stream = is_moments ? stream_moments : stream_gradient_sums;
  stage->finish = is_moments ? finish_moments : finish_gradient_sums;
  return etude_stage_keep(cpu, stage, &lines, sizeof lines);
}
