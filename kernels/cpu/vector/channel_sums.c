/* The sums of batch normalisation. A lane's partial result is its totals, then its pixel count. */
#include "cpu/split.h"
#include "cpu/vector/line_sums.h"
#include "cpu/vector/planners.h"

static line_totals totals_of(const etude_stage_call *call, int lane) {
  return line_totals_at(etude_lane_partial(call, lane), call->stage->state);
}

static double *pixels_of(const etude_stage_call *call, int lane) {
  return totals_of(call, lane).origin + ((const feature_lines *)call->stage->state)->padded;
}

static void add_rows(const etude_stage_call *call, etude_tile tile, const float *x,
                     const float *dy) {
  const feature_lines *lines = call->stage->state;
  float *sums = (float *)call->scratch;
  stretch row = {.centre = call->shared, .plain = sums, .products = sums + lines->padded};
  for (int64_t at = 0; at < tile.rows * lines->row_count; at += lines->row_count) {
    row.x = x + at;
    row.dy = dy ? dy + at : NULL;
    add_row(row, lines, totals_of(call, tile.lane));
  }
}

static double channel_total(const double *line, const feature_lines *lines, int64_t channel) {
  double sum = 0;
  for (int64_t i = channel; i < lines->width; i += lines->channels) sum += line[i];
  return sum;
}

static bool stream_moments(const etude_stage_call *call, etude_tile tile) {
  const feature_lines *lines = call->stage->state;
  const line_totals total = totals_of(call, tile.lane);
  const float *x = call->arguments.in[0];
  if (tile.opens_lane) {
    memset(total.plain, 0, call->stage->partial_bytes);
    for (int64_t i = 0; i < lines->width; i++)
      total.origin[i] = i < lines->channels ? x[i] : total.origin[i - lines->channels];
  }
  const int64_t pixels = tile.rows * lines->row_count / lines->channels;
  *pixels_of(call, tile.lane) += (double)pixels;
  add_rows(call, tile, x, NULL);
  return true;
}

/* Merges the lanes by the rule of Chan, Golub and LeVeque. */
static void merge_moments(const etude_stage_call *call, int64_t first, int64_t channels) {
  const feature_lines *lines = call->stage->state;
  for (int64_t c = first; c < first + channels; c++) {
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (int lane = 0; lane < call->lanes; lane++) {
      const line_totals total = totals_of(call, lane);
      const double pixels = *pixels_of(call, lane);
      const double sum = channel_total(total.plain, lines, c);
      const double offset = sum / pixels;
      const double gap = total.origin[c] + offset - mean;
      const double share = pixels / (count + pixels);
      squares += channel_total(total.products, lines, c) - sum * offset + gap * gap * count * share;
      mean += gap * share;
      count += pixels;
    }
    ((float *)call->arguments.out[0])[c] = (float)mean;
    ((float *)call->arguments.out[1])[c] = squares < 0 ? 0 : (float)(squares / count);
  }
}

static int64_t channels_of(const etude_stage_call *call) {
  return ((const feature_lines *)call->stage->state)->channels;
}

static void finish_moments(const etude_stage_call *call) {
  enum { NANOSECONDS_EACH = 8 };
  etude_split_merging(call, channels_of(call), NANOSECONDS_EACH, merge_moments);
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

static void merge_gradient_sums(const etude_stage_call *call, int64_t first, int64_t channels) {
  const feature_lines *lines = call->stage->state;
  const float *variance = call->arguments.in[3];
  const double eps = call->arguments.scalars[0].real;
  for (int64_t c = first; c < first + channels; c++) {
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

static void finish_gradient_sums(const etude_stage_call *call) {
  enum { NANOSECONDS_EACH = 3 };
  etude_split_merging(call, channels_of(call), NANOSECONDS_EACH, merge_gradient_sums);
}

etude_status ETUDE_ISA_NAME(plan_channel_sums)(etude_cpu *cpu, etude_stage *stage) {
  if (!etude_holds_floats(&stage->task->in[0])) return ETUDE_OK;
  const etude_layout *x = &stage->task->in[0].layout;
  const feature_lines lines = lines_of(x, etude_numel(x) / x->shape[0] / x->shape[1]);
  const bool is_moments = stage->task->kernel == ETUDE_KERNEL_MOMENTS;
  etude_stage_slice(stage, x->shape[0], is_moments ? ETUDE_FIRST : ETUDE_FIRST_TWO, ETUDE_NONE);
  stage->nanoseconds = (double)(etude_numel(x) + 4 * x->shape[0] * lines.width) / LANES;
  stage->shared_bytes = etude_padded_bytes(lines.padded, sizeof(float));
  stage->scratch_bytes = etude_padded_bytes(2 * lines.padded, sizeof(float));
  stage->partial_bytes = etude_padded_bytes(3 * lines.padded + 1, sizeof(double));
  stage->begin = is_moments ? NULL : begin_gradient_sums;
  stage->stream = is_moments ? stream_moments : stream_gradient_sums;
  stage->finish = is_moments ? finish_moments : finish_gradient_sums;
  return etude_stage_keep(cpu, stage, &lines, sizeof lines);
}
