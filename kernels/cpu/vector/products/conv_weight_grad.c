/* The weight and bias gradients of a convolution, directly.
 *
 * They are summed transposed, in panels of [taps][x's channels][dy's channels] with one more row
 * for the bias, so that vectors run along dy's channels however few x has. Each block of pixels is
 * summed from zero and then added, which keeps the rounding error of a long sum small. */
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/pack.h"

enum {
  /** A block's panel of dy stays in the first cache for all taps. */
  BLOCK_PIXELS = 192,
  /** Smaller batches are divided by channels, as their images cannot occupy many threads. */
  STREAMED_BATCH = 8,
};

/** Adjacent taps that lie inside x for the same positions of dy. */
typedef struct position_span {
  index_range taps, positions;
} position_span;

typedef struct direct_weight_grad {
  conv_sizes sizes;
  int64_t inputs, outputs;     /* the channels of one group, in x and dy */
  int64_t depth;               /* taps times inputs */
  int64_t panels;              /* in one group */
  int64_t block_images, bands; /* a block is a few images, or a band of one image's rows */
  int64_t slices;              /* of x's channels, in `run` */
  size_t block_bytes;          /* of scratch, which `run`'s sums follow */
  int64_t row_spans, column_spans;
  position_span spans[]; /* the rows', then the columns' */
} direct_weight_grad;

/** Up to PANEL channels of dy by some channels of x, and their sums. */
typedef struct sum_panel {
  int64_t group, channel, columns, stride;
  index_range inputs;
  float *sums;
} sum_panel;

static int64_t find_spans(position_span *spans, const conv_axis *axis) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < axis->taps; tap++) {
    const int64_t shift = axis->padding - tap * axis->dilation;
    const int64_t first = divide_up(most(0, shift), axis->stride);
    const int64_t end = least(axis->y, divide_up(most(0, axis->x + shift), axis->stride));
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

static int64_t place_in_x(const conv_axis *axis, position_span span) {
  return span.positions.first * axis->stride - axis->padding + span.taps.first * axis->dilation;
}

static int64_t taps_of(const direct_weight_grad *plan) {
  return plan->sizes.height.taps * plan->sizes.width.taps;
}

static sum_panel panel_at(const direct_weight_grad *plan, int64_t index, index_range inputs) {
  const int64_t group = index / plan->panels;
  const int64_t first = index % plan->panels * PANEL;
  const int64_t columns = least(PANEL, plan->outputs - first);
  return (sum_panel){group, group * plan->outputs + first, columns, whole_vectors(columns), inputs,
                     NULL};
}

static sum_panel panel_in_partial(const direct_weight_grad *plan, int64_t index, char *partial) {
  sum_panel panel = panel_at(plan, index, (index_range){0, plan->inputs});
  const int64_t before = panel.group * whole_vectors(plan->outputs) + index % plan->panels * PANEL;
  panel.sums = (float *)partial + before * (plan->depth + 1);
  return panel;
}

static float *bias_sums(const direct_weight_grad *plan, const sum_panel *panel) {
  return panel->sums + taps_of(plan) * panel->inputs.count * panel->stride;
}

static void add_rows(float *sums, const float *rows, int64_t count, int64_t stride) {
  enum { CHAINS = 4 }; /* to hide the latency of addition */
  for (int64_t column = 0; column < stride; column += LANES) {
    floats chains[CHAINS] = {0};
    int64_t row = 0;
    for (; row + CHAINS <= count; row += CHAINS) {
      for (int i = 0; i < CHAINS; i++) chains[i] += load(rows + (row + i) * stride + column);
    }
    floats sum = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    for (; row < count; row++) sum += load(rows + row * stride + column);
    store(sums + column, load(sums + column) + sum);
  }
}

/** The pixels that are summed at once, with dy's panel for them in adjacent rows. */
typedef struct pixel_block {
  const float *x, *dy;
  int64_t images;
  index_range band;
} pixel_block;

static void add_rectangle(const direct_weight_grad *plan, const sum_panel *panel,
                          const pixel_block *block, position_span rows, position_span columns) {
  const conv_axis *height = &plan->sizes.height;
  const conv_axis *width = &plan->sizes.width;
  const int64_t x_pixel = plan->sizes.x_channels;
  const int64_t x_row = width->x * x_pixel;
  const int64_t dy_row = width->y * panel->stride;
  const int64_t tap = panel->inputs.count * panel->stride;
  panel_product product = {
      .y = panel->sums + (rows.taps.first * width->taps + columns.taps.first) * tap,
      .a = block->x + place_in_x(height, rows) * x_row + place_in_x(width, columns) * x_pixel +
           panel->group * plan->inputs + panel->inputs.first,
      .b = block->dy + (rows.positions.first - block->band.first) * dy_row +
           columns.positions.first * panel->stride,
      .adds = true,
      .columns = (int)panel->stride,
      .rows = {{rows.taps.count, height->dilation * x_row, width->taps * tap},
               {columns.taps.count, width->dilation * x_pixel, tap},
               {panel->inputs.count, 1, panel->stride}},
      .depth = {{block->images, height->x * x_row, block->band.count * dy_row},
                {rows.positions.count, height->stride * x_row, dy_row},
                {columns.positions.count, width->stride * x_pixel, panel->stride}},
  };
  ETUDE_ISA_NAME(multiply)(&product);
}

static void add_block(const etude_stage_call *call, const sum_panel *panel, index_range images,
                      index_range band, float *scratch) {
  const direct_weight_grad *plan = call->stage->state;
  const conv_sizes *sizes = &plan->sizes;
  const int64_t first_pixel = (images.first * sizes->height.y + band.first) * sizes->width.y;
  const int64_t pixels = images.count * band.count * sizes->width.y;
  const int64_t x_image = sizes->height.x * sizes->width.x * sizes->x_channels;
  pixel_block block = {
      .x = (const float *)call->arguments.in[1] + images.first * x_image,
      .dy = (const float *)call->arguments.in[0] + first_pixel * sizes->y_channels + panel->channel,
      .images = images.count,
      .band = band,
  };
  if (sizes->y_channels != panel->columns || panel->columns != panel->stride) {
    const strided_matrix dy = {block.dy, pixels, panel->columns, sizes->y_channels, 1};
    ETUDE_ISA_NAME(pack)(scratch, &dy);
    block.dy = scratch;
  }
  if (has_output(call->stage->task, 1) && panel->inputs.first == 0)
    add_rows(bias_sums(plan, panel), block.dy, pixels, panel->stride);

  for (int64_t i = 0; i < plan->row_spans; i++) {
    position_span rows = plan->spans[i];
    const int64_t end = least(rows.positions.first + rows.positions.count, band.first + band.count);
    rows.positions.first = most(rows.positions.first, band.first);
    rows.positions.count = end - rows.positions.first;
    if (rows.positions.count <= 0) continue;
    for (int64_t j = 0; j < plan->column_spans; j++)
      add_rectangle(plan, panel, &block, rows, plan->spans[plan->row_spans + j]);
  }
}

static void write_panel(const etude_stage_call *call, const sum_panel *panel) {
  const direct_weight_grad *plan = call->stage->state;
  float *dw = (float *)call->arguments.out[0] + panel->channel * plan->depth + panel->inputs.first;
  const bool whole = panel->inputs.count == plan->inputs;
  const int64_t length = whole ? plan->depth : panel->inputs.count;
  for (int64_t tap = 0; tap < (whole ? 1 : taps_of(plan)); tap++) {
    const strided_matrix sums = {panel->sums + tap * length * panel->stride, panel->columns, length,
                                 1, panel->stride};
    ETUDE_ISA_NAME(copy_matrix)(dw + tap * plan->inputs, plan->depth, &sums);
  }
  if (has_output(call->stage->task, 1) && panel->inputs.first == 0) {
    memcpy((float *)call->arguments.out[1] + panel->channel, bias_sums(plan, panel),
           sizeof(float) * (size_t)panel->columns);
  }
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const direct_weight_grad *plan = call->stage->state;
  char *partial = call->partials + (size_t)tile.lane * call->stage->partial_bytes;
  if (tile.opens_lane) memset(partial, 0, call->stage->partial_bytes);
  for (int64_t block = 0; block < tile.rows * plan->bands; block++) {
    const index_range image = {block / plan->bands, 1};
    const index_range band = even_piece(plan->sizes.height.y, plan->bands, block % plan->bands);
    for (int64_t index = 0; index < plan->sizes.groups * plan->panels; index++) {
      const sum_panel panel = panel_in_partial(plan, index, partial);
      add_block(call, &panel, image, band, (float *)call->scratch);
    }
  }
  return true;
}

static void finish(const etude_stage_call *call) {
  const direct_weight_grad *plan = call->stage->state;
  const int64_t count = (int64_t)(call->stage->partial_bytes / sizeof(float));
  float *total = (float *)call->partials;
  for (int lane = 1; lane < call->lanes; lane++) {
    for (int64_t i = 0; i < count; i += LANES)
      store(total + i, load(total + i) + load(total + lane * count + i));
  }
  for (int64_t index = 0; index < plan->sizes.groups * plan->panels; index++) {
    const sum_panel panel = panel_in_partial(plan, index, call->partials);
    write_panel(call, &panel);
  }
}

/** Sums one slice of one panel over the whole batch. */
static void sum_part(void *job, int64_t index, int worker) {
  const etude_stage_call *call = job;
  const direct_weight_grad *plan = call->stage->state;
  const int64_t panels = plan->sizes.groups * plan->panels;
  char *scratch = worker_scratch(call, worker);
  const index_range inputs = even_piece(plan->inputs, plan->slices, index / panels);
  sum_panel panel = panel_at(plan, index % panels, inputs);
  panel.sums = (float *)(scratch + plan->block_bytes);
  memset(panel.sums, 0, call->stage->scratch_bytes - plan->block_bytes);

  const int64_t batches = divide_up(plan->sizes.batch, plan->block_images);
  for (int64_t block = 0; block < batches * plan->bands; block++) {
    const index_range images = even_piece(plan->sizes.batch, batches, block / plan->bands);
    const index_range band = even_piece(plan->sizes.height.y, plan->bands, block % plan->bands);
    add_block(call, &panel, images, band, (float *)scratch);
  }
  write_panel(call, &panel);
}

static etude_status run(const etude_stage_call *call) {
  const direct_weight_grad *plan = call->stage->state;
  run_parts(call, plan->sizes.groups * plan->panels * plan->slices, sum_part, (void *)call);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_direct_weight_grad)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const size_t spans = (size_t)(sizes.height.taps + sizes.width.taps);
  ETUDE_TRY(allocate_state(cpu, stage, sizeof(direct_weight_grad) + spans * sizeof(position_span)));
  direct_weight_grad *plan = stage->state;
  plan->sizes = sizes;
  plan->inputs = sizes.x_channels / sizes.groups;
  plan->outputs = sizes.y_channels / sizes.groups;
  plan->depth = taps_of(plan) * plan->inputs;
  plan->panels = divide_up(plan->outputs, PANEL);
  plan->row_spans = find_spans(plan->spans, &sizes.height);
  plan->column_spans = find_spans(plan->spans + plan->row_spans, &sizes.width);
  stage->nanoseconds = conv_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;

  const size_t bytes = float_bytes(sizes.groups * whole_vectors(plan->outputs) * (plan->depth + 1));
  const bool streams = bytes <= CACHED_WEIGHT_BYTES && sizes.batch >= STREAMED_BATCH;
  const int64_t pixels = sizes.height.y * sizes.width.y;
  plan->bands = least(divide_up(pixels, BLOCK_PIXELS), sizes.height.y);
  plan->block_images = streams ? 1 : most(1, BLOCK_PIXELS / pixels);
  const int64_t block_rows = plan->block_images * divide_up(sizes.height.y, plan->bands);
  plan->block_bytes = float_bytes(block_rows * sizes.width.y * PANEL);
  stage->scratch_bytes = plan->block_bytes;

  if (streams) {
    stage->partial_bytes = bytes;
    stage->stream = stream;
    stage->finish = finish;
    stage->rows = sizes.batch;
    stage->sliced_in[0] = stage->sliced_in[1] = true;
    return ETUDE_OK;
  }
  const int64_t for_threads = divide_up(useful_threads(cpu, stage), sizes.groups * plan->panels);
  const int64_t for_cache =
      divide_up((int64_t)float_bytes(plan->depth * PANEL), CACHED_WEIGHT_BYTES);
  plan->slices = least(most(for_threads, for_cache), divide_up(plan->inputs, TILE_ROWS));
  const int64_t slice_rows = taps_of(plan) * divide_up(plan->inputs, plan->slices) + 1;
  stage->scratch_bytes += float_bytes(slice_rows * PANEL);
  stage->run = run;
  return ETUDE_OK;
}
