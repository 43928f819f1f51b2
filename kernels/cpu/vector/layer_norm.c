/* Layer and RMS norm, a row at a time. A row is fetched once: its later passes find it in cache. */
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum { X, WEIGHT, BIAS };
enum { Y, MEAN, SCALE };
enum { GRAD_DY, GRAD_X, GRAD_WEIGHT, GRAD_MEAN, GRAD_SCALE };
enum { DX, SUM_DY_Z, SUM_DY };

enum {
  CHAINS = 4,            /* of additions, which the processor runs side by side */
  STRETCH = 256 * LANES, /* a float32 sum of this many terms joins a row's total in float64 */
  STRETCH_ROWS = 64,     /* likewise down a column */
};

typedef struct row_sums {
  double plain, products;
} row_sums;

static int64_t width_of(const etude_stage_call *call) {
  return call->stage->task->in[0].layout.shape[1];
}

static bool is_centred(const etude_stage_call *call) {
  return call->stage->task->attributes.variant != 1;
}

/* Of d and of d * d, where d = x - centre. */
ETUDE_INLINE row_sums sum_stretch(const float *x, int64_t count, float centre) {
  floats plain[CHAINS] = {0};
  floats products[CHAINS] = {0};
  int64_t done = 0;
  for (; done + (int64_t)CHAINS * LANES <= count; done += (int64_t)CHAINS * LANES) {
#pragma GCC unroll 4
    for (int64_t chain = 0; chain < CHAINS; chain++) {
      const floats deviation = load(x + done + chain * LANES) - centre;
      plain[chain] += deviation;
      products[chain] = multiply_add(deviation, deviation, products[chain]);
    }
  }
  FOR_EACH_VECTOR(count - done, {
    const floats deviation = padded(load_lanes(x + done + at, lanes) - centre, lanes, 0);
    plain[0] += deviation;
    products[0] = multiply_add(deviation, deviation, products[0]);
  });
  return (row_sums){sum_of_lanes((plain[0] + plain[1]) + (plain[2] + plain[3])),
                    sum_of_lanes((products[0] + products[1]) + (products[2] + products[3]))};
}

ETUDE_INLINE row_sums sum_row(const float *x, int64_t width, float centre) {
  row_sums total = {0, 0};
  for (int64_t first = 0; first < width; first += STRETCH) {
    const row_sums part = sum_stretch(x + first, etude_least(STRETCH, width - first), centre);
    total.plain += part.plain;
    total.products += part.products;
  }
  return total;
}

/* The mean is the centre, from a first pass, plus what the second finds that to be off by. So no
 * digit is lost where the mean dwarfs the spread. */
static bool stream_forward(const etude_stage_call *call, etude_tile tile) {
  const etude_arguments arguments = call->arguments;
  const int64_t width = width_of(call);
  const double share = 1 / (double)width;
  const bool centred = is_centred(call);
  const float *weight = arguments.in[WEIGHT];
  const float *bias = arguments.in[BIAS];
  for (int64_t row = 0; row < tile.rows; row++) {
    const float *x = (const float *)arguments.in[X] + row * width;
    float *y = (float *)arguments.out[Y] + row * width;
    const float centre = centred ? (float)(sum_row(x, width, 0).plain * share) : 0;
    const row_sums sums = sum_row(x, width, centre);
    const double rest = centred ? sums.plain * share : 0;
    const double variance = sums.products * share - rest * rest;
    const float scale = 1 / sqrtf((float)((variance < 0 ? 0 : variance) + arguments.scalars->real));
    FOR_EACH_VECTOR(width, {
      floats z = (load_lanes(x + at, lanes) - centre - (float)rest) * scale;
      if (weight) z *= load_lanes(weight + at, lanes);
      if (bias) z += load_lanes(bias + at, lanes);
      store_lanes(y + at, z, lanes);
    });
    ((float *)arguments.out[MEAN])[row] = (float)(centre + rest);
    ((float *)arguments.out[SCALE])[row] = scale;
  }
  return true;
}

/* A lane's partial result: sum(dy * z), then sum(dy), each padded. The recent rows join the totals
 * at fixed row numbers, so tiles change no bit. */
typedef struct column_sums {
  int64_t padded;
  float *recent;
  double *totals;
} column_sums;

static column_sums column_sums_of(const etude_stage_call *call, int lane) {
  const int64_t padded = etude_padded_floats(width_of(call));
  double *totals = etude_lane_partial(call, lane);
  return (column_sums){padded, (float *)(totals + 2 * padded), totals};
}

static void join_recent(column_sums columns) {
  for (int64_t i = 0; i < 2 * columns.padded; i++) columns.totals[i] += columns.recent[i];
  memset(columns.recent, 0, sizeof(float) * 2 * (size_t)columns.padded);
}

typedef struct gradient_row {
  const float *dy, *x, *weight;
  float mean, scale;
} gradient_row;

ETUDE_INLINE floats z_at(gradient_row row, int64_t at, int lanes) {
  return padded((load_lanes(row.x + at, lanes) - row.mean) * row.scale, lanes, 0);
}

ETUDE_INLINE floats dz_at(gradient_row row, int64_t at, int lanes) {
  const floats dy = load_lanes(row.dy + at, lanes);
  return row.weight ? dy * load_lanes(row.weight + at, lanes) : dy;
}

/* Of dz and of dz * z. On the way, adds the row to the columns' sums if there are any. */
ETUDE_INLINE row_sums sum_gradient(gradient_row row, int64_t width, column_sums columns) {
  row_sums total = {0, 0};
  for (int64_t first = 0; first < width; first += STRETCH) {
    floats plain = splat(0);
    floats products = splat(0);
    FOR_EACH_VECTOR(etude_least(STRETCH, width - first), {
      const floats z = z_at(row, first + at, lanes);
      const floats dz = dz_at(row, first + at, lanes);
      const floats dy = load_lanes(row.dy + first + at, lanes);
      plain += dz;
      products += dz * z;
      if (columns.recent) {
        float *sums = columns.recent + first + at;
        store(sums, multiply_add(dy, z, load(sums)));
        store(sums + columns.padded, load(sums + columns.padded) + dy);
      }
    });
    total.plain += sum_of_lanes(plain);
    total.products += sum_of_lanes(products);
  }
  return total;
}

static bool stream_backward(const etude_stage_call *call, etude_tile tile) {
  const etude_arguments arguments = call->arguments;
  const int64_t width = width_of(call);
  const double share = 1 / (double)width;
  column_sums columns = {0};
  if (call->stage->partial_bytes) columns = column_sums_of(call, tile.lane);
  if (columns.totals && tile.opens_lane) memset(columns.totals, 0, call->stage->partial_bytes);

  for (int64_t i = 0; i < tile.rows; i++) {
    const gradient_row row = {
        .dy = (const float *)arguments.in[GRAD_DY] + i * width,
        .x = (const float *)arguments.in[GRAD_X] + i * width,
        .weight = arguments.in[GRAD_WEIGHT],
        .mean = ((const float *)arguments.in[GRAD_MEAN])[i],
        .scale = ((const float *)arguments.in[GRAD_SCALE])[i],
    };
    const row_sums sums = sum_gradient(row, width, columns);
    const floats shift = splat(is_centred(call) ? (float)(sums.plain * share) : 0);
    const floats slope = splat((float)(sums.products * share));
    float *dx = (float *)arguments.out[DX] + i * width;
    FOR_EACH_VECTOR(width, {
      const floats through_moments = multiply_add(z_at(row, at, lanes), slope, shift);
      store_lanes(dx + at, (dz_at(row, at, lanes) - through_moments) * row.scale, lanes);
    });
    if (columns.totals && (tile.first + i + 1) % STRETCH_ROWS == 0) join_recent(columns);
  }
  return true;
}

static void merge_columns(const etude_stage_call *call, int64_t first, int64_t count) {
  const column_sums all = column_sums_of(call, 0);
  for (int lane = 1; lane < call->lanes; lane++) {
    const column_sums own = column_sums_of(call, lane);
    for (int64_t i = first; i < first + count; i++) all.totals[i] += own.totals[i] + own.recent[i];
  }
}

static void finish_backward(const etude_stage_call *call) {
  const column_sums all = column_sums_of(call, 0);
  join_recent(all);
  const double nanoseconds_each = 0.5;
  etude_split_merging(call, 2 * all.padded, nanoseconds_each, merge_columns);
  const int64_t width = width_of(call);
  for (int output = SUM_DY_Z; output <= SUM_DY; output++) {
    float *sums = call->arguments.out[output];
    const double *totals = all.totals + (output - SUM_DY_Z) * all.padded;
    for (int64_t i = 0; sums && i < width; i++) sums[i] = (float)totals[i];
  }
}

etude_status ETUDE_ISA_NAME(plan_layer_norm)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  const etude_task *task = stage->task;
  if (!etude_holds_floats(&task->in[0])) return ETUDE_OK;
  const int64_t *shape = task->in[0].layout.shape;
  stage->nanoseconds = (double)shape[0] * (20 + 1.5 * (double)shape[1] / LANES);
  if (task->kernel == ETUDE_KERNEL_LAYER_NORM) {
    etude_stage_slice(stage, shape[0], 1U << X, ETUDE_ALL);
    stage->stream = stream_forward;
    return ETUDE_OK;
  }
  etude_stage_slice(stage, shape[0], ~(1U << GRAD_WEIGHT), 1U << DX);
  stage->stream = stream_backward;
  if (task->outputs > SUM_DY_Z) {
    stage->partial_bytes =
        2 * (size_t)etude_padded_floats(shape[1]) * (sizeof(double) + sizeof(float));
    stage->finish = finish_backward;
  }
  return ETUDE_OK;
}
