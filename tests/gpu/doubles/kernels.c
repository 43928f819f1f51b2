/* Launches, which the emulator runs. */
#include "gpu/doubles/streams.h"
#include "gpu/emulator/threads.h"

#include <string.h>

typedef struct kernel_launch {
  const emulator_kernel *kernel;
  unsigned blocks, threads;
  alignas(max_align_t) char parameters[];
} kernel_launch;

static void run_kernel(const void *details) {
  const kernel_launch *launch = details;
  if (!doubles_settings.dry)
    emulator_run(launch->kernel, launch->parameters, launch->blocks, launch->threads);
}

bool doubles_is_kernel(const doubles_work *work) {
  return work->action == run_kernel;
}

/* The back end compares parameters as bytes, so padding would spoil its replays. */
static void expect_no_padding(const emulator_kernel *kernel) {
  alignas(max_align_t) unsigned char probe[EMULATOR_MAX_PARAMETER_BYTES];
  memset(probe, UINT8_MAX, kernel->parameter_bytes);
  kernel->clear_padding(probe);
  if (memchr(probe, 0, kernel->parameter_bytes))
    doubles_abort("the parameters have padding, in %s", kernel->name());
}

doubles_work *doubles_kernel_work(const struct cudaKernelNodeParams *launch) {
  const emulator_kernel *kernel = launch->func;
  const dim3 grid = launch->gridDim;
  const dim3 block = launch->blockDim;
  if (grid.y * grid.z * block.y * block.z != 1 || launch->sharedMemBytes || launch->extra ||
      kernel->parameter_bytes > EMULATOR_MAX_PARAMETER_BYTES)
    doubles_abort("this kind of launch is unknown, of %s", kernel->name());
  if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > EMULATOR_MAX_THREADS)
    return NULL;
  expect_no_padding(kernel);

  doubles_work *work =
      doubles_new_work(run_kernel, NULL, sizeof(kernel_launch) + kernel->parameter_bytes);
  kernel_launch *details = (kernel_launch *)work->details;
  *details = (kernel_launch){kernel, grid.x, block.x};
  memcpy(details->parameters, launch->kernelParams[0], kernel->parameter_bytes);
  return work;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  doubles_work *work = doubles_kernel_work(&(struct cudaKernelNodeParams){
      (void *)func, gridDim, blockDim, (unsigned)sharedMem, args, NULL});
  return work ? doubles_launch(stream, work) : doubles_error(cudaErrorInvalidConfiguration);
}
