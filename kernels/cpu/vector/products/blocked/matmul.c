/* A large matmul, as blocked products. */
#include "cpu/vector/products/blocked/product.h"
#include "cpu/vector/products/kernels.h"

typedef struct blocked_matmul {
  matmul_sizes sizes;
  product_grid grid;
} blocked_matmul;

static blocked_product matrix_product(const etude_stage_call *call, const void *context,
                                      int64_t index) {
  const matmul_sizes *sizes = context;
  const etude_task *task = call->stage->task;
  const float *a = (const float *)call->arguments.in[0] + matrix_offset(&task->in[0].layout, index);
  const float *b = (const float *)call->arguments.in[1] + matrix_offset(&task->in[1].layout, index);
  const float *y = (const float *)call->arguments.out[0] + index * sizes->rows * sizes->columns;
  return (blocked_product){
      .shape = {sizes->rows, sizes->columns, sizes->depth},
      .y = plain_operand(y, sizes->columns, 1),
      .a = plain_operand(a, sizes->a_row, sizes->a_depth),
      .b = plain_operand(b, sizes->b_depth, sizes->b_column),
      .bias = has_input(task, 2) ? call->arguments.in[2] : NULL,
  };
}

static etude_status run(const etude_stage_call *call) {
  const blocked_matmul *plan = call->stage->state;
  ETUDE_ISA_NAME(run_products)(call, plan->grid, matrix_product, &plan->sizes);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_blocked_matmul)(etude_cpu *cpu, etude_stage *stage) {
  const matmul_sizes sizes = matmul_sizes_of(stage->task);
  const product_shape shape = {sizes.rows, sizes.columns, sizes.depth};
  stage->nanoseconds = matmul_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->run = run;
  const blocked_matmul plan = {
      .sizes = sizes,
      .grid = sizes.batch == 1 ? ETUDE_ISA_NAME(plan_one_product)(cpu, stage, shape)
                               : ETUDE_ISA_NAME(plan_products)(cpu, stage, sizes.batch, shape),
  };
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}
