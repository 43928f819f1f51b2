#include "reference/host_device.h"

#include "base/host_memory.h"

#include <string.h>

etude_host_device etude_host_device_new(const etude_backend_functions *functions, const char *name,
                                        const etude_backend_options *options) {
  const etude_backend backend = {
      .functions = functions,
      .name = name,
      .threads = 1,
      .memory_bytes = etude_host_memory_bytes(),
      .shares_host_memory = true,
  };
  return (etude_host_device){
      .backend = backend, .allocator = options->allocator, .error = options->error};
}

void *etude_host_device_allocate(etude_backend *backend, size_t bytes) {
  const etude_host_device *device = (etude_host_device *)backend;
  void *address = etude_host_allocate(device->allocator, bytes);
  if (!address) etude_explain(device->error, "out of memory: cannot allocate %zu bytes", bytes);
  return address;
}

void etude_host_device_release(etude_backend *backend, void *address, size_t bytes) {
  const etude_host_device *device = (etude_host_device *)backend;
  etude_host_release(device->allocator, address, bytes);
}

etude_status etude_host_device_upload(etude_backend *backend, void *address, const void *host,
                                      size_t bytes) {
  (void)backend;
  if (bytes) memcpy(address, host, bytes);
  return ETUDE_OK;
}

etude_status etude_host_device_download(etude_backend *backend, void *host, const void *address,
                                        size_t bytes) {
  (void)backend;
  if (bytes) memcpy(host, address, bytes);
  return ETUDE_OK;
}

etude_status etude_host_device_wait(etude_backend *backend, etude_fault *fault) {
  etude_host_device *device = (etude_host_device *)backend;
  *fault = device->fault;
  device->fault = (etude_fault){.kind = ETUDE_FAULT_NONE};
  return ETUDE_OK;
}
