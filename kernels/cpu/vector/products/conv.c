/* Direct convolution and its input gradient, which is a convolution by flipped weights.
 *
 * The target image is cut into rectangles whose pixels all use the same taps. Each is then a plain
 * product that reads the source in place: nothing is padded, and no zero is multiplied. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/pack.h"
#include "cpu/vector/products/taps.h"

enum {
  /** The source of one block stays in the second cache for all panels of channels... */
  BLOCK_BYTES = 128 * 1024,
  /** ...unless that leaves too few pixels to pay for fetching a panel. */
  BLOCK_PIXELS = 192,
};

typedef struct direct_conv {
  bool flipped;
  int64_t batch, groups;
  int64_t inputs, outputs; /* the channels of one group, in the source and the target */
  int64_t panels;          /* in one group */
  tap_axis height, width;
  int64_t block_images, bands; /* a block is a few images, or a band of one image's rows */
  int64_t row_spans, column_spans;
  tap_span spans[]; /* the rows', then the columns' */
} direct_conv;

/** Returns how many there are, and lists them unless `spans` is NULL. */
static int64_t find_spans(tap_span *spans, const tap_axis *axis) {
  int64_t count = 0;
  for (int64_t phase = 0; phase < etude_least(axis->spread, axis->target); phase++) {
    index_range taps = {.count = -1};
    for (int64_t target = phase; target < axis->target; target += axis->spread) {
      const tap_span span = span_of_one(axis, target);
      if (span.taps.first != taps.first || span.taps.count != taps.count) {
        taps = span.taps;
        if (spans) spans[count] = span;
        count++;
      } else if (spans) {
        spans[count - 1].targets.count++;
      }
    }
  }
  return count;
}

static tap_span clip_span(tap_span span, const tap_axis *axis, index_range band) {
  const int64_t before = etude_greatest(0, band.first - span.targets.first);
  const int64_t until = etude_greatest(0, band.first + band.count - span.targets.first);
  const int64_t skipped = etude_divide_up(before, axis->spread);
  span.targets.count =
      etude_least(span.targets.count, etude_divide_up(until, axis->spread)) - skipped;
  span.targets.first += skipped * axis->spread;
  if (span.taps.count) span.source += skipped * axis->stride;
  return span;
}

/** Up to PANEL channels of the target, and their weights packed as [taps][inputs][stride]. */
typedef struct channel_panel {
  int64_t group, first, columns, stride;
  float *weights;
} channel_panel;

static int64_t depth_of(const direct_conv *plan) {
  return plan->height.taps * plan->width.taps * plan->inputs;
}

static channel_panel panel_at(const etude_stage_call *call, int64_t index) {
  const direct_conv *plan = call->stage->state;
  const int64_t group = index / plan->panels;
  const int64_t first = index % plan->panels * PANEL;
  const int64_t columns = etude_least(PANEL, plan->outputs - first);
  const int64_t offset = (group * whole_vectors(plan->outputs) + first) * depth_of(plan);
  return (channel_panel){group, first, columns, whole_vectors(columns),
                         (float *)call->shared + offset};
}

static void pack_panel(void *job, int64_t index, int worker) {
  (void)worker;
  const etude_stage_call *call = job;
  const direct_conv *plan = call->stage->state;
  const channel_panel panel = panel_at(call, index);
  const int64_t depth = depth_of(plan);
  const float *weights = (const float *)call->arguments.in[1] + panel.group * plan->outputs * depth;
  if (!plan->flipped) {
    const strided_matrix from = {weights + panel.first * depth, depth, panel.columns, 1, depth};
    ETUDE_ISA_NAME(pack)(panel.weights, &from);
    return;
  }
  const int64_t taps = plan->height.taps * plan->width.taps;
  for (int64_t tap = 0; tap < taps; tap++) {
    const strided_matrix from = {weights + (taps - 1 - tap) * plan->outputs + panel.first,
                                 plan->inputs, panel.columns, taps * plan->outputs, 1};
    ETUDE_ISA_NAME(pack)(panel.weights + tap * plan->inputs * panel.stride, &from);
  }
}

static etude_status pack_weights(const etude_stage_call *call) {
  const direct_conv *plan = call->stage->state;
  const int64_t panels = plan->groups * plan->panels;
  if (call->stage->shared_bytes > CACHED_WEIGHT_BYTES) {
    run_parts(call, panels, pack_panel, (void *)call);
  } else {
    for (int64_t index = 0; index < panels; index++) pack_panel((void *)call, index, 0);
  }
  return ETUDE_OK;
}

static product_axis target_steps(const tap_axis *axis, tap_span span, int64_t source_stride,
                                 int64_t target_stride) {
  /* Targets without taps have no place in the source. */
  const int64_t step = span.taps.count ? axis->stride : 0;
  return (product_axis){span.targets.count, step * source_stride, axis->spread * target_stride};
}

static product_axis tap_steps(const tap_axis *axis, tap_span span, int64_t source_stride,
                              int64_t weight_stride) {
  const int64_t step = axis->tap_step * axis->dilation / axis->spread;
  return (product_axis){span.taps.count, step * source_stride, axis->tap_step * weight_stride};
}

static void convolve_rectangle(const etude_stage_call *call, const channel_panel *panel,
                               index_range images, tap_span rows, tap_span columns) {
  const direct_conv *plan = call->stage->state;
  const tap_axis *height = &plan->height;
  const tap_axis *width = &plan->width;
  const int64_t source_pixel = plan->groups * plan->inputs;
  const int64_t source_row = width->source * source_pixel;
  const int64_t source_image = height->source * source_row;
  const int64_t target_pixel = plan->groups * plan->outputs;
  const int64_t target_row = width->target * target_pixel;
  const int64_t target_image = height->target * target_row;
  const int64_t tap = plan->inputs * panel->stride;
  const int64_t channel = panel->group * plan->outputs + panel->first;
  const bool biased = has_input(call->stage->task, 2);

  panel_product product = {
      .y = (float *)call->arguments.out[0] + images.first * target_image +
           rows.targets.first * target_row + columns.targets.first * target_pixel + channel,
      .a = (const float *)call->arguments.in[0] + images.first * source_image +
           rows.source * source_row + columns.source * source_pixel + panel->group * plan->inputs,
      .b = panel->weights + (rows.taps.first * width->taps + columns.taps.first) * tap,
      .bias = biased ? (const float *)call->arguments.in[2] + channel : NULL,
      .columns = (int)panel->columns,
      .rows = {{images.count, source_image, target_image},
               target_steps(height, rows, source_row, target_row),
               target_steps(width, columns, source_pixel, target_pixel)},
      .depth = {tap_steps(height, rows, source_row, width->taps * tap),
                tap_steps(width, columns, source_pixel, tap),
                {plan->inputs, 1, panel->stride}},
  };
  ETUDE_ISA_NAME(multiply)(&product);
}

static int64_t blocks_in(const direct_conv *plan, int64_t images) {
  return etude_divide_up(images, plan->block_images) * plan->bands;
}

/** Does one panel of one block, of a batch of `batch` images. */
static void convolve_block(const etude_stage_call *call, int64_t batch, int64_t block,
                           int64_t panel_index) {
  const direct_conv *plan = call->stage->state;
  const channel_panel panel = panel_at(call, panel_index);
  const index_range images =
      even_piece(batch, etude_divide_up(batch, plan->block_images), block / plan->bands);
  const index_range band = even_piece(plan->height.target, plan->bands, block % plan->bands);
  for (int64_t i = 0; i < plan->row_spans; i++) {
    const tap_span rows = clip_span(plan->spans[i], &plan->height, band);
    if (rows.targets.count <= 0) continue;
    for (int64_t j = 0; j < plan->column_spans; j++)
      convolve_rectangle(call, &panel, images, rows, plan->spans[plan->row_spans + j]);
  }
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const direct_conv *plan = call->stage->state;
  for (int64_t block = 0; block < blocks_in(plan, tile.rows); block++) {
    for (int64_t panel = 0; panel < plan->groups * plan->panels; panel++)
      convolve_block(call, tile.rows, block, panel);
  }
  return true;
}

/** Threads share a block, by its panels, only if there are too few blocks to go round. */
static int64_t parts_of_block(const etude_stage_call *call) {
  const direct_conv *plan = call->stage->state;
  const int64_t wanted = 8 * (int64_t)etude_threads_count(call->cpu->threads);
  return etude_least(plan->groups * plan->panels,
                     etude_divide_up(wanted, blocks_in(plan, plan->batch)));
}

static void convolve_part(void *job, int64_t index, int worker) {
  (void)worker;
  const etude_stage_call *call = job;
  const direct_conv *plan = call->stage->state;
  const int64_t parts = parts_of_block(call);
  const index_range panels = even_piece(plan->groups * plan->panels, parts, index % parts);
  for (int64_t i = 0; i < panels.count; i++)
    convolve_block(call, plan->batch, index / parts, panels.first + i);
}

static etude_status run(const etude_stage_call *call) {
  const direct_conv *plan = call->stage->state;
  ETUDE_TRY(pack_weights(call));
  run_parts(call, blocks_in(plan, plan->batch) * parts_of_block(call), convolve_part, (void *)call);
  return ETUDE_OK;
}

static void choose_blocks(direct_conv *plan, int64_t threads) {
  const int64_t pixels = plan->height.target * plan->width.target;
  const int64_t image_floats =
      plan->groups * etude_greatest(plan->height.source * plan->width.source * plan->inputs,
                                    pixels * plan->outputs);
  const int64_t image_bytes = (int64_t)float_bytes(image_floats);
  const int64_t images =
      etude_greatest(BLOCK_BYTES / image_bytes, etude_divide_up(BLOCK_PIXELS, pixels));
  plan->block_images = etude_least(images, etude_divide_up(plan->batch, threads));

  const int64_t wanted =
      etude_greatest(etude_divide_up(image_bytes, BLOCK_BYTES), threads / plan->batch);
  plan->bands = etude_greatest(
      1, etude_least(etude_least(wanted, pixels / BLOCK_PIXELS), plan->height.target));
}

etude_status ETUDE_ISA_NAME(plan_direct_conv)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const bool flipped = stage->task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD;
  const tap_axis height = tap_axis_of(sizes.height, flipped);
  const tap_axis width = tap_axis_of(sizes.width, flipped);
  const size_t spans = (size_t)(find_spans(NULL, &height) + find_spans(NULL, &width));
  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL, sizeof(direct_conv) + spans * sizeof(tap_span)));

  direct_conv *plan = stage->state;
  plan->flipped = flipped;
  plan->batch = sizes.batch;
  plan->groups = sizes.groups;
  plan->inputs = (flipped ? sizes.y_channels : sizes.x_channels) / sizes.groups;
  plan->outputs = (flipped ? sizes.x_channels : sizes.y_channels) / sizes.groups;
  plan->panels = etude_divide_up(plan->outputs, PANEL);
  plan->height = height;
  plan->width = width;
  plan->row_spans = find_spans(plan->spans, &height);
  plan->column_spans = find_spans(plan->spans + plan->row_spans, &width);

  stage->nanoseconds = conv_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->shared_bytes = float_bytes(plan->groups * whole_vectors(plan->outputs) * depth_of(plan));
  stage->run = run;
  choose_blocks(plan, useful_threads(cpu, stage));
  if (stage->shared_bytes > CACHED_WEIGHT_BYTES) return ETUDE_OK;

  stage->begin = pack_weights;
  stage->stream = stream;
  etude_stage_slice(stage, sizes.batch, ETUDE_FIRST, ETUDE_FIRST);
  return ETUDE_OK;
}
