/* A few rows times a large matrix that lies by columns, as a linear layer's weights do in decoding.
 * The time goes on fetching that matrix, so it is read once, in place, as several streams. */
#include "cpu/vector/lanes.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/sizes.h"

enum { STREAMS = 4 };

ETUDE_INLINE void add_vector(floats *sums, const float *a, const float *b, int64_t step,
                             int streams, int lanes) {
  const floats factor = load_lanes(a, lanes);
  UNROLLED for (int i = 0; i < streams; i++) {
    sums[i] = multiply_add(factor, load_lanes(b + i * step, lanes), sums[i]);
  }
}

/** Does `streams` columns, `apart` from each other, of every row. */
ETUDE_INLINE void multiply_columns(const etude_stage_call *call, int64_t column, int64_t apart,
                                   int streams) {
  const matmul_sizes sizes = *(const matmul_sizes *)call->stage->state;
  const float *b = (const float *)call->arguments.in[1] + column * sizes.b_column;
  const float *bias = has_input(call->stage->task, 2) ? call->arguments.in[2] : NULL;
  const int64_t step = apart * sizes.b_column;
  for (int64_t row = 0; row < sizes.rows; row++) {
    const float *a = (const float *)call->arguments.in[0] + row * sizes.a_row;
    floats sums[STREAMS] = {{0}};
    FOR_EACH_VECTOR(sizes.depth, add_vector(sums, a + at, b + at, step, streams, lanes));

    float *y = (float *)call->arguments.out[0] + row * sizes.columns + column;
    UNROLLED for (int i = 0; i < streams; i++) {
      y[i * apart] = sum_of_lanes(sums[i]) + (bias ? bias[column + i * apart] : 0);
    }
  }
}

/* Each stream has a stretch of the columns to itself, so it runs on from one to the next. */
static void multiply_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const int64_t stretch = count / STREAMS;
  for (int64_t i = 0; i < stretch; i++) multiply_columns(call, first + i, stretch, STREAMS);
  for (int64_t i = stretch * STREAMS; i < count; i++) multiply_columns(call, first + i, 0, 1);
}

static etude_status run(const etude_stage_call *call) {
  const matmul_sizes *sizes = call->stage->state;
  etude_split(call, sizes->columns, STREAMS, multiply_range);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_dot_products)(etude_cpu *cpu, etude_stage *stage) {
  enum { WEIGHTS_A_NANOSECOND = 8 };
  const matmul_sizes sizes = matmul_sizes_of(stage->task);
  stage->nanoseconds = (double)(sizes.columns * sizes.depth) / WEIGHTS_A_NANOSECOND;
  stage->run = run;
  return etude_stage_keep(cpu, stage, &sizes, sizeof sizes);
}
