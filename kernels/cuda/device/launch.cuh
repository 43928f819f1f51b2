/* How kernels are queued, and what they do with a fault. */
#ifndef ETUDE_CUDA_DEVICE_LAUNCH_CUH
#define ETUDE_CUDA_DEVICE_LAUNCH_CUH

#include "cuda/device/arrays.cuh"

/* What the runtime knows a kernel by. The tests' emulator has its own. */
#ifndef ETUDE_CUDA_HANDLE
#define ETUDE_CUDA_HANDLE(kernel) reinterpret_cast<const void *>(kernel)
#endif

namespace etude_cuda {

constexpr int WARP = 32;
constexpr int BLOCK = 256;

/** Work is cut until there are about this many threads. It is the same for every card, since the
 *  cuts decide the order of sums. */
constexpr int64_t ENOUGH_THREADS = 1 << 18;

struct grid {
  int64_t blocks;
  int threads;
};

inline grid grid_of_threads(int64_t count) {
  return {divide_up(count, BLOCK), int(smaller(divide_up(count, WARP) * WARP, BLOCK))};
}

template <class T> grid grid_of_pieces(int64_t elements) {
  return grid_of_threads(divide_up(elements, WIDTH<T>));
}

/** Of such a grid. It is empty for the threads past the end. */
template <class T> INLINE piece own_piece(int64_t elements) {
  return piece_at<T>(thread_number() * WIDTH<T>, elements);
}

/** Or `most`, which is one too. */
inline int64_t power_of_two_from(int64_t least, int64_t most) {
  int64_t power = 1;
  while (power < least && power < most) power *= 2;
  return power;
}

template <auto kernel, class Parameters>
void queue(etude_cuda_job *job, grid size, const Parameters &parameters) {
  static_assert(std::is_same_v<decltype(kernel), void (*)(Parameters)>);
  static_assert(sizeof parameters <= ETUDE_CUDA_MAX_PARAMETER_BYTES && alignof(Parameters) == 8);
  etude_cuda_queue_kernel(job, ETUDE_CUDA_HANDLE(kernel), size.blocks, size.threads, &parameters,
                          sizeof parameters);
}

template <class T> T *take(etude_cuda_job *job, int64_t count) {
  return reinterpret_cast<T *>(etude_cuda_take(job, size_t(count) * sizeof(T)));
}

inline array take_array(etude_cuda_job *job, etude_dtype dtype, int64_t count) {
  return {etude_cuda_take(job, size_t(count) * etude_dtype_bytes(dtype)), dtype};
}

/** Where a kernel reports. Of several faults in one launch, any may be the one that stays. */
struct alarm {
  etude_cuda_fault_flag flag;
  int64_t site;

  INLINE void raise(etude_fault_kind kind, int64_t value, int64_t limit) const {
    if (atomicCAS(&flag.gate->is_closed, 0, 1) == 0)
      *flag.report = {kind, int32_t(site), value, limit};
  }
};

} // namespace etude_cuda

#endif
