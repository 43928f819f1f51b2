/* Dropout's choice of elements, which is the CPU's. */
#ifndef ETUDE_CUDA_DEVICE_DROPPING_CUH
#define ETUDE_CUDA_DEVICE_DROPPING_CUH

#include "base/random.h"
#include "cuda/device/lanes.cuh"

namespace etude_cuda {

struct dropping {
  uint64_t key, first;
  double least_kept; /* a float, so that draws are compared in their own type */
  double factor;

  template <class T> INLINE T applied_to(T value, int64_t element) const {
    const float draw = etude_bits_to_uniform(etude_hash(key, first + uint64_t(element)));
    return draw >= float(least_kept) ? value * T(factor) : 0;
  }
};

inline dropping dropping_of(uint64_t key, uint64_t first, double share) {
  return {key, first, etude_uniform_threshold(share), 1 / (1 - share)};
}

} // namespace etude_cuda

#endif
