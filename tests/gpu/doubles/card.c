/* The runtime's errors, and what it says of the machine. */
#include "gpu/doubles/doubles.h"

static cudaError_t last_error;
static int current_card, chosen_card;

int doubles_card(void) {
  return current_card;
}

void doubles_change_thread(void) {
  current_card = 0;
}

cudaError_t doubles_error(cudaError_t result) {
  return last_error = result;
}

cudaError_t cudaGetLastError(void) {
  const cudaError_t result = last_error;
  last_error = cudaSuccess;
  return result;
}

const char *cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  return error == cudaErrorLaunchFailure ? "unspecified launch failure" : "unknown error";
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
  *driverVersion = (int)doubles_settings.driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  if (doubles_settings.driver < CUDART_VERSION) return doubles_error(cudaErrorInsufficientDriver);
  if (doubles_settings.cards == 0) return doubles_error(cudaErrorNoDevice);
  *count = (int)doubles_settings.cards;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  *device = current_card;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  if (device < 0 || device >= doubles_settings.cards) return doubles_error(cudaErrorInvalidDevice);
  if (device != chosen_card && doubles_counts.objects)
    doubles_abort("the device is changed while the old one is in use");
  current_card = chosen_card = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  if (device >= doubles_settings.cards) return doubles_error(cudaErrorInvalidDevice);
  *prop = (struct cudaDeviceProp){
      .name = "test doubles",
      .major = (int)doubles_settings.architecture / 10,
      .minor = (int)doubles_settings.architecture % 10,
      .totalGlobalMem = (size_t)doubles_settings.mebibytes << 20,
  };
  return cudaSuccess;
}
