/* cuDNN's descriptors, built without a check after each call: a set of them owns all that it has
 * made, and keeps the first failure. */
#ifndef ETUDE_CUDA_HOST_CUDNN_DESCRIPTORS_H
#define ETUDE_CUDA_HOST_CUDNN_DESCRIPTORS_H

#include "cuda/job.h"

#include <cudnn.h>

typedef cudnnBackendDescriptor_t etude_cudnn_descriptor;

typedef struct etude_cudnn_set {
  const etude_allocator *allocator;
  etude_error *error;
  etude_status status;
  ETUDE_LIST(etude_cudnn_descriptor) made;
} etude_cudnn_set;

/** Notes cuDNN's result, with its own explanation. */
void etude_cudnn_check(etude_cudnn_set *set, cudnnStatus_t result);

/** Returns NULL once the set has failed. Then the functions below do nothing. */
etude_cudnn_descriptor etude_cudnn_new(etude_cudnn_set *set, cudnnBackendDescriptorType_t type);

void etude_cudnn_put(etude_cudnn_set *set, etude_cudnn_descriptor target,
                     cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     int64_t count, const void *values);

/** Sets an attribute to another descriptor. */
void etude_cudnn_link(etude_cudnn_set *set, etude_cudnn_descriptor target,
                      cudnnBackendAttributeName_t name, etude_cudnn_descriptor value);

/** Returns the target. */
etude_cudnn_descriptor etude_cudnn_finish(etude_cudnn_set *set, etude_cudnn_descriptor target);

/** Returns how many values there are, and writes at most `room`. */
int64_t etude_cudnn_get(etude_cudnn_set *set, etude_cudnn_descriptor source,
                        cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        int64_t room, void *values);

/** Destroys all but the first `kept`, the last first. With 0, the set is gone. */
void etude_cudnn_destroy(etude_cudnn_set *set, size_t kept);

#endif
