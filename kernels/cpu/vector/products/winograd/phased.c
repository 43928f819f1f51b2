/* Winograd's convolution for weights that outgrow the cache. The batch's patches are taken a chunk
 * at a time through three phases, each on all threads: in, the planes' blocked products, and out.
 */
#include "cpu/vector/products/bias_grad.h"
#include "cpu/vector/products/blocked/product.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/winograd/transforms.h"

/** Enough patches to repay packing the weights, and few enough to stay in the last cache. */
enum { LEAST_CHUNK = 256, CHUNK_A_THREAD = 32, PARTS_A_THREAD = 4 };

typedef struct phased_winograd {
  winograd_shape shape;
  int64_t patches, chunks, chunk_patches;
  int64_t filters, filter_channels; /* of y and of x */
  int64_t parts;                    /* of a transform */
  product_grid grid;
} phased_winograd;

typedef struct chunk_job {
  const etude_stage_call *call;
  const phased_winograd *plan;
  winograd_planes source, target, weights;
  const float *zeros;
  index_range patches;
} chunk_job;

/** Lays out shared memory, and returns the floats that come before the zeros. */
static int64_t plane_floats(const phased_winograd *plan, chunk_job *job) {
  job->source.stride = plane_stride(plan->chunk_patches, plan->shape.inputs);
  job->target.stride = plane_stride(plan->chunk_patches, plan->shape.outputs);
  job->weights.stride = plane_stride(plan->filters, plan->filter_channels);
  return PLANES * (job->source.stride + job->target.stride + job->weights.stride);
}

static chunk_job open_job(const etude_stage_call *call) {
  chunk_job job = {.call = call, .plan = call->stage->state};
  float *zeros = (float *)call->shared + plane_floats(job.plan, &job);
  job.source.first = call->shared;
  job.target.first = job.source.first + PLANES * job.source.stride;
  job.weights.first = job.target.first + PLANES * job.target.stride;
  job.zeros = memset(zeros, 0, sizeof(float) * (size_t)zero_floats(&job.plan->shape));
  return job;
}

static winograd_planes from_row(winograd_planes planes, int64_t row, int64_t channels) {
  return (winograd_planes){planes.first + row * channels, planes.stride};
}

/** A part's patches, and the rows of the planes that are theirs. */
static chunk_job part_of_chunk(const chunk_job *job, int64_t index) {
  const index_range rows = even_piece(job->patches.count, job->plan->parts, index);
  chunk_job part = *job;
  part.patches = (index_range){job->patches.first + rows.first, rows.count};
  part.source = from_row(job->source, rows.first, job->plan->shape.inputs);
  part.target = from_row(job->target, rows.first, job->plan->shape.outputs);
  return part;
}

static void transform_filters(void *context, int64_t index, int worker) {
  (void)worker;
  const chunk_job *job = context;
  const phased_winograd *plan = job->plan;
  const index_range filters = even_piece(plan->filters, plan->parts, index);
  const winograd_planes to = from_row(job->weights, filters.first, plan->filter_channels);
  ETUDE_ISA_NAME(transform_weights)(&plan->shape, to, job->call->arguments.in[1], filters);
}

static void restore_filters(void *context, int64_t index, int worker) {
  (void)worker;
  const chunk_job *job = context;
  const phased_winograd *plan = job->plan;
  const index_range filters = even_piece(plan->filters, plan->parts, index);
  const winograd_planes from = from_row(job->weights, filters.first, plan->filter_channels);
  ETUDE_ISA_NAME(restore_weights)(&plan->shape, job->call->arguments.out[0], from, filters);
}

static void transform_patches(void *context, int64_t index, int worker) {
  (void)worker;
  const chunk_job part = part_of_chunk(context, index);
  const float *source = part.call->arguments.in[0];
  ETUDE_ISA_NAME(transform_source)
  (&part.plan->shape, part.source, source, part.patches, part.zeros);
}

static void restore_patches(void *context, int64_t index, int worker) {
  (void)worker;
  const chunk_job part = part_of_chunk(context, index);
  const winograd_shape *shape = &part.plan->shape;
  const etude_arguments *arguments = &part.call->arguments;
  const float *bias = has_input(part.call->stage->task, 2) ? arguments->in[2] : NULL;
  ETUDE_ISA_NAME(restore_target)(shape, arguments->out[0], part.target, part.patches, bias);
}

static void transform_both(void *context, int64_t index, int worker) {
  (void)worker;
  const chunk_job part = part_of_chunk(context, index);
  const winograd_shape *shape = &part.plan->shape;
  const void *const *in = part.call->arguments.in;
  ETUDE_ISA_NAME(transform_gradient)(shape, part.target, in[0], part.patches, part.zeros);
  ETUDE_ISA_NAME(transform_source)(shape, part.source, in[1], part.patches, part.zeros);
}

static const float *plane_at(winograd_planes planes, int64_t index) {
  return planes.first + index * planes.stride;
}

static blocked_product weigh_plane(const etude_stage_call *call, const void *context,
                                   int64_t plane) {
  (void)call;
  const chunk_job *job = context;
  const winograd_shape *shape = &job->plan->shape;
  const float *weights = plane_at(job->weights, plane);
  return (blocked_product){
      .shape = {job->patches.count, shape->outputs, shape->inputs},
      .y = plain_operand(plane_at(job->target, plane), shape->outputs, 1),
      .a = plain_operand(plane_at(job->source, plane), shape->inputs, 1),
      .b = shape->flipped ? plain_operand(weights, shape->outputs, 1)
                          : plain_operand(weights, 1, shape->inputs),
  };
}

static blocked_product correlate_plane(const etude_stage_call *call, const void *context,
                                       int64_t plane) {
  (void)call;
  const chunk_job *job = context;
  const winograd_shape *shape = &job->plan->shape;
  return (blocked_product){
      .shape = {shape->outputs, shape->inputs, job->patches.count},
      .y = plain_operand(plane_at(job->weights, plane), shape->inputs, 1),
      .a = plain_operand(plane_at(job->target, plane), 1, shape->outputs),
      .b = plain_operand(plane_at(job->source, plane), shape->inputs, 1),
      .adds = job->patches.first > 0,
  };
}

static etude_status run_conv(const etude_stage_call *call) {
  chunk_job job = open_job(call);
  const phased_winograd *plan = job.plan;
  run_parts(call, plan->parts, transform_filters, &job);
  for (int64_t chunk = 0; chunk < plan->chunks; chunk++) {
    job.patches = even_piece(plan->patches, plan->chunks, chunk);
    run_parts(call, plan->parts, transform_patches, &job);
    ETUDE_ISA_NAME(run_products)(call, plan->grid, weigh_plane, &job);
    run_parts(call, plan->parts, restore_patches, &job);
  }
  return ETUDE_OK;
}

static etude_status run_weight_grad(const etude_stage_call *call) {
  chunk_job job = open_job(call);
  const phased_winograd *plan = job.plan;
  for (int64_t chunk = 0; chunk < plan->chunks; chunk++) {
    job.patches = even_piece(plan->patches, plan->chunks, chunk);
    run_parts(call, plan->parts, transform_both, &job);
    ETUDE_ISA_NAME(run_products)(call, plan->grid, correlate_plane, &job);
  }
  run_parts(call, plan->parts, restore_filters, &job);
  if (has_output(call->stage->task, 1)) ETUDE_ISA_NAME(run_bias_grad)(call);
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_phased_winograd)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const winograd_shape shape = ETUDE_ISA_NAME(winograd_shape_of)(stage->task);
  const bool sums = stage->task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  stage->nanoseconds = conv_multiplies(&sizes) / (2 * MULTIPLIES_PER_NANOSECOND);
  stage->run = sums ? run_weight_grad : run_conv;

  phased_winograd plan = {
      .shape = shape,
      .patches = shape.batch * patches_an_image(&shape),
      .filters = sizes.y_channels,
      .filter_channels = sizes.x_channels,
      .parts = PARTS_A_THREAD * useful_threads(cpu, stage),
  };
  const int64_t wanted = etude_greatest(LEAST_CHUNK, CHUNK_A_THREAD * useful_ways(cpu, stage));
  plan.chunks = etude_greatest(plan.patches / wanted, 1);
  plan.chunk_patches = etude_divide_up(plan.patches, plan.chunks);
  const product_shape product =
      sums ? (product_shape){shape.outputs, shape.inputs, plan.chunk_patches}
           : (product_shape){plan.chunk_patches, shape.outputs, shape.inputs};
  plan.grid = ETUDE_ISA_NAME(plan_products)(cpu, stage, PLANES, product);
  stage->shared_bytes = float_bytes(plane_floats(&plan, &(chunk_job){0}) + zero_floats(&shape));
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}
