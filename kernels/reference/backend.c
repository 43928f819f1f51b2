/* The reference kernels as a back end. It fuses nothing, so a prepared group is just its task. */
#include "reference/host_device.h"
#include "reference/reference.h"

static void close_device(etude_backend *backend) {
  etude_host_device *device = (etude_host_device *)backend;
  etude_free(device->allocator, device);
}

static int fuse(etude_backend *backend, const etude_task *tasks, int count) {
  (void)backend, (void)tasks, (void)count;
  return 1;
}

static etude_status prepare(etude_backend *backend, const etude_task *tasks, int count,
                            etude_prepared **out, size_t *workspace_bytes) {
  const etude_host_device *device = (etude_host_device *)backend;
  if (count != 1)
    return etude_fail(device->error, ETUDE_ERR_ARGUMENT,
                      "the reference back end takes one task at a time, but was given %d", count);
  *out = (etude_prepared *)tasks;
  *workspace_bytes = 0;
  return ETUDE_OK;
}

static void discard(etude_backend *backend, etude_prepared *prepared) {
  (void)backend, (void)prepared;
}

static etude_status launch(etude_backend *backend, etude_prepared *prepared,
                           const etude_arguments *arguments, void *workspace) {
  (void)workspace;
  etude_host_device *device = (etude_host_device *)backend;
  etude_reference_run((const etude_task *)prepared, arguments, &device->fault);
  return ETUDE_OK;
}

static const etude_backend_functions functions = {
    .close = close_device,
    .allocate = etude_host_device_allocate,
    .release = etude_host_device_release,
    .upload = etude_host_device_upload,
    .download = etude_host_device_download,
    .wait = etude_host_device_wait,
    .fuse = fuse,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
};

etude_status etude_reference_open(const etude_backend_options *options, etude_backend **out) {
  etude_host_device *device = etude_allocate(options->allocator, 1, sizeof *device);
  if (!device)
    return etude_fail(options->error, ETUDE_ERR_MEMORY, "out of memory for the reference back end");
  *device = etude_host_device_new(&functions, "reference", options);
  *out = &device->backend;
  return ETUDE_OK;
}
