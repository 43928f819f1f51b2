#include "cpu/vector/products/weight_sums.h"

#include "cpu/vector/products/pack.h"

typedef struct sum_panel {
  int64_t channel, columns, stride;
  float *sums, *bias; /* the bias is NULL unless this region sums it */
} sum_panel;

/** The pixels that are summed at once, with dy's panel for them in adjacent rows. */
typedef struct pixel_block {
  index_range images, band, x_rows;
  const float *x, *dy;
  int64_t x_pixel, inputs;
} pixel_block;

static int64_t place_in_x(const conv_axis *axis, int64_t position, int64_t tap) {
  return position * axis->stride - axis->padding + tap * axis->dilation;
}

static index_range overlap(index_range a, index_range b) {
  const int64_t first = etude_greatest(a.first, b.first);
  return (index_range){first, etude_least(a.first + a.count, b.first + b.count) - first};
}

static sum_panel panel_at(const etude_stage_call *call, const sum_region *region, int64_t index) {
  const direct_weight_grad *plan = call->stage->state;
  const int64_t first = (region->panels.first + index) * PANEL;
  const int64_t rows = plan->taps * region->inputs.count;
  sum_panel panel = {
      .channel = region->group * plan->outputs + first,
      .columns = etude_least(PANEL, plan->outputs - first),
      .sums = region->sums + index * PANEL * (rows + 1),
  };
  panel.stride = whole_vectors(panel.columns);
  if (has_output(call->stage->task, 1) && region->inputs.first == 0)
    panel.bias = panel.sums + rows * panel.stride;
  return panel;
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

static void add_rectangle(const conv_sizes *sizes, const sum_panel *panel, const pixel_block *block,
                          position_span rows, position_span columns) {
  const conv_axis *height = &sizes->height;
  const conv_axis *width = &sizes->width;
  const int64_t top = place_in_x(height, rows.positions.first, rows.taps.first);
  const int64_t left = place_in_x(width, columns.positions.first, columns.taps.first);
  const int64_t x_row = width->x * block->x_pixel;
  const int64_t dy_row = width->y * panel->stride;
  const int64_t tap = block->inputs * panel->stride;
  panel_product product = {
      .y = panel->sums + (rows.taps.first * width->taps + columns.taps.first) * tap,
      .a = block->x + (top - block->x_rows.first) * x_row + left * block->x_pixel,
      .b = block->dy + (rows.positions.first - block->band.first) * dy_row +
           columns.positions.first * panel->stride,
      .adds = true,
      .columns = (int)panel->stride,
      .rows = {{rows.taps.count, height->dilation * x_row, width->taps * tap},
               {columns.taps.count, width->dilation * block->x_pixel, tap},
               {block->inputs, 1, panel->stride}},
      .depth = {{block->images.count, block->x_rows.count * x_row, block->band.count * dy_row},
                {rows.positions.count, height->stride * x_row, dy_row},
                {columns.positions.count, width->stride * block->x_pixel, panel->stride}},
  };
  ETUDE_ISA_NAME(multiply)(&product);
}

static void find_x(const etude_stage_call *call, const sum_region *region, pixel_block *block,
                   char *scratch) {
  const direct_weight_grad *plan = call->stage->state;
  const conv_axis *height = &plan->sizes.height;
  const int64_t channels = plan->sizes.x_channels;
  const int64_t row = plan->sizes.width.x * channels;
  block->x = (const float *)call->arguments.in[1] + block->images.first * height->x * row +
             region->group * plan->inputs + region->inputs.first;
  block->x_rows = (index_range){0, height->x};
  block->x_pixel = channels;
  block->inputs = region->inputs.count;
  if (!plan->packed_pixel) return;

  if (plan->bands > 1) {
    const index_range under = {place_in_x(height, block->band.first, 0),
                               reach_of(height, block->band.count)};
    block->x_rows = overlap(block->x_rows, under);
    if (block->x_rows.count <= 0) return;
  }
  const int64_t pixels = block->images.count * block->x_rows.count * plan->sizes.width.x;
  const strided_matrix x = {block->x + block->x_rows.first * row, pixels, block->inputs, channels,
                            1};
  float *copy = (float *)(scratch + plan->x_at);
  ETUDE_ISA_NAME(copy_matrix)(copy, plan->packed_pixel, &x);
  block->x = copy;
  block->x_pixel = plan->packed_pixel;
}

static void add_to_panel(const etude_stage_call *call, const sum_panel *panel, pixel_block *block,
                         float *scratch) {
  const direct_weight_grad *plan = call->stage->state;
  const conv_sizes *sizes = &plan->sizes;
  const int64_t first_row = block->images.first * sizes->height.y + block->band.first;
  const int64_t pixels = block->images.count * block->band.count * sizes->width.y;
  block->dy = (const float *)call->arguments.in[0] +
              first_row * sizes->width.y * sizes->y_channels + panel->channel;
  if (sizes->y_channels != panel->columns || panel->columns != panel->stride) {
    const strided_matrix dy = {block->dy, pixels, panel->columns, sizes->y_channels, 1};
    ETUDE_ISA_NAME(pack)(scratch, &dy);
    block->dy = scratch;
  }
  if (panel->bias) add_rows(panel->bias, block->dy, pixels, panel->stride);

  for (int64_t i = 0; i < plan->row_spans; i++) {
    const position_span rows = {plan->spans[i].taps,
                                overlap(plan->spans[i].positions, block->band)};
    if (rows.positions.count <= 0) continue;
    for (int64_t j = 0; j < plan->column_spans; j++)
      add_rectangle(sizes, panel, block, rows, plan->spans[plan->row_spans + j]);
  }
}

void ETUDE_ISA_NAME(add_to_region)(const etude_stage_call *call, const sum_region *region,
                                   int64_t images, char *scratch) {
  const direct_weight_grad *plan = call->stage->state;
  const int64_t pieces = etude_divide_up(images, plan->block_images);
  for (int64_t index = 0; index < pieces * plan->bands; index++) {
    pixel_block block = {
        .images = even_piece(images, pieces, index / plan->bands),
        .band = even_piece(plan->sizes.height.y, plan->bands, index % plan->bands),
    };
    find_x(call, region, &block, scratch);
    for (int64_t i = 0; i < region->panels.count; i++) {
      const sum_panel panel = panel_at(call, region, i);
      add_to_panel(call, &panel, &block, (float *)scratch);
    }
  }
}

void ETUDE_ISA_NAME(write_region)(const etude_stage_call *call, const sum_region *region) {
  const direct_weight_grad *plan = call->stage->state;
  const int64_t depth = plan->taps * plan->inputs;
  /* With all of x's channels, the taps are adjacent in dw too. */
  const int64_t runs = region->inputs.count == plan->inputs ? 1 : plan->taps;
  const int64_t length = plan->taps * region->inputs.count / runs;
  for (int64_t i = 0; i < region->panels.count; i++) {
    const sum_panel panel = panel_at(call, region, i);
    float *dw = (float *)call->arguments.out[0] + panel.channel * depth + region->inputs.first;
    for (int64_t run = 0; run < runs; run++) {
      const strided_matrix sums = {panel.sums + run * length * panel.stride, panel.columns, length,
                                   1, panel.stride};
      ETUDE_ISA_NAME(copy_matrix)(dw + run * plan->inputs, depth, &sums);
    }
    if (!panel.bias) continue;
    memcpy((float *)call->arguments.out[1] + panel.channel, panel.bias,
           sizeof(float) * (size_t)panel.columns);
  }
}
