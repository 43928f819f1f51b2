/* What nvcc gives a kernel, so that g++ can compile the shipped sources. It is included before
 * them. The types and the conversions to 16 bits are NVIDIA's own. */
#ifndef ETUDE_TESTS_GPU_EMULATOR_DEVICE_H
#define ETUDE_TESTS_GPU_EMULATOR_DEVICE_H

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are CUDA's

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <math.h>
#include <string.h>

#include <algorithm>
#include <bit>

extern "C" {
#include "gpu/emulator/threads.h"
}

/* Blocks run one after another, so they can share one copy. */
#undef __shared__
#define __shared__ static
#undef __grid_constant__
#define __grid_constant__
/* Kernels compile in a fraction of the time without it. */
#undef __forceinline__
#define __forceinline__ inline

#define threadIdx (emulator_place.thread)
#define blockIdx (emulator_place.block)
#define blockDim (emulator_place.block_size)

#define __syncthreads() emulator_barrier(__FILE__, __LINE__)

template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = emulator_exchange(mask, bits, distance);
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Relaxed, as on a GPU: they order nothing else. */

inline int atomicCAS(int *address, int expected, int wanted) {
  __atomic_compare_exchange_n(address, &expected, wanted, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
  return expected;
}

inline int atomicMax(int *address, int value) {
  const int old = __atomic_load_n(address, __ATOMIC_RELAXED);
  __atomic_store_n(address, std::max(old, value), __ATOMIC_RELAXED);
  return old;
}

inline float rsqrt(float x) {
  return 1 / sqrtf(x);
}

inline double rsqrt(double x) {
  return 1 / sqrt(x);
}

#define __uint_as_float std::bit_cast<float, unsigned>
#define __int_as_float std::bit_cast<float, int>
#define __float_as_int std::bit_cast<int, float>
#define __double_as_longlong std::bit_cast<long long, double>

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

template <class Parameters> Parameters parameters_of(void (*kernel)(Parameters));

template <auto KERNEL> struct emulated {
  using Parameters = decltype(parameters_of(KERNEL));

  static void run(const void *parameters) {
    KERNEL(*static_cast<const Parameters *>(parameters));
  }

  static void clear_padding([[maybe_unused]] void *parameters) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(static_cast<Parameters *>(parameters));
#endif
  }

  static const char *name() {
    return __PRETTY_FUNCTION__;
  }

  static constexpr emulator_kernel handle = {run, clear_padding, name, sizeof(Parameters)};
};

#define ETUDE_CUDA_HANDLE(kernel) (&emulated<kernel>::handle)

#endif
