/* The only two ways that values cross between the host and the device. */
#ifndef ETUDE_TENSOR_TRANSFER_H
#define ETUDE_TENSOR_TRANSFER_H

#include "tensor/tensor.h"

/** Copies host elements that lie as the dense `layout` says. Returns a value of the open frame. */
etude_tensor *etude_from_host(etude_context *ctx, etude_layout layout, const void *elements);

/** Runs the tape and copies out the elements in row-major order: etude_tensor_bytes of them. */
etude_status etude_to_host(etude_context *ctx, etude_tensor *tensor, void *elements);

/** Likewise, converted. */
etude_status etude_to_host_as(etude_context *ctx, etude_tensor *tensor, etude_dtype dtype,
                              void *elements);

/** Reads a tensor of one element. */
etude_status etude_read_real(etude_context *ctx, etude_tensor *tensor, double *value);

#endif
