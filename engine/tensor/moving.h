/* Changing the device under tensors that already exist. */
#ifndef ETUDE_TENSOR_MOVING_H
#define ETUDE_TENSOR_MOVING_H

#include "tensor/tensor.h"

/** Copies every tensor to `backend`, which it takes, and closes the old one. If that fails, it
 *  closes `backend`, and all stays where it was. */
etude_status etude_move_to_backend(etude_context *ctx, etude_backend *backend);

#endif
