#include "tensor/loan.h"

#include "tensor/context.h"
#include "tensor/transfer.h"

void etude_loan_end(etude_loan *loan) {
  const etude_loan ended = *loan;
  *loan = (etude_loan){0};
  if (ended.release) ended.release(ended.user);
}

/* From the first element to the last, with any gaps. */
static etude_layout extent_of(const etude_layout *layout) {
  int64_t count = etude_numel(layout) ? 1 : 0;
  for (int axis = 0; count && axis < layout->rank; axis++)
    count += (layout->shape[axis] - 1) * layout->strides[axis];
  return etude_row_major(layout->dtype, 1, &count);
}

static etude_tensor *take_block(etude_context *ctx, etude_layout extent, etude_loan *loan) {
  if ((uintptr_t)loan->data % etude_dtype_bytes(extent.dtype))
    return etude_reject(ctx, "a buffer of %s must be aligned to its elements",
                        etude_dtype_names[extent.dtype]);
  if (!ctx->backend->shares_host_memory) return etude_from_host(ctx, extent, loan->data);

  /* It starts as one element, since a loan takes none of the device's room. */
  etude_tensor *block = etude_new(ctx, (etude_layout){.dtype = extent.dtype});
  if (etude_failed(ctx)) return block;
  block->layout = extent;
  block->storage->bytes = etude_tensor_bytes(block);
  block->storage->address = loan->data;
  block->storage->loan = *loan;
  *loan = (etude_loan){0};
  return block;
}

etude_status etude_borrow(etude_context *ctx, etude_layout layout, etude_loan loan,
                          etude_tensor **out) {
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *tensor = take_block(ctx, extent_of(&layout), &loan);
  if (!etude_failed(ctx)) tensor->layout = layout;
  etude_loan_end(&loan);
  return etude_frame_return(ctx, frame, tensor, out);
}
