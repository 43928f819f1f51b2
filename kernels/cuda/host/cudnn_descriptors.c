#include "cuda/host/cudnn_descriptors.h"

enum { REASON_BYTES = 512 };

void etude_cudnn_check(etude_cudnn_set *set, cudnnStatus_t result) {
  if (!result) return;
  char reason[REASON_BYTES] = "";
  cudnnGetLastErrorString(reason, sizeof reason);
  const bool lacks_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                            result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  set->status = etude_fail(set->error, lacks_memory ? ETUDE_ERR_MEMORY : ETUDE_ERR_DEVICE,
                           "cuDNN failed with %s%s%s", cudnnGetErrorString(result),
                           *reason ? ": " : "", reason);
}

etude_cudnn_descriptor etude_cudnn_new(etude_cudnn_set *set, cudnnBackendDescriptorType_t type) {
  etude_cudnn_descriptor made = NULL;
  if (!set->status && !ETUDE_RESERVE(set->allocator, &set->made, 1))
    set->status = etude_fail(set->error, ETUDE_ERR_MEMORY, "out of memory for cuDNN's plan");
  if (!set->status) etude_cudnn_check(set, cudnnBackendCreateDescriptor(type, &made));
  if (set->status) return NULL;
  return set->made.items[set->made.count++] = made;
}

void etude_cudnn_put(etude_cudnn_set *set, etude_cudnn_descriptor target,
                     cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     int64_t count, const void *values) {
  if (set->status) return;
  etude_cudnn_check(set, cudnnBackendSetAttribute(target, name, type, count, values));
}

void etude_cudnn_link(etude_cudnn_set *set, etude_cudnn_descriptor target,
                      cudnnBackendAttributeName_t name, etude_cudnn_descriptor value) {
  etude_cudnn_put(set, target, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&value);
}

etude_cudnn_descriptor etude_cudnn_finish(etude_cudnn_set *set, etude_cudnn_descriptor target) {
  if (!set->status) etude_cudnn_check(set, cudnnBackendFinalize(target));
  return target;
}

int64_t etude_cudnn_get(etude_cudnn_set *set, etude_cudnn_descriptor source,
                        cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        int64_t room, void *values) {
  int64_t count = 0;
  if (set->status) return 0;
  etude_cudnn_check(set, cudnnBackendGetAttribute(source, name, type, room, &count, values));
  return set->status ? 0 : count;
}

void etude_cudnn_destroy(etude_cudnn_set *set, size_t kept) {
  while (set->made.count > kept)
    (void)cudnnBackendDestroyDescriptor(set->made.items[--set->made.count]);
  if (kept) return;
  etude_free(set->allocator, (void *)set->made.items);
  set->made.items = NULL;
  set->made.capacity = 0;
}
