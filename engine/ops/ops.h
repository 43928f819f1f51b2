/* The operators. Each is called inside a frame and returns one of its values: see tensor/frame.h.
 *
 * Axes count from 0 and must exist; so must the positions given to slice and select. Everything
 * else is checked here, at the call. Messages count axes from 1, as the Lua programmer does. */
#ifndef ETUDE_OPS_H
#define ETUDE_OPS_H

#include "tensor/context.h"
#include "tensor/graph.h"

/* Element-wise. Inputs broadcast, may be numbers, and are promoted to one type. */

/** Inputs beyond the function's own are NULL. */
etude_tensor *etude_map(etude_context *ctx, etude_map_function function, etude_tensor *a,
                        etude_tensor *b, etude_tensor *c);
etude_tensor *etude_add(etude_context *ctx, etude_tensor *a, etude_tensor *b);
etude_tensor *etude_sub(etude_context *ctx, etude_tensor *a, etude_tensor *b);
etude_tensor *etude_mul(etude_context *ctx, etude_tensor *a, etude_tensor *b);
etude_tensor *etude_div(etude_context *ctx, etude_tensor *a, etude_tensor *b);

/** The operator behind each function. */
const etude_op *etude_map_op(etude_map_function function);

/* Copies. A cast or an `as` returns x itself if that will do. */

/** `layout` is dense, and x broadcasts to its shape. */
etude_tensor *etude_copy_as(etude_context *ctx, etude_tensor *x, etude_layout layout);
etude_tensor *etude_clone(etude_context *ctx, etude_tensor *x);
etude_tensor *etude_cast(etude_context *ctx, etude_tensor *x, etude_dtype dtype);
etude_tensor *etude_as_layout(etude_context *ctx, etude_tensor *x, etude_layout layout);
etude_tensor *etude_as_dense(etude_context *ctx, etude_tensor *x);
etude_tensor *etude_as_row_major(etude_context *ctx, etude_tensor *x);
etude_tensor *etude_as_channels_last(etude_context *ctx, etude_tensor *x);

/* In-place writes, which return the target. */

etude_tensor *etude_assign(etude_context *ctx, etude_tensor *target, etude_tensor *source);
/** target = function(target, other), for a function of two inputs. */
etude_tensor *etude_update(etude_context *ctx, etude_map_function function, etude_tensor *target,
                           etude_tensor *other);
/** Gives a leaf new storage of its shape, in another order or type. Its old views stay behind. */
etude_tensor *etude_rearrange(etude_context *ctx, etude_tensor *leaf, etude_layout layout);

/* New tensors. */

etude_tensor *etude_full(etude_context *ctx, etude_layout layout, etude_tensor *number);
etude_tensor *etude_zeros_like(etude_context *ctx, const etude_layout *layout);
/** start + i * step, for i below `count`. Both are numbers. */
etude_tensor *etude_arange(etude_context *ctx, etude_dtype dtype, int64_t count,
                           const etude_tensor *start, const etude_tensor *step);
/** For `a` and `b`, see etude_distribution. `layout` is row-major. */
etude_tensor *etude_draw(etude_context *ctx, etude_layout layout, etude_distribution distribution,
                         etude_scalar a, etude_scalar b);
etude_tensor *etude_randperm(etude_context *ctx, int64_t count);

/* Views, which share x's storage. */

etude_tensor *etude_detach(etude_context *ctx, etude_tensor *x);
/** One size may be -1. Fails if no view can do it. */
etude_tensor *etude_view(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape);
/** Likewise, but copies if it must. */
etude_tensor *etude_reshape(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape);
etude_tensor *etude_permute_axes(etude_context *ctx, etude_tensor *x, const int *axes);
etude_tensor *etude_transpose(etude_context *ctx, etude_tensor *x, int first, int second);
etude_tensor *etude_move_axis(etude_context *ctx, etude_tensor *x, int from, int to);
/** A size of -1 keeps x's. */
etude_tensor *etude_expand(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape);
etude_tensor *etude_unsqueeze(etude_context *ctx, etude_tensor *x, int axis);
/** Drops the axes whose bits are set, which must have size 1. */
etude_tensor *etude_squeeze(etude_context *ctx, etude_tensor *x, unsigned axes);
etude_tensor *etude_slice(etude_context *ctx, etude_tensor *x, int axis, int64_t start,
                          int64_t count, int64_t step);
etude_tensor *etude_select(etude_context *ctx, etude_tensor *x, int axis, int64_t position);

/* Joining. There is at least one piece. */

etude_tensor *etude_cat(etude_context *ctx, etude_tensor *const *pieces, size_t count, int axis);
etude_tensor *etude_stack(etude_context *ctx, etude_tensor *const *pieces, size_t count, int axis);

/* Reductions, over the axes whose bits are set. */

#define ETUDE_ALL_AXES ((1U << ETUDE_MAX_RANK) - 1)

etude_tensor *etude_reduce(etude_context *ctx, etude_reduction reduction, etude_tensor *x,
                           unsigned axes, bool keep_axes);
etude_tensor *etude_variance(etude_context *ctx, etude_tensor *x, unsigned axes, bool keep_axes,
                             int64_t correction);
etude_tensor *etude_arg_reduce(etude_context *ctx, etude_reduction reduction, etude_tensor *x,
                               int axis, bool keep_axis);
/** Undoes a broadcast from `layout`'s shape. */
etude_tensor *etude_sum_to(etude_context *ctx, etude_tensor *x, const etude_layout *layout);

/* Along one axis. */

etude_tensor *etude_argsort(etude_context *ctx, etude_tensor *x, int axis, bool descending);
etude_tensor *etude_scan(etude_context *ctx, etude_tensor *x, int axis, bool product);

/* Indexing by tensors, whose values count from 0. */

etude_tensor *etude_gather(etude_context *ctx, etude_tensor *x, int axis, etude_tensor *index);
etude_tensor *etude_index_select(etude_context *ctx, etude_tensor *x, int axis,
                                 etude_tensor *index);

/** Rows of x, which needs an axis. The axes of `index` take the place of the first. */
etude_tensor *etude_pick_rows(etude_context *ctx, etude_tensor *x, etude_tensor *index);
/** Likewise, of a weight [count, width]. */
etude_tensor *etude_embedding(etude_context *ctx, etude_tensor *ids, etude_tensor *weight);
/** Adds a last axis. Negative labels give zeros. */
etude_tensor *etude_one_hot(etude_context *ctx, etude_tensor *labels, int64_t classes,
                            etude_dtype dtype);

/** How many labels are not `ignore_index`. One out of range is a late error that names `owner`. */
etude_tensor *etude_count_labels(etude_context *ctx, etude_tensor *labels, int64_t classes,
                                 int64_t ignore_index, const char *owner);

/* Layers. Each bias may be NULL. */

etude_tensor *etude_matmul(etude_context *ctx, etude_tensor *a, etude_tensor *b);
etude_tensor *etude_linear(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                           etude_tensor *bias);

/** Reads `stride`, `padding`, `dilation` and `groups`. */
etude_tensor *etude_conv2d(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                           etude_tensor *bias, etude_attributes geometry);

/** These two read `window`, `stride` and `padding`; the second, an etude_averaging `variant`. */
etude_tensor *etude_max_pool2d(etude_context *ctx, etude_tensor *x, etude_attributes geometry);
etude_tensor *etude_avg_pool2d(etude_context *ctx, etude_tensor *x, etude_attributes geometry);
etude_tensor *etude_adaptive_avg_pool2d(etude_context *ctx, etude_tensor *x, const int32_t size[2]);

typedef struct etude_batch_norm_options {
  etude_tensor *weight, *bias;              /* each may be NULL */
  etude_tensor *running_mean, *running_var; /* both may be NULL in training */
  etude_tensor *batches_tracked;            /* may be NULL */
  bool training;
  bool synchronized; /* in training, the statistics are those of all ranks' samples */
  double momentum, eps;
} etude_batch_norm_options;

etude_tensor *etude_batch_norm(etude_context *ctx, etude_tensor *x,
                               const etude_batch_norm_options *options);

/** Over the last axis. With `rms`, the mean is not taken away. `weight` may be NULL. */
etude_tensor *etude_layer_norm(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                               etude_tensor *bias, double eps, bool rms);
etude_tensor *etude_group_norm(etude_context *ctx, etude_tensor *x, int32_t groups,
                               etude_tensor *weight, etude_tensor *bias, double eps);

/** The weight is [inputs, outputs / groups, height, width]. Reads what etude_conv2d reads. */
etude_tensor *etude_conv_transpose2d(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                                     etude_tensor *bias, etude_attributes geometry,
                                     const int32_t output_padding[2]);

etude_tensor *etude_resize(etude_context *ctx, etude_tensor *x, const int32_t size[2],
                           etude_interpolation interpolation);

typedef struct etude_attention_options {
  etude_tensor *mask;   /* [batch, keys], not 0 where a key may be seen; or NULL */
  etude_tensor *slopes; /* ALiBi's, [heads]; or NULL */
  bool causal;
  double scale, dropout;
  uint64_t stream;
} etude_attention_options;

/** Each of the three is [batch, heads, positions, width]: see ETUDE_KERNEL_ATTENTION. */
etude_tensor *etude_attention(etude_context *ctx, etude_tensor *query, etude_tensor *key,
                              etude_tensor *value, const etude_attention_options *options);

/** `stream` names the random stream: see tensor/random.h. */
etude_tensor *etude_dropout(etude_context *ctx, etude_tensor *x, double p, uint64_t stream);

etude_tensor *etude_softmax(etude_context *ctx, etude_tensor *x, int axis, bool logarithm);

/* Losses. A mean carries its count. */

typedef enum etude_loss_reduction {
  ETUDE_LOSS_MEAN,
  ETUDE_LOSS_SUM,
  ETUDE_LOSS_NONE,
} etude_loss_reduction;

/** The classes are on axis 1. `target` holds labels, or has the shape of the logits. `weight` may
 * be NULL. A mean divides by the weighted mass of the targets, and is 0 if there is none. */
etude_tensor *etude_cross_entropy(etude_context *ctx, etude_tensor *logits, etude_tensor *target,
                                  etude_tensor *weight, int64_t ignore_index,
                                  etude_loss_reduction reduction);
etude_tensor *etude_mse_loss(etude_context *ctx, etude_tensor *x, etude_tensor *target,
                             etude_loss_reduction reduction);

#endif
