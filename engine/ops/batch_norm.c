#include "distributed/collectives.h"
#include "ops/rules.h"

enum { X, MEAN, VARIANCE, WEIGHT, BIAS };

/* The last two are set if it is synchronized. The kernel reads only the first. */
enum { EPS, IS_SYNCHRONIZED, OWN_COUNT };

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
                   .scalars = {node->scalars[EPS]},
               });
}

/* Replaces two vectors by their sums over the ranks, in float64, and returns that of `count`. */
static etude_tensor *sum_over_ranks(etude_context *ctx, etude_tensor *pair[2], double count) {
  const int64_t channels = pair[0]->layout.shape[0];
  etude_tensor *const pieces[] = {
      etude_cast(ctx, pair[0], ETUDE_FLOAT64),
      etude_cast(ctx, pair[1], ETUDE_FLOAT64),
      etude_full(ctx, etude_row_major(ETUDE_FLOAT64, 1, &(int64_t){1}), etude_real(ctx, count)),
  };
  etude_tensor *sums =
      etude_all_reduce(ctx, etude_cat(ctx, pieces, ETUDE_COUNT_OF(pieces), 0), ETUDE_REDUCE_SUM);
  for (int i = 0; i < 2; i++) pair[i] = etude_slice(ctx, sums, 0, i * channels, channels, 1);
  return etude_slice(ctx, sums, 0, 2 * channels, 1, 1);
}

/* The kernel divides the sums by this rank's count, where that of all ranks is meant. */
static void share_sums(etude_context *ctx, etude_tensor *sums[2], double own_count) {
  const etude_dtype dtype = sums[0]->layout.dtype;
  etude_tensor *count = sum_over_ranks(ctx, sums, own_count);
  etude_tensor *share = etude_div(ctx, etude_real(ctx, own_count), count);
  for (int i = 0; i < 2; i++) sums[i] = etude_cast(ctx, etude_mul(ctx, sums[i], share), dtype);
}

static void training_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                              etude_tensor **din) {
  dy = etude_as_channels_last(ctx, dy);
  record_sums(ctx, node, dy, din);
  if (!node->edges[X].wanted) return;
  etude_tensor *sums[] = {din[WEIGHT], din[BIAS]};
  if (node->scalars[IS_SYNCHRONIZED].integer) share_sums(ctx, sums, node->scalars[OWN_COUNT].real);
  din[X] = etude_record(
      ctx, &(etude_call){
               .op = &grad_op,
               .in = {dy, node->in[X].value, node->in[MEAN].value, node->in[VARIANCE].value,
                      node->in[WEIGHT].value, sums[0], sums[1]},
               .out = {etude_new_channels_last(ctx, &dy->layout)},
               .scalars = {node->scalars[EPS]},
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
                                 .out = {etude_new_channels_last(ctx, &dy->layout)},
                                 .scalars = {node->scalars[EPS]},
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

static bool is_synchronized(const etude_context *ctx, const etude_batch_norm_options *options) {
  return options->synchronized && ctx->ranks.size > 1;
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
  else if (options->training && etude_numel(&x->layout) == channels &&
           !is_synchronized(ctx, options))
    etude_reject(ctx,
                 "batch_norm needs more than one value a channel in training, but got %s; if "
                 "this is a short last batch, set the loader's drop_last%s",
                 ETUDE_TYPE_OF(x),
                 ctx->ranks.size == 1 ? ""
                                      : "; if it is this rank's share of a batch, set "
                                        "sync_batch_norm in the Trainer's parallelism_config");
  return etude_require_float(ctx, "batch_norm", x) &&
         etude_require_vector(ctx, "batch_norm", "weight", options->weight, channels) &&
         etude_require_vector(ctx, "batch_norm", "bias", options->bias, channels) &&
         etude_require_vector(ctx, "batch_norm", "running_mean", options->running_mean, channels) &&
         etude_require_vector(ctx, "batch_norm", "running_var", options->running_var, channels) &&
         check_running(ctx, options);
}

/* Makes the call's statistics those of all ranks, and returns their unbiased variance. In float64
 * the mean of the squares loses nothing that float32 had. */
static etude_tensor *share_moments(etude_context *ctx, etude_call *call, double own_count) {
  const etude_dtype dtype = call->in[MEAN]->layout.dtype;
  call->scalars[IS_SYNCHRONIZED].integer = true;
  call->scalars[OWN_COUNT].real = own_count;
  etude_tensor *weight = etude_real(ctx, own_count);
  etude_tensor *mean = etude_cast(ctx, call->in[MEAN], ETUDE_FLOAT64);
  etude_tensor *square = etude_add(ctx, call->in[VARIANCE], etude_mul(ctx, mean, mean));
  etude_tensor *sums[] = {etude_mul(ctx, mean, weight), etude_mul(ctx, square, weight)};
  etude_tensor *count = sum_over_ranks(ctx, sums, own_count);

  mean = etude_div(ctx, sums[0], count);
  square = etude_sub(ctx, etude_div(ctx, sums[1], count), etude_mul(ctx, mean, mean));
  etude_tensor *variance = etude_map(ctx, ETUDE_MAP_RELU, square, NULL, NULL);
  call->in[MEAN] = etude_cast(ctx, mean, dtype);
  call->in[VARIANCE] = etude_cast(ctx, variance, dtype);
  etude_tensor *freedom = etude_sub(ctx, count, etude_real(ctx, 1));
  return etude_cast(ctx, etude_div(ctx, etude_mul(ctx, variance, count), freedom), dtype);
}

static void measure(etude_context *ctx, etude_call *call, const etude_batch_norm_options *options) {
  etude_tensor *x = call->in[X];
  call->in[MEAN] = new_statistic(ctx, x);
  etude_tensor *variance = call->in[VARIANCE] = new_statistic(ctx, x);
  etude_record(ctx, &(etude_call){.op = &moments_op, .in = {x}, .out = {call->in[MEAN], variance}});
  if (etude_failed(ctx)) return;

  const double count = (double)etude_numel(&x->layout) / (double)x->layout.shape[1];
  const bool is_shared = is_synchronized(ctx, options);
  if (is_shared) variance = share_moments(ctx, call, ctx->ranks.is_filler ? 0 : count);
  if (!options->running_mean || (!is_shared && (count == 0 || ctx->ranks.is_filler))) return;
  etude_record_commit(
      ctx, &(etude_call){
               .op = &running_op,
               .in = {call->in[MEAN], variance},
               .out = {options->running_mean, options->running_var, options->batches_tracked},
               .scalars = {{options->momentum}, {is_shared ? 1 : count / (count - 1)}},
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
  call.out[0] = etude_new_channels_last(ctx, &x->layout);
  return etude_record(ctx, &call);
}
