/* Convolution and its gradients by oneDNN, a chunk of images to each call. A stage has one
 * primitive, so the chunk divides the batch; if the stage streams, it is one image. */
#include "cpu/onednn/onednn.h"
#include "cpu/onednn/primitive.h"

enum {
  /** A call's passes over the weights take about as long as convolving this many pixels. */
  CALL_PIXELS = 32,
  /** Threads add up partial gradients in pieces of this many floats. */
  SUM_PIECE = 16 * 1024,
};

typedef struct library_conv {
  etude_primitive *primitive;
  int64_t chunks;
  int lanes;        /* of `run`'s weight gradient */
  size_t sum_bytes; /* a packed weight gradient, then the bias's */
} library_conv;

/** Where chunk `index` starts in an image operand. */
static const char *chunk_at(const library_conv *plan, const void *first,
                            const etude_operand *operand, int64_t index) {
  const int64_t *shape = operand->layout.shape;
  const int64_t elements = plan->primitive->problem.conv.batch * shape[1] * shape[2] * shape[3];
  return (const char *)first +
         (size_t)(index * elements) * etude_dtype_bytes(operand->layout.dtype);
}

static etude_status pack_weights(const etude_stage_call *call) {
  const library_conv *plan = call->stage->state;
  if (etude_primitive_repack(plan->primitive, call->shared, call->arguments.in[1], call->scratch))
    return ETUDE_OK;
  return etude_primitive_failure(call->cpu);
}

static bool convolve_chunk(const etude_stage_call *call, int64_t index, char *scratch) {
  const library_conv *plan = call->stage->state;
  const etude_task *task = call->stage->task;
  const char *source = chunk_at(plan, call->arguments.in[0], &task->in[0], index);
  const char *target = chunk_at(plan, call->arguments.out[0], &task->out[0], index);
  const bool forward = task->kernel == ETUDE_KERNEL_CONV;
  const etude_primitive_operands operands = {
      .x = forward ? source : target,
      .weights = call->shared,
      .bias = has_input(task, 2) ? call->arguments.in[2] : NULL,
      .y = forward ? target : source,
  };
  return etude_primitive_run(plan->primitive, operands, scratch);
}

static bool stream_conv(const etude_stage_call *call, etude_tile tile) {
  for (int64_t image = 0; image < tile.rows; image++) {
    if (!convolve_chunk(call, image, call->scratch)) return false;
  }
  return true;
}

static void convolve_part(void *context, int64_t index, int worker) {
  etude_primitive_job *job = context;
  if (!convolve_chunk(job->call, index, worker_scratch(job->call, worker))) job->failed = true;
}

static etude_status run_conv(const etude_stage_call *call) {
  const library_conv *plan = call->stage->state;
  ETUDE_TRY(pack_weights(call));
  etude_primitive_job job = {.call = call};
  run_parts(call, plan->chunks, convolve_part, &job);
  return job.failed ? etude_primitive_failure(call->cpu) : ETUDE_OK;
}

static void add_floats(float *restrict sums, const float *restrict terms, int64_t count) {
  for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
}

/** The floats of a sum that oneDNN writes. */
static int64_t summed_floats(const library_conv *plan) {
  const etude_problem *problem = &plan->primitive->problem;
  return (int64_t)(plan->primitive->packed_bytes / sizeof(float)) +
         (problem->biased ? problem->conv.y_channels : 0);
}

/** oneDNN overwrites a gradient, so all but a lane's first go through the scratch. */
static bool sum_chunks(const etude_stage_call *call, index_range chunks, bool opens, char *sum,
                       char *scratch) {
  const library_conv *plan = call->stage->state;
  const etude_task *task = call->stage->task;
  for (int64_t i = 0; i < chunks.count; i++) {
    char *target = opens && i == 0 ? sum : scratch + plan->primitive->scratch_bytes;
    const etude_primitive_operands operands = {
        .x = chunk_at(plan, call->arguments.in[1], &task->in[1], chunks.first + i),
        .weights = target,
        .bias = has_output(task, 1) ? target + plan->primitive->packed_bytes : NULL,
        .y = chunk_at(plan, call->arguments.in[0], &task->in[0], chunks.first + i),
    };
    if (!etude_primitive_run(plan->primitive, operands, scratch)) return false;
    if (target != sum) add_floats((float *)sum, (const float *)target, summed_floats(plan));
  }
  return true;
}

static void add_lanes(const library_conv *plan, char *sums, int lanes, index_range floats) {
  for (int lane = 1; lane < lanes; lane++) {
    const float *terms = (const float *)(sums + (size_t)lane * plan->sum_bytes);
    add_floats((float *)sums + floats.first, terms + floats.first, floats.count);
  }
}

static bool write_gradients(const etude_stage_call *call, const char *sum) {
  const etude_primitive *primitive = ((const library_conv *)call->stage->state)->primitive;
  const etude_problem *problem = &primitive->problem;
  const float *bias = (const float *)(sum + primitive->packed_bytes);
  for (int64_t i = 0; problem->biased && i < problem->conv.y_channels; i++)
    etude_store_real((etude_dtype)problem->dtype, call->arguments.out[1], i, bias[i]);
  return etude_primitive_repack(primitive, call->arguments.out[0], sum, call->scratch);
}

static void sum_lane(void *context, int64_t lane, int worker) {
  etude_primitive_job *job = context;
  const library_conv *plan = job->call->stage->state;
  char *sum = (char *)job->call->shared + (size_t)lane * plan->sum_bytes;
  const index_range chunks = even_piece(plan->chunks, plan->lanes, lane);
  if (!sum_chunks(job->call, chunks, true, sum, worker_scratch(job->call, worker)))
    job->failed = true;
}

static void add_piece(void *context, int64_t index, int worker) {
  (void)worker;
  const etude_stage_call *call = ((etude_primitive_job *)context)->call;
  const library_conv *plan = call->stage->state;
  const int64_t first = index * SUM_PIECE;
  const index_range floats = {first, etude_least(SUM_PIECE, summed_floats(plan) - first)};
  add_lanes(plan, call->shared, plan->lanes, floats);
}

static etude_status run_weight_grad(const etude_stage_call *call) {
  const library_conv *plan = call->stage->state;
  etude_primitive_job job = {.call = call};
  run_parts(call, plan->lanes, sum_lane, &job);
  if (job.failed) return etude_primitive_failure(call->cpu);
  run_parts(call, etude_divide_up(summed_floats(plan), SUM_PIECE), add_piece, &job);
  return write_gradients(call, call->shared) ? ETUDE_OK : etude_primitive_failure(call->cpu);
}

static void discard(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  etude_primitive_release(((library_conv *)stage->state)->primitive);
}

/** The divisor of the batch with which the busiest thread finishes first. */
static int64_t chunk_images(const conv_sizes *sizes, int64_t threads) {
  int64_t best = 1;
  int64_t best_time = INT64_MAX;
  for (int64_t images = 1; images <= sizes->batch; images++) {
    if (sizes->batch % images) continue;
    const int64_t pixels = images * sizes->height.y * sizes->width.y;
    const int64_t time = etude_divide_up(sizes->batch / images, threads) * (pixels + CALL_PIXELS);
    if (time >= best_time) continue;
    best = images;
    best_time = time;
  }
  return best;
}

etude_status etude_onednn_plan_conv(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const conv_sizes sizes = conv_sizes_of(task);
  const etude_dtype dtype = task->out[0].layout.dtype;
  const int64_t threads = etude_ways(cpu);
  const bool sums = task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  const bool cached =
      (size_t)conv_weights(&sizes) * etude_dtype_bytes(dtype) <= CACHED_WEIGHT_BYTES;
  const bool streams = cached && !sums && sizes.height.y * sizes.width.y >= CALL_PIXELS;

  etude_problem problem = {task->kernel, dtype, has_input(task, 2) || has_output(task, 1),
                           .conv = sizes};
  problem.conv.batch = streams ? 1 : chunk_images(&sizes, threads);
  etude_primitive *primitive = NULL;
  etude_status status = etude_primitive_acquire(cpu, &problem, &primitive);
  if (primitive) status = etude_stage_keep(cpu, stage, NULL, sizeof(library_conv));
  if (status || !primitive) {
    etude_primitive_release(primitive);
    return status;
  }

  library_conv *plan = stage->state;
  plan->primitive = primitive;
  plan->chunks = sizes.batch / problem.conv.batch;
  stage->discard = discard;
  stage->nanoseconds = conv_multiplies(&sizes) / LIBRARY_MULTIPLIES_PER_NANOSECOND;
  stage->scratch_bytes = primitive->scratch_bytes;
  if (sums) {
    plan->lanes = (int)etude_least(threads, plan->chunks);
    plan->sum_bytes = float_bytes(summed_floats(plan));
    stage->shared_bytes = (size_t)plan->lanes * plan->sum_bytes;
    if (plan->chunks > plan->lanes) stage->scratch_bytes += plan->sum_bytes;
    stage->run = run_weight_grad;
    return ETUDE_OK;
  }
  stage->shared_bytes = primitive->packed_bytes;
  stage->run = run_conv;
  if (!streams) return ETUDE_OK;
  stage->begin = pack_weights;
  stage->stream = stream_conv;
  etude_stage_slice(stage, sizes.batch, ETUDE_FIRST, ETUDE_FIRST);
  return ETUDE_OK;
}
