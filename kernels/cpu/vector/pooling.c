/* Pooling of channels-last images, with vectors across the channels. */
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum { HEIGHT, WIDTH };

/* Channels are taken this many vectors at a time, so that sums do not wait on each other. */
enum { BUNDLE = 4, BUNDLE_LANES = BUNDLE * LANES };

/* The rows or columns of x under one output. */
typedef struct pool_span {
  int64_t first, end, counted;
} pool_span;

typedef struct pool_plan {
  int64_t channels, inputs[2], outputs[2];
  int64_t x_count, y_count; /* in an image */
  bool partitions;          /* each input is under exactly one output */
  pool_span spans[];        /* of the output rows, then of the output columns */
} pool_plan;

/* One output pixel. Offsets are from the start of the tile, and all but `pixel` count floats. */
typedef struct pool_window {
  int64_t x_at, y_at, pixel;
  int64_t rows, columns, row_step, column_step;
  int64_t image_width;
  float share;
} pool_window;

typedef void window_function(const etude_arguments *arguments, const pool_window *window,
                             const pool_plan *plan);

/* Takes lines of y, counted through the images. */
ETUDE_INLINE void visit_windows(const etude_stage_call *call, etude_tile lines,
                                window_function *visit) {
  const pool_plan *plan = call->stage->state;
  pool_window window = {
      .y_at = lines.first * plan->outputs[WIDTH] * plan->channels,
      .row_step = plan->inputs[WIDTH] * plan->channels,
      .column_step = plan->channels,
      .image_width = plan->inputs[WIDTH],
  };
  for (int64_t line = lines.first; line < lines.first + lines.rows; line++) {
    const int64_t image = line / plan->outputs[HEIGHT];
    const pool_span rows = plan->spans[line % plan->outputs[HEIGHT]];
    for (int64_t w = 0; w < plan->outputs[WIDTH]; w++, window.y_at += plan->channels) {
      const pool_span columns = plan->spans[plan->outputs[HEIGHT] + w];
      window.pixel = rows.first * plan->inputs[WIDTH] + columns.first;
      window.x_at = image * plan->x_count + window.pixel * plan->channels;
      window.rows = rows.end - rows.first;
      window.columns = columns.end - columns.first;
      window.share = 1 / (float)(rows.counted * columns.counted);
      visit(&call->arguments, &window, plan);
    }
  }
}

static etude_tile lines_in(const etude_stage_call *call, etude_tile tile) {
  const pool_plan *plan = call->stage->state;
  return etude_lines_of(call->stage, tile, plan->outputs[HEIGHT]);
}

/* Sums each row of the window apart, which keeps large windows accurate. */
ETUDE_INLINE void average_channels(float *y, const float *x, pool_window window, int vectors,
                                   int lanes) {
  floats totals[BUNDLE] = {{0}};
  for (int64_t row = 0; row < window.rows; row++) {
    floats sums[BUNDLE] = {{0}};
    const float *pixel = x + row * window.row_step;
    for (int64_t column = 0; column < window.columns; column++)
      for (int64_t i = 0; i < vectors; i++)
        sums[i] += load_lanes(pixel + column * window.column_step + i * LANES, lanes);
    for (int i = 0; i < vectors; i++) totals[i] += sums[i];
  }
  for (int64_t i = 0; i < vectors; i++) store_lanes(y + i * LANES, totals[i] * window.share, lanes);
}

static inline void average_window(const etude_arguments *arguments, const pool_window *window,
                                  const pool_plan *plan) {
  const float *x = (const float *)arguments->in[0] + window->x_at;
  float *y = (float *)arguments->out[0] + window->y_at;
  int64_t c = 0;
  for (; c + BUNDLE_LANES <= plan->channels; c += BUNDLE_LANES)
    average_channels(y + c, x + c, *window, BUNDLE, LANES);
  FOR_EACH_VECTOR(plan->channels - c, average_channels(y + c + at, x + c + at, *window, 1, lanes));
}

ETUDE_INLINE void spread_channels(float *dx, const float *dy, pool_window window, bool adds,
                                  int vectors, int lanes) {
  floats shares[BUNDLE] = {{0}};
  for (int64_t i = 0; i < vectors; i++)
    shares[i] = load_lanes(dy + i * LANES, lanes) * window.share;
  for (int64_t row = 0; row < window.rows; row++) {
    for (int64_t column = 0; column < window.columns; column++) {
      float *to = dx + row * window.row_step + column * window.column_step;
      for (int64_t i = 0; i < vectors; i++) {
        const floats sum = adds ? shares[i] + load_lanes(to + i * LANES, lanes) : shares[i];
        store_lanes(to + i * LANES, sum, lanes);
      }
    }
  }
}

static inline void spread_window(const etude_arguments *arguments, const pool_window *window,
                                 const pool_plan *plan) {
  const float *dy = (const float *)arguments->in[0] + window->y_at;
  float *dx = (float *)arguments->out[0] + window->x_at;
  const bool adds = !plan->partitions;
  int64_t c = 0;
  for (; c + BUNDLE_LANES <= plan->channels; c += BUNDLE_LANES)
    spread_channels(dx + c, dy + c, *window, adds, BUNDLE, LANES);
  FOR_EACH_VECTOR(plan->channels - c,
                  spread_channels(dx + c + at, dy + c + at, *window, adds, 1, lanes));
}

/* The winners are int32, which travel here as the bits of floats. */
ETUDE_INLINE void maximise_channels(float *y, float *winners, const float *x, pool_window window,
                                    int lanes) {
  floats best = splat(-INFINITY);
  floats winner = (floats)((int32_t)window.pixel + (ints){0});
  for (int64_t row = 0; row < window.rows; row++) {
    ints pixel = (int32_t)(window.pixel + row * window.image_width) + (ints){0};
    const float *from = x + row * window.row_step;
    for (int64_t column = 0; column < window.columns; column++, pixel += 1) {
      const floats value = load_lanes(from + column * window.column_step, lanes);
      const ints stays = (value <= best) | is_nan(best);
      best = choose(stays, best, value);
      winner = choose(stays, winner, (floats)pixel);
    }
  }
  store_lanes(y, best, lanes);
  if (winners) store_lanes(winners, winner, lanes);
}

static inline void maximise_window(const etude_arguments *arguments, const pool_window *window,
                                   const pool_plan *plan) {
  const float *x = (const float *)arguments->in[0] + window->x_at;
  float *y = (float *)arguments->out[0] + window->y_at;
  float *winners = arguments->out[1];
  FOR_EACH_VECTOR(plan->channels, {
    float *winner = winners ? winners + window->y_at + at : NULL;
    maximise_channels(y + at, winner, x + at, *window, lanes);
  });
}

static float *cleared_image(const etude_stage_call *call, int64_t image) {
  const pool_plan *plan = call->stage->state;
  float *dx = (float *)call->arguments.out[0] + image * plan->x_count;
  return memset(dx, 0, sizeof(float) * (size_t)plan->x_count);
}

static bool stream_average(const etude_stage_call *call, etude_tile tile) {
  visit_windows(call, lines_in(call, tile), average_window);
  return true;
}

static bool stream_average_grad(const etude_stage_call *call, etude_tile tile) {
  const pool_plan *plan = call->stage->state;
  for (int64_t image = 0; image < tile.rows; image++) {
    if (!plan->partitions) cleared_image(call, image);
    const etude_tile lines = {image * plan->outputs[HEIGHT], .rows = plan->outputs[HEIGHT]};
    visit_windows(call, lines, spread_window);
  }
  return true;
}

static bool stream_max(const etude_stage_call *call, etude_tile tile) {
  visit_windows(call, lines_in(call, tile), maximise_window);
  return true;
}

static bool stream_max_grad(const etude_stage_call *call, etude_tile tile) {
  const pool_plan *plan = call->stage->state;
  const float *dy = call->arguments.in[0];
  const int32_t *winners = call->arguments.in[1];
  const int64_t channels = plan->channels;
  const uint64_t pixels = (uint64_t)(plan->inputs[HEIGHT] * plan->inputs[WIDTH]);
  for (int64_t image = 0; image < tile.rows; image++) {
    float *dx = cleared_image(call, image);
    for (int64_t at = image * plan->y_count; at < (image + 1) * plan->y_count; at += channels) {
      for (int64_t c = 0; c < channels; c++) {
        const int64_t winner = winners[at + c];
        if ((uint64_t)winner < pixels) dx[winner * channels + c] += dy[at + c];
      }
    }
  }
  return true;
}

static pool_span span_of(const etude_task *task, const pool_plan *plan, int side, int64_t output) {
  const etude_attributes *by = &task->attributes;
  const int64_t inputs = plan->inputs[side];
  const bool is_max = task->kernel == ETUDE_KERNEL_MAX_POOL;
  if (!is_max && by->variant == ETUDE_AVERAGE_ADAPTIVE) {
    const int64_t first = output * inputs / plan->outputs[side];
    const int64_t end = etude_divide_up((output + 1) * inputs, plan->outputs[side]);
    return (pool_span){first, end, end - first};
  }
  const int64_t start = output * by->stride[side] - by->padding[side];
  const int64_t first = etude_greatest(start, 0);
  const int64_t end = etude_least(start + by->window[side], inputs);
  const bool counts_padding = by->variant == ETUDE_AVERAGE_WINDOW;
  return (pool_span){first, end, counts_padding ? by->window[side] : end - first};
}

/* Returns how many pixels the windows of one image cover, counting each time. */
static int64_t fill_spans(const etude_task *task, pool_plan *plan) {
  pool_span *span = plan->spans;
  int64_t covered[2] = {0, 0};
  plan->partitions = true;
  for (int side = HEIGHT; side <= WIDTH; side++) {
    for (int64_t output = 0; output < plan->outputs[side]; output++, span++) {
      *span = span_of(task, plan, side, output);
      if (span->first != covered[side]) plan->partitions = false;
      covered[side] += span->end - span->first;
    }
    if (covered[side] != plan->inputs[side]) plan->partitions = false;
  }
  return covered[HEIGHT] * covered[WIDTH];
}

etude_status ETUDE_ISA_NAME(plan_pooling)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  if (!etude_holds_floats(&task->in[0])) return ETUDE_OK;
  const bool is_grad =
      task->kernel == ETUDE_KERNEL_MAX_POOL_GRAD || task->kernel == ETUDE_KERNEL_AVG_POOL_GRAD;
  const int64_t *x = (is_grad ? task->out : task->in)->layout.shape;
  const int64_t *y = (is_grad ? task->in : task->out)->layout.shape;
  const size_t spans_bytes = sizeof(pool_span) * (size_t)(y[2] + y[3]);
  ETUDE_TRY(etude_stage_keep(cpu, stage, NULL, sizeof(pool_plan) + spans_bytes));

  pool_plan *plan = stage->state;
  *plan = (pool_plan){.channels = x[1], .inputs = {x[2], x[3]}, .outputs = {y[2], y[3]}};
  plan->x_count = x[1] * x[2] * x[3];
  plan->y_count = y[1] * y[2] * y[3];
  /* Windows may overlap, so a gradient needs whole images. */
  if (is_grad) etude_stage_slice(stage, x[0], ETUDE_ALL, ETUDE_ALL);
  if (task->kernel == ETUDE_KERNEL_MAX_POOL_GRAD) {
    stage->nanoseconds = (double)x[0] * ((double)plan->y_count + (double)plan->x_count / LANES);
    stage->stream = stream_max_grad;
    return ETUDE_OK;
  }
  const int64_t vectors = fill_spans(task, plan) * etude_divide_up(plan->channels, LANES);
  stage->nanoseconds = (double)x[0] * (double)vectors;
  stage->stream = is_grad ? stream_average_grad : stream_average;
  if (task->kernel == ETUDE_KERNEL_MAX_POOL) stage->stream = stream_max;
  if (!is_grad) etude_stream_images_or_lines(cpu, stage, x[0], y[2], ETUDE_ALL, ETUDE_ALL);
  return ETUDE_OK;
}
