/* Frames let operators be written as formulas, without a check and a release after each call.
 *
 * Every operator is called inside a frame, borrows its inputs, and returns a value that the frame
 * owns. On failure it returns the invalid tensor, never NULL, and all later operators in the frame
 * do the same at once. Closing the frame releases its values and returns the first failure:
 *
 *   const etude_frame frame = etude_frame_open(ctx);
 *   etude_tensor *y = etude_add(ctx, etude_matmul(ctx, x, w), b);
 *   return etude_frame_return(ctx, frame, y, out);
 */
#ifndef ETUDE_TENSOR_FRAME_H
#define ETUDE_TENSOR_FRAME_H

#include "tensor/tensor.h"

typedef struct etude_frames {
  ETUDE_LIST(etude_tensor *) values;
  int depth;
  etude_status failure;
  etude_tensor invalid;
} etude_frames;

typedef struct etude_frame {
  size_t first_value;
  bool grad_enabled; /* restored on closing, so code in a frame may switch it off */
} etude_frame;

/** Frames nest, and a failure lasts until the outermost closes. That one runs a full tape. */
etude_frame etude_frame_open(etude_context *ctx);

etude_status etude_frame_close(etude_context *ctx, etude_frame frame);

/** Closes the frame. On success the caller owns *out, a reference to `value`. */
etude_status etude_frame_return(etude_context *ctx, etude_frame frame, etude_tensor *value,
                                etude_tensor **out);

bool etude_failed(const etude_context *ctx);
etude_tensor *etude_invalid(etude_context *ctx);

/** Fails the frame for a bad argument, unless it has failed already. Returns the invalid tensor. */
etude_tensor *etude_reject(etude_context *ctx, const char *format, ...) ETUDE_PRINTF(2, 3);

/** Fails the frame with a status that is explained already; ETUDE_OK changes nothing. Returns the
 *  invalid tensor. */
etude_tensor *etude_abandon(etude_context *ctx, etude_status status);

#endif
