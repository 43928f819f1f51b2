/* The plug-in as a back end: opening, closing, memory, and the way from a task to its operator. */
#include "cuda/host/device.h"
#include "cuda/plugin.h"

#include <string.h>

/* cuDNN is told so, and its fast kernels need it. */
enum { CONV_ALIGNMENT = 16 };

struct etude_prepared {
  const etude_task *tasks;
  int count;
};

/* Each thread has a current card of its own, and a new one, such as a background's, has the first.
 * If the change fails, so does the call that follows it. */
static etude_cuda_device *device_of(etude_backend *backend) {
  etude_cuda_device *device = (etude_cuda_device *)backend;
  if (device->card.ordinal) etude_cuda_succeeded(cudaSetDevice(device->card.ordinal));
  return device;
}

/* Waits for the stream where no failure can be reported, and leaves the last message alone. */
static void settle(etude_cuda_device *device) {
  const etude_error kept = *device->error;
  (void)etude_cuda_drain(device);
  *device->error = kept;
}

static void close_device(etude_backend *backend) {
  etude_cuda_device *device = device_of(backend);
  settle(device);
  etude_cuda_forget_graphs(device);
  etude_cuda_forget_library_plans(device);
  if (device->cudnn) (void)cudnnDestroy(device->cudnn);
  if (device->cublas) (void)cublasLtDestroy(device->cublas);
  if (device->scratch) etude_cuda_succeeded(cudaFree(device->scratch));
  if (device->fault.gate) etude_cuda_succeeded(cudaFree(device->fault.gate));
  if (device->report) etude_cuda_succeeded(cudaFreeHost(device->report));
  etude_cuda_close_streams(device);
  etude_cuda_free_calls(device, &device->queue);
  etude_free(device->allocator, device);
}

static void *allocate(etude_backend *backend, size_t bytes) {
  (void)device_of(backend);
  void *address = NULL;
  return etude_cuda_succeeded(cudaMalloc(&address, bytes ? bytes : 1)) ? address : NULL;
}

/* Memory goes back when the arena grows or shapes have changed, and then old graphs are no use. */
static void release(etude_backend *backend, void *address, size_t bytes) {
  (void)bytes;
  etude_cuda_device *device = device_of(backend);
  settle(device);
  etude_cuda_forget_graphs(device);
  etude_cuda_succeeded(cudaFree(address));
}

static etude_status submit(etude_backend *backend) {
  return etude_cuda_submit(device_of(backend));
}

static etude_status upload(etude_backend *backend, void *address, const void *host, size_t bytes) {
  return etude_cuda_upload(device_of(backend), address, host, bytes);
}

static etude_status download(etude_backend *backend, void *host, const void *address,
                             size_t bytes) {
  return etude_cuda_download(device_of(backend), host, address, bytes);
}

static etude_status open_gate(etude_cuda_device *device) {
  *device->report = (etude_fault){0};
  ETUDE_TRY(etude_cuda_begin_computing(device));
  return ETUDE_CUDA(device, cudaMemsetAsync, device->fault.gate, 0, sizeof *device->fault.gate,
                    device->streams.compute);
}

static etude_status wait_for_fault(etude_backend *backend, etude_fault *fault) {
  etude_cuda_device *device = device_of(backend);
  ETUDE_TRY(etude_cuda_drain(device));
  *fault = *device->report;
  return fault->kind ? open_gate(device) : ETUDE_OK;
}

static int fuse(etude_backend *backend, const etude_task *tasks, int count) {
  (void)backend;
  return etude_cuda_fuse(tasks, count);
}

static etude_cuda_job new_job(etude_cuda_device *device, void *workspace) {
  return (etude_cuda_job){device, device->fault, device->scratch, workspace, 0, ETUDE_OK};
}

static etude_status prepare(etude_backend *backend, const etude_task *tasks, int count,
                            etude_prepared **out, size_t *workspace_bytes) {
  etude_cuda_device *device = device_of(backend);
  ETUDE_TRY(etude_cuda_bound_library_plans(device));
  etude_arguments pretended[ETUDE_MAX_GROUP];
  for (int task = 0; task < count; task++) {
    pretended[task] = (etude_arguments){0};
    for (int i = 0; i < ETUDE_MAX_INPUTS; i++) pretended[task].in[i] = device->scratch;
    for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) pretended[task].out[i] = device->scratch;
  }
  etude_cuda_job job = new_job(device, NULL);
  etude_cuda_run(&job, tasks, pretended, count);
  ETUDE_TRY(job.status);

  *out = etude_allocate(device->allocator, 1, sizeof **out);
  if (!*out) return etude_fail(device->error, ETUDE_ERR_MEMORY, "out of memory for a plan");
  **out = (etude_prepared){tasks, count};
  *workspace_bytes = job.workspace_taken;
  return ETUDE_OK;
}

static void discard(etude_backend *backend, etude_prepared *prepared) {
  etude_free(device_of(backend)->allocator, prepared);
}

static etude_status launch(etude_backend *backend, etude_prepared *prepared,
                           const etude_arguments *arguments, void *workspace) {
  etude_cuda_device *device = device_of(backend);
  etude_cuda_job job = new_job(device, workspace ? workspace : device->scratch);
  etude_cuda_run(&job, prepared->tasks, arguments, prepared->count);
  if (job.status) etude_cuda_clear_calls(&device->queue);
  return job.status;
}

static const etude_backend_functions functions = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .wait = wait_for_fault,
    .fuse = fuse,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
    .submit = submit,
    .open_communicator = etude_cuda_open_communicator,
};

static etude_status take_memory(etude_cuda_device *device) {
  etude_cuda_fault_flag *fault = &device->fault;
  ETUDE_TRY(ETUDE_CUDA(device, cudaMalloc, (void **)&device->scratch, ETUDE_CUDA_SCRATCH_BYTES));
  ETUDE_TRY(ETUDE_CUDA(device, cudaMalloc, (void **)&fault->gate, sizeof *fault->gate));
  ETUDE_TRY(ETUDE_CUDA(device, cudaHostAlloc, (void **)&device->report, sizeof *device->report,
                       cudaHostAllocMapped));
  ETUDE_TRY(
      ETUDE_CUDA(device, cudaHostGetDevicePointer, (void **)&fault->report, device->report, 0));
  return open_gate(device);
}

static etude_status start_libraries(etude_cuda_device *device) {
  const cublasStatus_t cublas = cublasLtCreate(&device->cublas);
  if (cublas)
    return etude_fail(device->error, ETUDE_ERR_DEVICE, "cuBLASLt did not start: %s",
                      cublasLtGetStatusString(cublas));
  cudnnStatus_t cudnn = cudnnCreate(&device->cudnn);
  if (!cudnn) cudnn = cudnnSetStream(device->cudnn, device->streams.compute);
  if (!cudnn) return ETUDE_OK;
  return etude_fail(device->error, ETUDE_ERR_DEVICE, "cuDNN did not start: %s",
                    cudnnGetErrorString(cudnn));
}

static etude_status start(etude_cuda_device *device) {
  ETUDE_TRY(etude_cuda_find_card(device->error, &device->card));
  ETUDE_TRY(ETUDE_CUDA(device, cudaSetDevice, device->card.ordinal));
  ETUDE_TRY(etude_cuda_open_streams(device));
  ETUDE_TRY(take_memory(device));
  ETUDE_TRY(start_libraries(device));

  /* What other programs and the libraries have taken is not ours to plan with. */
  size_t total_bytes = 0;
  return ETUDE_CUDA(device, cudaMemGetInfo, &device->backend.memory_bytes, &total_bytes);
}

static etude_status open_device(const etude_backend_options *options, etude_backend **out) {
  etude_cuda_device *device = etude_allocate(options->allocator, 1, sizeof *device);
  if (!device) return etude_fail(options->error, ETUDE_ERR_MEMORY, "out of memory for a back end");
  device->allocator = options->allocator;
  device->error = options->error;
  device->backend = (etude_backend){
      .functions = &functions,
      .name = "gpu",
      .instruction_set = device->card.architecture,
      .libraries = device->card.libraries,
      .threads = 1,
      .conv_alignment = CONV_ALIGNMENT,
      .native_bfloat16 = true,
      .native_float16 = true,
  };
  const etude_status status = start(device);
  if (status)
    close_device(&device->backend);
  else
    *out = &device->backend;
  return status;
}

static etude_status find(etude_error *error, char text[ETUDE_GPU_TEXT_BYTES]) {
  etude_cuda_card card = {0};
  ETUDE_TRY(etude_cuda_find_card(error, &card));
  memcpy(text, card.description, sizeof card.description);
  return ETUDE_OK;
}

const etude_cuda_entry etude_cuda_plugin = {ETUDE_BACKEND_VERSION, open_device, find};
