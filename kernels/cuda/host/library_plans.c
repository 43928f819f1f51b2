#include "base/random.h"
#include "cuda/host/device.h"

#include <string.h>

enum { MAX_PLANS = 2048 };

static uint64_t hash_of(const etude_cuda_library *library, const char *key) {
  uint64_t hash = 0;
  for (size_t at = 0; at < library->key_bytes; at += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, key + at, sizeof word);
    hash = etude_hash(hash, word);
  }
  return hash;
}

static void destroy(etude_cuda_device *device, const etude_cuda_library_plan *entry) {
  entry->library->destroy(entry->key_and_plan + entry->library->key_bytes);
  etude_free(device->allocator, entry->key_and_plan);
}

etude_status etude_cuda_plan_for(etude_cuda_device *device, const etude_cuda_library *library,
                                 const void *key, const void **plan) {
  etude_cuda_library_plans *plans = &device->plans;
  etude_cuda_library_plan wanted = {hash_of(library, key), library, NULL};
  for (size_t i = 0; i < plans->count; i++) {
    const etude_cuda_library_plan *entry = &plans->items[i];
    if (entry->hash != wanted.hash || entry->library != library ||
        memcmp(entry->key_and_plan, key, library->key_bytes) != 0)
      continue;
    *plan = entry->key_and_plan + library->key_bytes;
    return ETUDE_OK;
  }

  if (ETUDE_RESERVE(device->allocator, plans, 1))
    wanted.key_and_plan =
        etude_allocate(device->allocator, 1, library->key_bytes + library->plan_bytes);
  if (!wanted.key_and_plan)
    return etude_fail(device->error, ETUDE_ERR_MEMORY, "out of memory for a library's plan");
  memcpy(wanted.key_and_plan, key, library->key_bytes);
  char *made = wanted.key_and_plan + library->key_bytes;
  const etude_status status = library->make(device, key, made);
  if (status) {
    destroy(device, &wanted);
    return status;
  }
  plans->items[plans->count++] = wanted;
  *plan = made;
  return ETUDE_OK;
}

void etude_cuda_forget_library_plans(etude_cuda_device *device) {
  for (size_t i = 0; i < device->plans.count; i++) destroy(device, &device->plans.items[i]);
  etude_free(device->allocator, device->plans.items);
  device->plans = (etude_cuda_library_plans){0};
}

/* A graph may refer to code or memory that a plan owns. The heuristics will choose as before. */
etude_status etude_cuda_bound_library_plans(etude_cuda_device *device) {
  if (device->plans.count < MAX_PLANS) return ETUDE_OK;
  ETUDE_TRY(etude_cuda_drain(device));
  etude_cuda_forget_graphs(device);
  etude_cuda_forget_library_plans(device);
  return ETUDE_OK;
}
