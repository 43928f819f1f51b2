/* What all back ends share that compute in host memory and finish each launch before returning. */
#ifndef ETUDE_REFERENCE_HOST_DEVICE_H
#define ETUDE_REFERENCE_HOST_DEVICE_H

#include "backend.h"

/** The first member of such a back end's state. */
typedef struct etude_host_device {
  etude_backend backend;
  const etude_allocator *allocator;
  etude_error *error;
  etude_fault fault;
} etude_host_device;

/** A device of one thread, with no libraries and no choice of instruction set. */
etude_host_device etude_host_device_new(const etude_backend_functions *functions, const char *name,
                                        const etude_backend_options *options);

/* Entries for etude_backend_functions. */
void *etude_host_device_allocate(etude_backend *backend, size_t bytes);
void etude_host_device_release(etude_backend *backend, void *address, size_t bytes);
etude_status etude_host_device_upload(etude_backend *backend, void *address, const void *host,
                                      size_t bytes);
etude_status etude_host_device_download(etude_backend *backend, void *host, const void *address,
                                        size_t bytes);
etude_status etude_host_device_wait(etude_backend *backend, etude_fault *fault);

#endif
