/* Tensors to and from other libraries, without a copy. */
#include "api/api.h"
#include "ops/ops.h"
#include "tensor/loan.h"

#include <dlpack/dlpack.h>

enum { BOOL_CODE = 6 }; /* which older headers lack */

static const uint8_t TYPE_CODES[ETUDE_DTYPE_COUNT] = {BOOL_CODE, kDLUInt,   kDLInt,   kDLInt,
                                                      kDLFloat,  kDLBfloat, kDLFloat, kDLFloat};

typedef struct exported {
  DLManagedTensor managed;
  etude_context *ctx;
  etude_tensor *view;
} exported;

static DLDataType type_of(etude_dtype dtype) {
  return (DLDataType){TYPE_CODES[dtype], (uint8_t)(8 * etude_dtype_bytes(dtype)), 1};
}

static etude_status read_layout(etude_context *context, const DLTensor *given, etude_layout *out) {
  etude_dtype dtype = 0;
  while (dtype < ETUDE_DTYPE_COUNT &&
         (type_of(dtype).code != given->dtype.code || type_of(dtype).bits != given->dtype.bits))
    dtype++;
  if (dtype == ETUDE_DTYPE_COUNT || given->dtype.lanes != 1)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "Etude lacks this DLPack tensor's type");
  if (given->device.device_type != kDLCPU || !given->data)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "a DLPack tensor must have its data in the CPU's memory");
  ETUDE_TRY(etude_check_layout(&context->error, "a DLPack tensor", dtype, given->ndim, given->shape,
                               out));
  for (int axis = 0; given->strides && axis < given->ndim; axis++) {
    out->strides[axis] = given->shape[axis] > 1 ? given->strides[axis] : 0;
    if (out->strides[axis] < 0)
      return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                        "a DLPack tensor has a negative stride");
  }
  return ETUDE_OK;
}

static void delete_imported(void *user) {
  DLManagedTensor *managed = user;
  if (managed && managed->deleter) managed->deleter(managed);
}

static etude_status check_import(etude_context *context, const DLManagedTensor *managed,
                                 etude_tensor **out, etude_layout *layout) {
  ETUDE_ENTER(context, managed, out);
  return read_layout(context, &managed->dl_tensor, layout);
}

etude_status etude_tensor_from_dlpack(etude_context *context, DLManagedTensor *managed,
                                      etude_tensor **out) {
  etude_layout layout;
  const etude_status status = check_import(context, managed, out, &layout);
  if (status) {
    delete_imported(managed);
    return status;
  }
  char *data = (char *)managed->dl_tensor.data + managed->dl_tensor.byte_offset;
  return etude_borrow(context, layout, (etude_loan){data, delete_imported, managed}, out);
}

static void delete_exported(DLManagedTensor *managed) {
  exported *self = managed->manager_ctx;
  etude_context *ctx = self->ctx;
  etude_tensor_release(ctx, self->view);
  etude_free(&ctx->allocator, self);
}

static etude_status compute_view(etude_context *context, etude_tensor *x, etude_tensor **view) {
  const etude_frame frame = etude_frame_open(context);
  ETUDE_TRY(etude_frame_return(context, frame, etude_detach(context, x), view));
  ETUDE_TRY(etude_wait(context));
  if (!x->storage->lost) return ETUDE_OK;
  return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                    "this tensor has no value, because the run that was to compute it failed");
}

etude_status etude_tensor_to_dlpack(etude_context *context, etude_tensor *x,
                                    DLManagedTensor **out) {
  ETUDE_ENTER(context, x, out);
  if (!context->backend->shares_host_memory)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "only a tensor on the CPU can be shared; copy it with etude_tensor_read");
  if (x->storage->part)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "a sharded tensor cannot be shared; copy it with etude_tensor_read");
  exported *self = etude_allocate(&context->allocator, 1, sizeof *self);
  if (!self) return etude_out_of_memory(context, "a DLPack tensor");
  *self = (exported){.managed = {.manager_ctx = self, .deleter = delete_exported}, .ctx = context};
  const etude_status status = compute_view(context, x, &self->view);
  if (status) {
    delete_exported(&self->managed);
    return status;
  }

  etude_layout *layout = &self->view->layout;
  self->managed.dl_tensor = (DLTensor){
      .data = x->storage->address + (size_t)x->offset * etude_dtype_bytes(layout->dtype),
      .device = {kDLCPU, 0},
      .ndim = layout->rank,
      .dtype = type_of(layout->dtype),
      .shape = layout->shape,
      .strides = layout->strides,
  };
  *out = &self->managed;
  return ETUDE_OK;
}
