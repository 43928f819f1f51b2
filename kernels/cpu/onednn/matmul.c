/* Matmul by oneDNN: each thread takes a rectangle of y. */
#include "cpu/onednn/onednn.h"
#include "cpu/onednn/primitive.h"

enum { ROW_MULTIPLE = 16, COLUMN_MULTIPLE = 64 };

typedef struct library_matmul {
  matmul_sizes sizes;
  matmul_grid grid;
  int64_t rows, columns;             /* of all rectangles but the last along each axis */
  etude_primitive *primitives[2][2]; /* by whether the rows, and the columns, are the last */
  size_t scratch_bytes;
} library_matmul;

static void multiply_part(void *context, int64_t index, int worker) {
  etude_primitive_job *job = context;
  const etude_stage_call *call = job->call;
  const library_matmul *plan = call->stage->state;
  const etude_task *task = call->stage->task;
  const matmul_sizes *sizes = &plan->sizes;
  const int64_t matrix = index / (plan->grid.rows * plan->grid.columns);
  const int64_t row = index / plan->grid.columns % plan->grid.rows * plan->rows;
  const int64_t column = index % plan->grid.columns * plan->columns;

  const int64_t a = matrix_offset(&task->in[0].layout, matrix) + row * sizes->a_row;
  const int64_t b = matrix_offset(&task->in[1].layout, matrix) + column * sizes->b_column;
  const int64_t y = (matrix * sizes->rows + row) * sizes->columns + column;
  const int64_t bytes = (int64_t)etude_dtype_bytes(task->out[0].layout.dtype);
  const etude_primitive_operands operands = {
      .x = (const char *)call->arguments.in[0] + a * bytes,
      .weights = (const char *)call->arguments.in[1] + b * bytes,
      .bias = has_input(task, 2) ? (const char *)call->arguments.in[2] + column * bytes : NULL,
      .y = (char *)call->arguments.out[0] + y * bytes,
  };
  const etude_primitive *primitive =
      plan->primitives[row + plan->rows >= sizes->rows][column + plan->columns >= sizes->columns];
  if (!etude_primitive_run(primitive, operands, worker_scratch(call, worker))) job->failed = true;
}

static etude_status run(const etude_stage_call *call) {
  const library_matmul *plan = call->stage->state;
  etude_primitive_job job = {.call = call};
  run_parts(call, plan->sizes.batch * plan->grid.rows * plan->grid.columns, multiply_part, &job);
  return job.failed ? etude_primitive_failure(call->cpu) : ETUDE_OK;
}

static void release_primitives(library_matmul *plan) {
  for (int i = 0; i < 4; i++) etude_primitive_release(plan->primitives[i / 2][i % 2]);
}

static void discard(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  release_primitives(stage->state);
}

/** Whether a matrix is rows or columns that do not overlap, which is all that oneDNN does fast. */
static bool is_plain(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  return (column_stride == 1 && row_stride >= columns) ||
         (row_stride == 1 && column_stride >= rows);
}

/** Leaves the last primitive NULL if any is refused. */
static etude_status acquire_primitives(etude_cpu *cpu, const etude_task *task,
                                       library_matmul *plan) {
  const matmul_sizes *sizes = &plan->sizes;
  etude_problem problem = {
      .kernel = ETUDE_KERNEL_MATMUL,
      .dtype = task->out[0].layout.dtype,
      .biased = has_input(task, 2),
      .matmul = *sizes,
      .y_row = sizes->columns,
  };
  problem.matmul.batch = 1;
  const int64_t rows[2] = {plan->rows, sizes->rows - (plan->grid.rows - 1) * plan->rows};
  const int64_t columns[2] = {plan->columns,
                              sizes->columns - (plan->grid.columns - 1) * plan->columns};
  for (int i = 0; i < 4; i++) {
    etude_primitive **primitive = &plan->primitives[i / 2][i % 2];
    problem.matmul.rows = rows[i / 2];
    problem.matmul.columns = columns[i % 2];
    ETUDE_TRY(etude_primitive_acquire(cpu, &problem, primitive));
    if (!*primitive) break;
    if ((*primitive)->scratch_bytes > plan->scratch_bytes)
      plan->scratch_bytes = (*primitive)->scratch_bytes;
  }
  return ETUDE_OK;
}

static int64_t piece_size(int64_t total, int64_t pieces, int64_t multiple) {
  return etude_least(total, etude_divide_up(total, pieces * multiple) * multiple);
}

etude_status etude_onednn_plan_matmul(etude_cpu *cpu, etude_stage *stage) {
  matmul_sizes sizes = matmul_sizes_of(stage->task);
  /* The stride across a single row or column means nothing to us, but does to oneDNN. */
  if (sizes.rows == 1 && sizes.a_depth == 1) sizes.a_row = sizes.depth;
  if (sizes.columns == 1 && sizes.b_depth == 1) sizes.b_column = sizes.depth;
  if (!is_plain(sizes.rows, sizes.depth, sizes.a_row, sizes.a_depth)) return ETUDE_OK;
  if (!is_plain(sizes.depth, sizes.columns, sizes.b_depth, sizes.b_column)) return ETUDE_OK;

  const matmul_grid grid = matmul_grid_of(&sizes, etude_ways(cpu), ROW_MULTIPLE, COLUMN_MULTIPLE);
  library_matmul plan = {
      .sizes = sizes,
      .rows = piece_size(sizes.rows, grid.rows, ROW_MULTIPLE),
      .columns = piece_size(sizes.columns, grid.columns, COLUMN_MULTIPLE),
  };
  plan.grid.rows = etude_divide_up(sizes.rows, plan.rows);
  plan.grid.columns = etude_divide_up(sizes.columns, plan.columns);

  etude_status status = acquire_primitives(cpu, stage->task, &plan);
  if (plan.primitives[1][1]) status = etude_stage_keep(cpu, stage, &plan, sizeof plan);
  if (status || !plan.primitives[1][1]) {
    release_primitives(&plan);
    return status;
  }
  stage->scratch_bytes = plan.scratch_bytes;
  stage->nanoseconds = matmul_multiplies(&sizes) / LIBRARY_MULTIPLIES_PER_NANOSECOND;
  stage->discard = discard;
  stage->run = run;
  return ETUDE_OK;
}
