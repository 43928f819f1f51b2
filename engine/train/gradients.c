/* A batch's gradients, summed over its microbatches.
 *
 * A loss is a mean with a count. Each microbatch's gradient is weighted by its count, and the sum
 * is divided by the total, so the result is that of one big batch. Other ranks' microbatches count
 * in the same way. Counts stay on the device. */
#include "ops/rules.h"
#include "train/parts.h"

typedef struct batch_sums {
  int64_t pieces, rows;
  bool is_whole; /* it has one microbatch, on one rank */
  double loss_scale;
  etude_tensor *loss, *count; /* weighted, and divided by `rows` to stay near 1 */
} batch_sums;

static void accumulate(etude_context *ctx, etude_tensor **total, etude_tensor *part) {
  if (*total) part = etude_add(ctx, *total, part);
  if (!etude_failed(ctx)) etude_tensor_store(ctx, total, part);
}

/* Returns the gradient that the loss starts from, or NULL for 1. */
static etude_tensor *weigh(etude_context *ctx, etude_tensor *loss, int64_t rows, batch_sums *sums) {
  const etude_layout scalar = etude_row_major(ETUDE_FLOAT32, 0, NULL);
  if (sums->is_whole && sums->loss_scale == 1) return NULL;
  if (sums->is_whole)
    return etude_full(ctx, etude_dense_like(&loss->layout, ETUDE_FLOAT32, loss->layout.shape),
                      etude_real(ctx, sums->loss_scale));

  etude_tensor *count =
      loss->count ? loss->count : etude_full(ctx, scalar, etude_integer(ctx, rows));
  etude_tensor *weight = etude_div(ctx, count, etude_integer(ctx, sums->rows));
  if (ctx->ranks.is_filler) weight = etude_zeros_like(ctx, &weight->layout);
  accumulate(ctx, &sums->count, weight);
  etude_tensor *value = etude_cast(ctx, etude_reshape(ctx, loss, 0, NULL), weight->layout.dtype);
  accumulate(ctx, &sums->loss, etude_mul(ctx, value, weight));
  etude_tensor *seed = etude_mul(ctx, weight, etude_real(ctx, sums->loss_scale));
  return etude_reshape(ctx, seed, loss->layout.rank, loss->layout.shape);
}

static etude_status backward(etude_loop *loop, int64_t rows, bool is_last, batch_sums *sums) {
  etude_context *ctx = loop->state.ctx;
  etude_tensor *loss = loop->state.loss;
  if (!loss || !loss->requires_grad)
    return etude_loop_refuse(loop, "the loss depends on no parameter that requires a gradient; "
                                   "was something detached, frozen, or computed under no_grad?");

  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  etude_tensor *seed = weigh(ctx, loss, rows, sums);
  if (ctx->ranks.size > 1) {
    ETUDE_TRY(etude_frame_return(ctx, frame, seed, &seed));
    const etude_status status = etude_loop_reduce_backward(loop, seed, is_last);
    etude_tensor_release(ctx, seed);
    return status;
  }
  if (!etude_failed(ctx)) etude_abandon(ctx, etude_backward(ctx, loss, seed));
  ETUDE_TRY(etude_frame_close(ctx, frame));

  /* Surgery can come at any event. Its new parameters show here, at no cost to a steady step. */
  return ctx->met_new_leaf ? etude_loop_act(loop, ETUDE_ACTION_BIND) : ETUDE_OK;
}

static etude_status run_microbatch(etude_loop *loop, int64_t rows, bool is_last, batch_sums *sums) {
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BEFORE_FORWARD));
  ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_FORWARD));
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_AFTER_FORWARD));

  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BEFORE_LOSS));
  ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_LOSS));
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_AFTER_LOSS));

  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BEFORE_BACKWARD));
  ETUDE_TRY(backward(loop, rows, is_last, sums));
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_AFTER_BACKWARD));
  return loop->state.replay || !rows ? ETUDE_OK : etude_loop_act(loop, ETUDE_ACTION_MEASURE);
}

/* A parameter may be in several optimizers, and must be divided once. */
static bool comes_earlier(const etude_loop *loop, size_t optimizer, const etude_tensor *tensor) {
  for (size_t o = 0; o < optimizer; o++)
    for (size_t i = 0; i < loop->optimizers.items[o]->parameters.count; i++)
      if (loop->optimizers.items[o]->parameters.items[i].tensor == tensor) return true;
  return false;
}

static etude_tensor *over_ranks(etude_context *ctx, etude_tensor *own) {
  return ctx->ranks.size > 1 ? etude_all_reduce(ctx, own, ETUDE_REDUCE_SUM) : own;
}

static etude_status divide_by_total(etude_loop *loop, const batch_sums *sums) {
  if (sums->is_whole && sums->loss_scale == 1) return ETUDE_OK;
  etude_context *ctx = loop->state.ctx;
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;

  etude_tensor *factor = etude_real(ctx, 1 / sums->loss_scale);
  if (sums->count) {
    etude_tensor *weight = over_ranks(ctx, sums->count);
    etude_tensor *total = etude_count_as_divisor(ctx, weight);
    etude_tensor *loss = etude_div(ctx, over_ranks(ctx, sums->loss), total);
    etude_tensor *count = etude_mul(ctx, weight, etude_integer(ctx, sums->rows));
    if (!etude_failed(ctx)) {
      etude_tensor_store(ctx, &loss->count, count);
      etude_tensor_store(ctx, &loop->state.loss, loss);
    }
    factor = etude_div(ctx, factor, total);
  }
  for (size_t o = 0; o < loop->optimizers.count; o++) {
    const etude_optimizer *optimizer = loop->optimizers.items[o];
    for (size_t i = 0; i < optimizer->parameters.count; i++) {
      const etude_tensor *tensor = optimizer->parameters.items[i].tensor;
      if (tensor->grad && !comes_earlier(loop, o, tensor))
        etude_update(ctx, ETUDE_MAP_MUL, tensor->grad, factor);
    }
  }
  return etude_frame_close(ctx, frame);
}

static etude_status run_microbatches(etude_loop *loop, batch_sums *sums) {
  for (int64_t index = 0; index < sums->pieces; index++) {
    /* Run now, so that all middle microbatches share one small plan. Commits still wait. */
    if (index > 0) ETUDE_TRY(etude_tape_run(loop->state.ctx));
    int64_t rows = 0;
    ETUDE_TRY(etude_loop_select(loop, index, &rows));
    ETUDE_TRY(run_microbatch(loop, rows, index + 1 == sums->pieces, sums));
  }
  ETUDE_TRY(etude_loop_select(loop, ETUDE_WHOLE_BATCH, NULL));
  return divide_by_total(loop, sums);
}

etude_status etude_loop_compute_gradients(etude_loop *loop, int64_t pieces, int64_t rows) {
  etude_context *ctx = loop->state.ctx;
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BEFORE_TRAIN_BATCH));
  for (size_t i = 0; i < loop->optimizers.count; i++)
    etude_optimizer_zero_grad(ctx, loop->optimizers.items[i]);

  const bool scales = loop->state.precision == ETUDE_FLOAT16;
  batch_sums sums = {
      .pieces = pieces,
      .rows = rows,
      .is_whole = pieces == 1 && ctx->ranks.size == 1,
      .loss_scale = scales ? loop->progress.loss_scale : 1,
  };
  ctx->ranks.guards_reductions = true;
  etude_status status = run_microbatches(loop, &sums);
  etude_tensor_release(ctx, sums.loss);
  etude_tensor_release(ctx, sums.count);
  if (!status) status = etude_loop_raise(loop, ETUDE_EVENT_AFTER_TRAIN_BATCH);
  ctx->ranks.guards_reductions = false;
  return status;
}
