#include "ops/rules.h"

enum { X, MEAN, VARIANCE, WEIGHT, BIAS };

static const etude_op moments_op = {.name = "batch_norm", .kernel = ETUDE_KERNEL_MOMENTS};
static const etude_op running_op = {.name = "batch_norm", .kernel = ETUDE_KERNEL_RUNNING_MOMENTS};
static const etude_op sums_op = {.name = "batch_norm's gradient",
                                 .kernel = ETUDE_KERNEL_BATCH_NORM_SUMS};
static const etude_op grad_op = {.name = "batch_norm's gradient",
                                 .kernel = ETUDE_KERNEL_BATCH_NORM_GRAD};

static etude_tensor *new_statistic(etude_context *ctx, const etude_tensor *x) {
  const etude_dtype dtype = etude_statistic_type(x->layout.dtype);
  return etude_new(ctx, etude_row_major(dtype, 1, &x->layout.shape[1]));
}

static etude_tensor *new_features(etude_context *ctx, const etude_tensor *x) {
  return etude_new(ctx, etude_channels_last(x->layout.dtype, x->layout.rank, x->layout.shape));
}

/* The two sums are also the gradients of the weight and the bias. */
static void record_sums(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                        etude_tensor **din) {
  din[WEIGHT] = new_statistic(ctx, dy);
  din[BIAS] = new_statistic(ctx, dy);
  etude_record(ctx,
               &(etude_call){
                   .op = &sums_op,
                   .in = {dy, node->in[X].value, node->in[MEAN].value, node->in[VARIANCE].value},
                   .out = {din[WEIGHT], din[BIAS]},
                   .scalars = {node->scalars[0]},
               });
}

static void training_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                              etude_tensor **din) {
  dy = etude_as_channels_last(ctx, dy);
  record_sums(ctx, node, dy, din);
  if (!node->edges[X].wanted) return;
  din[X] = etude_record(
      ctx, &(etude_call){
               .op = &grad_op,
               .in = {dy, node->in[X].value, node->in[MEAN].value, node->in[VARIANCE].value,
                      node->in[WEIGHT].value, din[WEIGHT], din[BIAS]},
               .out = {new_features(ctx, dy)},
               .scalars = {node->scalars[0]},
           });
}

/* With fixed statistics the layer only scales and shifts, so its gradient only scales. */
static void frozen_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                            etude_tensor **din) {
  dy = etude_as_channels_last(ctx, dy);
  if (node->in[X].value) record_sums(ctx, node, dy, din);
  if (!node->edges[X].wanted) return;
  etude_tensor *variance = node->in[VARIANCE].value;
  din[X] = etude_record(ctx, &(etude_call){
                                 .op = node->op,
                                 .in = {dy, etude_zeros_like(ctx, &variance->layout), variance,
                                        node->in[WEIGHT].value},
                                 .out = {new_features(ctx, dy)},
                                 .scalars = {node->scalars[0]},
                             });
}

enum { FOR_SUMS = ETUDE_INPUT(X) | ETUDE_INPUT(MEAN) | ETUDE_INPUT(VARIANCE) };

static const etude_op training_op = {
    .name = "batch_norm",
    .kernel = ETUDE_KERNEL_BATCH_NORM,
    .gradient = training_gradient,
    .needs = {[X] = FOR_SUMS | ETUDE_INPUT(WEIGHT), [WEIGHT] = FOR_SUMS, [BIAS] = FOR_SUMS},
};

static const etude_op frozen_op = {
    .name = "batch_norm",
    .kernel = ETUDE_KERNEL_BATCH_NORM,
    .gradient = frozen_gradient,
    .needs =
        {[X] = ETUDE_INPUT(VARIANCE) | ETUDE_INPUT(WEIGHT), [WEIGHT] = FOR_SUMS, [BIAS] = FOR_SUMS},
};

static bool check_running(etude_context *ctx, const etude_batch_norm_options *options) {
  const etude_tensor *mean = options->running_mean;
  const etude_tensor *variance = options->running_var;
  const etude_tensor *tracked = options->batches_tracked;
  if (!mean != !variance || (!mean && !options->training))
    etude_reject(ctx,
                 "batch_norm needs both running_mean and running_var, or neither and training");
  else if (mean && options->training &&
           (mean->layout.dtype != variance->layout.dtype || mean->storage == variance->storage ||
            !etude_is_dense(&mean->layout) || !etude_is_dense(&variance->layout)))
    etude_reject(
        ctx, "batch_norm: the running statistics must be separate, contiguous, and of one type");
  else if (tracked && (tracked->layout.dtype != ETUDE_INT64 || tracked->layout.rank != 0))
    etude_reject(ctx, "batch_norm: num_batches_tracked must be int64[], but is %s",
                 ETUDE_TYPE_OF(tracked));
  return !etude_failed(ctx);
}

static bool check(etude_context *ctx, const etude_tensor *x,
                  const etude_batch_norm_options *options) {
  const int64_t channels = x->layout.shape[1];
  const etude_tensor *model = options->weight ? options->weight : options->running_mean;
  if (x->layout.rank < 2 || channels == 0)
    etude_reject(ctx, "batch_norm needs input of shape [batch, channels, ...], but got %s",
                 ETUDE_TYPE_OF(x));
  else if (model && model->layout.rank == 1 && model->layout.shape[0] != channels)
    etude_reject(ctx, "batch_norm takes %" PRId64 " channels, but its input is %s",
                 model->layout.shape[0], ETUDE_TYPE_OF(x));
  else if (options->training && etude_numel(&x->layout) == channels)
    etude_reject(ctx,
                 "batch_norm needs more than one value a channel in training, but got %s; if "
                 "this is a short last batch, set the loader's drop_last",
                 ETUDE_TYPE_OF(x));
  return etude_require_float(ctx, "batch_norm", x) &&
         etude_require_vector(ctx, "batch_norm", "weight", options->weight, channels) &&
         etude_require_vector(ctx, "batch_norm", "bias", options->bias, channels) &&
         etude_require_vector(ctx, "batch_norm", "running_mean", options->running_mean, channels) &&
         etude_require_vector(ctx, "batch_norm", "running_var", options->running_var, channels) &&
         check_running(ctx, options);
}

static void measure(etude_context *ctx, etude_call *call, const etude_batch_norm_options *options) {
  etude_tensor *x = call->in[X];
  etude_tensor *mean = call->in[MEAN] = new_statistic(ctx, x);
  etude_tensor *variance = call->in[VARIANCE] = new_statistic(ctx, x);
  etude_record(ctx, &(etude_call){.op = &moments_op, .in = {x}, .out = {mean, variance}});
  if (etude_failed(ctx) || !options->running_mean || etude_numel(&x->layout) == 0) return;

  const double count = (double)etude_numel(&x->layout) / (double)x->layout.shape[1];
  etude_record_commit(
      ctx, &(etude_call){
               .op = &running_op,
               .in = {mean, variance},
               .out = {options->running_mean, options->running_var, options->batches_tracked},
               .scalars = {{options->momentum}, {count / (count - 1)}},
           });
}

etude_tensor *etude_batch_norm(etude_context *ctx, etude_tensor *x,
                               const etude_batch_norm_options *options) {
  if (!check(ctx, x, options)) return etude_invalid(ctx);
  const etude_dtype dtype = x->layout.dtype;
  etude_call call = {.op = options->training ? &training_op : &frozen_op,
                     .scalars = {{options->eps}}};
  call.in[WEIGHT] = etude_as_statistic(ctx, options->weight, dtype);
  call.in[BIAS] = etude_as_statistic(ctx, options->bias, dtype);
  call.in[X] = etude_as_channels_last(ctx, x);
  if (options->training) {
    measure(ctx, &call, options);
  } else {
    call.in[MEAN] = etude_as_statistic(ctx, etude_detach(ctx, options->running_mean), dtype);
    call.in[VARIANCE] = etude_as_statistic(ctx, etude_detach(ctx, options->running_var), dtype);
  }
  call.out[0] = new_features(ctx, x);
  return etude_record(ctx, &call);
}
