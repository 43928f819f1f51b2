/* What is installed, and why it may be of no use. */
#include "cuda/host/device.h"

#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_ARCHITECTURE = 8 };

bool etude_cuda_succeeded(cudaError_t result) {
  if (result != cudaSuccess) (void)cudaGetLastError();
  return result == cudaSuccess;
}

etude_status etude_cuda_check(etude_error *error, cudaError_t result, const char *function) {
  if (etude_cuda_succeeded(result)) return ETUDE_OK;
  if (result == cudaErrorMemoryAllocation)
    return etude_fail(error, ETUDE_ERR_MEMORY,
                      "out of memory on the gpu, in %s; is another program using it?", function);
  return etude_fail(error, ETUDE_ERR_DEVICE, "the gpu failed in %s: %s", function,
                    cudaGetErrorString(result));
}

static int major_of(int version) {
  return version / 1000;
}

static int minor_of(int version) {
  return version % 1000 / 10;
}

/* Any driver of the same major version runs our machine code. */
static etude_status check_driver(etude_error *error, int *driver) {
  ETUDE_TRY(etude_cuda_check(error, cudaDriverGetVersion(driver), "cudaDriverGetVersion"));
  if (*driver == 0) return etude_fail(error, ETUDE_ERR_DEVICE, "no NVIDIA driver is installed");
  if (major_of(*driver) >= major_of(CUDART_VERSION)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE,
                    "the NVIDIA driver supports CUDA %d.%d, but this build needs %d; update it",
                    major_of(*driver), minor_of(*driver), major_of(CUDART_VERSION));
}

/* MPI may not have started yet, so the launcher is asked. Slurm comes last, since an mpirun within
 * its job passes its variable on to all ranks alike. */
static etude_status take_local_rank(etude_error *error, int count, int *ordinal) {
  static const char *const NAMES[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                      "SLURM_LOCALID"};
  for (size_t i = 0; i < ETUDE_COUNT_OF(NAMES); i++) {
    const char *text = getenv(NAMES[i]); // NOLINT(concurrency-mt-unsafe): we never set one
    if (!text || !*text) continue;
    char *end = NULL;
    const long rank = strtol(text, &end, 10);
    if (*end || rank < 0)
      return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s is '%s', which is no rank", NAMES[i], text);
    if (rank >= count)
      return etude_fail(error, ETUDE_ERR_DEVICE,
                        "local rank %ld has no GPU of its own, as %d are visible; start at most "
                        "that many ranks on this machine",
                        rank, count);
    *ordinal = (int)rank;
    break;
  }
  return ETUDE_OK;
}

static etude_status choose(etude_error *error, int *ordinal, struct cudaDeviceProp *properties) {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaErrorNoDevice) ETUDE_TRY(etude_cuda_check(error, result, "cudaGetDeviceCount"));
  if (!etude_cuda_succeeded(result) || count == 0)
    return etude_fail(error, ETUDE_ERR_DEVICE,
                      "the NVIDIA driver finds no GPU, or CUDA_VISIBLE_DEVICES hides it");

  /* Where only one is visible, the launcher may have given each rank another. */
  ETUDE_TRY(etude_cuda_check(error, cudaGetDevice(ordinal), "cudaGetDevice"));
  if (count > 1 && *ordinal == 0) ETUDE_TRY(take_local_rank(error, count, ordinal));
  ETUDE_TRY(etude_cuda_check(error, cudaGetDeviceProperties(properties, *ordinal),
                             "cudaGetDeviceProperties"));
  if (properties->major >= OLDEST_ARCHITECTURE) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE,
                    "the %s has compute capability %d.%d, but %d.0 or later is needed",
                    properties->name, properties->major, properties->minor, OLDEST_ARCHITECTURE);
}

static void name_libraries(etude_cuda_card *card) {
  const size_t cublas = cublasLtGetVersion();
  const size_t cudnn = cudnnGetVersion();
  (void)snprintf(card->libraries, sizeof card->libraries, "CUDA %d.%d, cuBLAS %d.%d, cuDNN %d.%d",
                 major_of(CUDART_VERSION), minor_of(CUDART_VERSION), (int)(cublas / 10000),
                 (int)(cublas / 100 % 100), (int)(cudnn / 10000), (int)(cudnn / 100 % 100));
}

etude_status etude_cuda_find_card(etude_error *error, etude_cuda_card *card) {
  name_libraries(card);
  int driver = 0;
  struct cudaDeviceProp properties;
  etude_status status = check_driver(error, &driver);
  if (!status) status = choose(error, &card->ordinal, &properties);
  if (status)
    return etude_fail(error, status, "%s; the plug-in has %s", error->message, card->libraries);

  (void)snprintf(card->architecture, sizeof card->architecture, "sm_%d%d", properties.major,
                 properties.minor);
  (void)snprintf(card->description, sizeof card->description,
                 "%.96s, %zu MiB, %.8s, driver for CUDA %d.%d; %s", properties.name,
                 properties.totalGlobalMem >> 20, card->architecture, major_of(driver),
                 minor_of(driver), card->libraries);
  return ETUDE_OK;
}
