/* Shape and type rules that several operators share. A check fails the frame, and returns whether
 * the frame is still sound. */
#ifndef ETUDE_OPS_RULES_H
#define ETUDE_OPS_RULES_H

#include "ops/ops.h"

#include <inttypes.h>

/** For messages. */
#define ETUDE_TYPE_OF(tensor) (etude_describe(&(tensor)->layout).text)

/** The type that these operands compute in. NULL ones are skipped. */
etude_dtype etude_common_type(etude_tensor *const *operands, size_t count);

/** The type that sums over data of this type are kept in. */
static inline etude_dtype etude_statistic_type(etude_dtype dtype) {
  return dtype == ETUDE_FLOAT64 ? ETUDE_FLOAT64 : ETUDE_FLOAT32;
}

/** A vector, or NULL, as a kernel takes it beside data of this type. */
etude_tensor *etude_as_statistic(etude_context *ctx, etude_tensor *vector, etude_dtype dtype);

/** An operand of a product, in the context's mixed precision. NULL and float64 stay as they are. */
etude_tensor *etude_in_precision(etude_context *ctx, etude_tensor *x);

/** A loss's count, made safe to divide by: where it is 0, so are the loss and its gradients. */
etude_tensor *etude_count_as_divisor(etude_context *ctx, etude_tensor *count);

/** Widens `shape`'s rank and sizes to cover `other`. False if they cannot be broadcast together. */
bool etude_broadcast_shape(etude_layout *shape, const etude_layout *other);

bool etude_require_float(etude_context *ctx, const char *op, const etude_tensor *x);
bool etude_require_integers(etude_context *ctx, const char *op, const char *role,
                            const etude_tensor *x);

/** `other` may be NULL. */
bool etude_require_same_type(etude_context *ctx, const char *op, const etude_tensor *x,
                             const char *role, const etude_tensor *other);

/** That `vector`, unless it is NULL, is floats of shape [length]. */
bool etude_require_vector(etude_context *ctx, const char *op, const char *role,
                          const etude_tensor *vector, int64_t length);

/** That x has the shape [N, C, H, W], with nothing but N empty; for the second, in floats. */
bool etude_require_image_shape(etude_context *ctx, const char *op, const etude_tensor *x);
bool etude_require_images(etude_context *ctx, const char *op, const etude_tensor *x);

/** That the weight is [`channels`, height, width], where `channels` names two axes. */
bool etude_require_filters(etude_context *ctx, const char *op, const etude_tensor *weight,
                           const char *channels);

/** Channels-last, and as aligned as the back end's convolutions need. Values that were saved go
 *  through it again, since the back end may have changed. Accepts NULL. */
etude_tensor *etude_as_conv_operand(etude_context *ctx, etude_tensor *x);

/** A new tensor of that type and shape, channels-last. */
etude_tensor *etude_new_channels_last(etude_context *ctx, const etude_layout *model);

/** A row-major matrix with one row for each line of x along `axis`. */
etude_tensor *etude_as_rows(etude_context *ctx, etude_tensor *x, int axis);

/** The channels-last result of sliding a window over images. A dilation of 0 counts as 1. */
etude_tensor *etude_new_windowed(etude_context *ctx, const char *op, const etude_tensor *x,
                                 int64_t channels, const etude_attributes *geometry);

#endif
