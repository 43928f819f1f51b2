/* Divides a convolution's weight gradient: by images into lanes if its sums stay in cache, and
 * otherwise by channels into regions. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/weight_sums.h"

enum {
  /** A block's panel of dy stays in the first cache for all taps. */
  BLOCK_PIXELS = 192,
  /** Smaller batches are divided by channels, as their images cannot occupy many threads. */
  STREAMED_BATCH = 8,
  /** Pixels of x with more channels than this would crowd a few sets of the cache. */
  FAR_CHANNELS = 96,
};

static int64_t find_spans(position_span *spans, const conv_axis *axis) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < axis->taps; tap++) {
    const int64_t shift = axis->padding - tap * axis->dilation;
    const int64_t first = etude_divide_up(etude_greatest(0, shift), axis->stride);
    const int64_t end =
        etude_least(axis->y, etude_divide_up(etude_greatest(0, axis->x + shift), axis->stride));
    const index_range positions = {first, end - first};
    if (positions.count <= 0) continue;
    position_span *last = count ? &spans[count - 1] : NULL;
    if (last && last->positions.first == first && last->positions.count == positions.count) {
      last->taps.count++;
    } else {
      spans[count++] = (position_span){{tap, 1}, positions};
    }
  }
  return count;
}

static int64_t group_floats(const direct_weight_grad *plan) {
  return whole_vectors(plan->outputs) * (plan->taps * plan->inputs + 1);
}

static sum_region whole_group(const etude_stage_call *call, int lane, int64_t group) {
  const direct_weight_grad *plan = call->stage->state;
  float *sums = (float *)etude_lane_partial(call, lane) + group * group_floats(plan);
  return (sum_region){group, {0, plan->inputs}, {0, plan->panels}, sums};
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const direct_weight_grad *plan = call->stage->state;
  if (tile.opens_lane) memset(etude_lane_partial(call, tile.lane), 0, call->stage->partial_bytes);
  for (int64_t group = 0; group < plan->sizes.groups; group++) {
    const sum_region region = whole_group(call, tile.lane, group);
    ETUDE_ISA_NAME(add_to_region)(call, &region, tile.rows, call->scratch);
  }
  return true;
}

static void finish(const etude_stage_call *call) {
  const direct_weight_grad *plan = call->stage->state;
  sum_lanes(call, plan->sizes.groups * group_floats(plan));
  for (int64_t group = 0; group < plan->sizes.groups; group++) {
    const sum_region region = whole_group(call, 0, group);
    ETUDE_ISA_NAME(write_region)(call, &region);
  }
}

/** Sums one region over the whole batch. */
static void sum_part(void *job, int64_t index, int worker) {
  const etude_stage_call *call = job;
  const direct_weight_grad *plan = call->stage->state;
  char *scratch = worker_scratch(call, worker);
  const int64_t line = index / plan->panel_parts;
  const sum_region region = {
      .group = line / plan->input_parts,
      .inputs = even_piece(plan->inputs, plan->input_parts, line % plan->input_parts),
      .panels = even_piece(plan->panels, plan->panel_parts, index % plan->panel_parts),
      .sums = (float *)(scratch + plan->sums_at),
  };
  memset(region.sums, 0, call->stage->scratch_bytes - plan->sums_at);
  ETUDE_ISA_NAME(add_to_region)(call, &region, plan->sizes.batch, scratch);
  ETUDE_ISA_NAME(write_region)(call, &region);
}

static etude_status run(const etude_stage_call *call) {
  const direct_weight_grad *plan = call->stage->state;
  const int64_t regions = plan->sizes.groups * plan->input_parts * plan->panel_parts;
  run_parts(call, regions, sum_part, (void *)call);
  return ETUDE_OK;
}

/** Halves regions until their sums stay in cache and the threads can share them evenly. */
static size_t cut_regions(direct_weight_grad *plan, int64_t threads) {
  for (;;) {
    const int64_t inputs = etude_divide_up(plan->inputs, plan->input_parts);
    const int64_t columns = etude_divide_up(plan->panels, plan->panel_parts) * PANEL;
    const size_t bytes = float_bytes((plan->taps * inputs + 1) * columns);
    const int64_t regions = plan->sizes.groups * plan->input_parts * plan->panel_parts;
    const bool even = regions % threads == 0 || regions >= 4 * threads;
    if (bytes <= CACHED_WEIGHT_BYTES && even) return bytes;

    const bool cuts_inputs = inputs >= 2 * (int64_t)TILE_ROWS;
    if (columns > PANEL && (columns >= inputs || !cuts_inputs)) {
      plan->panel_parts = etude_least(2 * plan->panel_parts, plan->panels);
    } else if (cuts_inputs) {
      plan->input_parts *= 2;
    } else {
      return bytes;
    }
  }
}

static void lay_out_blocks(direct_weight_grad *plan, bool streams) {
  const conv_axis *height = &plan->sizes.height;
  const int64_t pixels = height->y * plan->sizes.width.y;
  plan->bands = etude_least(etude_divide_up(pixels, BLOCK_PIXELS), height->y);
  plan->block_images = streams ? 1 : etude_greatest(1, BLOCK_PIXELS / pixels);
  const int64_t rows = etude_divide_up(height->y, plan->bands);
  plan->x_at = float_bytes(plan->block_images * rows * plan->sizes.width.y * PANEL);

  const int64_t inputs = etude_divide_up(plan->inputs, plan->input_parts);
  if (plan->sizes.x_channels > FAR_CHANNELS && inputs >= PANEL) {
    /* An odd number of cache lines. */
    plan->packed_pixel = (int64_t)((float_bytes(inputs) | ETUDE_CACHE_LINE) / sizeof(float));
  }
  const int64_t x_rows =
      plan->bands > 1 ? etude_least(height->x, reach_of(height, rows)) : height->x;
  const int64_t x_pixels = plan->block_images * x_rows * plan->sizes.width.x;
  plan->sums_at = plan->x_at + float_bytes(x_pixels * plan->packed_pixel);
}

etude_status ETUDE_ISA_NAME(plan_direct_weight_grad)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const size_t spans = (size_t)(sizes.height.taps + sizes.width.taps);
  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL,
                             sizeof(direct_weight_grad) + spans * sizeof(position_span)));
  direct_weight_grad *plan = stage->state;
  plan->sizes = sizes;
  plan->inputs = sizes.x_channels / sizes.groups;
  plan->outputs = sizes.y_channels / sizes.groups;
  plan->taps = sizes.height.taps * sizes.width.taps;
  plan->panels = etude_divide_up(plan->outputs, PANEL);
  plan->input_parts = plan->panel_parts = 1;
  plan->row_spans = find_spans(plan->spans, &sizes.height);
  plan->column_spans = find_spans(plan->spans + plan->row_spans, &sizes.width);
  stage->nanoseconds = conv_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;

  const size_t all_bytes = float_bytes(sizes.groups * group_floats(plan));
  const bool streams = all_bytes <= CACHED_WEIGHT_BYTES && sizes.batch >= STREAMED_BATCH;
  const size_t region_bytes = streams ? 0 : cut_regions(plan, useful_ways(cpu, stage));
  lay_out_blocks(plan, streams);
  stage->scratch_bytes = plan->sums_at + region_bytes;
  if (!streams) {
    stage->run = run;
    return ETUDE_OK;
  }
  stage->partial_bytes = all_bytes;
  stage->stream = stream;
  stage->finish = finish;
  etude_stage_slice(stage, sizes.batch, ETUDE_FIRST_TWO, ETUDE_NONE);
  return ETUDE_OK;
}
