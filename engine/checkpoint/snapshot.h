/* Between tensors on the device and safetensors files. */
#ifndef ETUDE_CHECKPOINT_SNAPSHOT_H
#define ETUDE_CHECKPOINT_SNAPSHOT_H

#include "formats/safetensors.h"
#include "tensor/tensor.h"

typedef enum etude_allowed_values {
  ETUDE_ANY_VALUES,
  ETUDE_FINITE_VALUES,
  ETUDE_MASK_VALUES, /* finite ones and minus infinity */
} etude_allowed_values;

typedef struct etude_named_tensor {
  const char *name; /* UTF-8, and unique */
  etude_tensor *tensor;
  etude_allowed_values allowed;
} etude_named_tensor;

/** Copies the tensors into the image of a file; see etude_safetensors_lay_out for `metadata`.
 *  On success the caller frees out->contents with the context's allocator. */
etude_status etude_snapshot(etude_context *ctx, const etude_named_tensor *tensors, size_t count,
                            const char *const *metadata, etude_safetensors_image *out);

/** Returns a value of the open frame. */
etude_tensor *etude_restore(etude_context *ctx, const etude_safetensors *file,
                            const etude_stored_tensor *stored);

#endif
