/* A walk gives the offset of element number i, when the elements of a shape are counted in some
 * order of its axes. */
#ifndef ETUDE_CUDA_DEVICE_WALKS_CUH
#define ETUDE_CUDA_DEVICE_WALKS_CUH

#include "cuda/device/arrays.cuh"

namespace etude_cuda {

/** The fastest axis comes first, and there is at least one. */
struct walk {
  int64_t rank;
  int64_t sizes[ETUDE_MAX_RANK], strides[ETUDE_MAX_RANK];

  INLINE int64_t offset(int64_t number) const {
    int64_t total = 0;
    const int last = int(rank) - 1;
#pragma unroll 1
    for (int axis = 0; axis < last; axis++) {
      const int64_t rest = number / sizes[axis];
      total += (number - rest * sizes[axis]) * strides[axis];
      number = rest;
    }
    return total + number * strides[last];
  }

  /** Whether each piece that begins at a multiple of `width` lies along the first axis. */
  __host__ __device__ bool keeps_together(int width) const {
    return rank == 1 || sizes[0] % width == 0;
  }

  bool is_flat() const {
    return rank == 1 && strides[0] == 1;
  }
};

inline walk even_walk(int64_t stride) {
  return {1, {1}, {stride}};
}

/** Counts the elements of `order` as they lie in its memory, and finds them by `strides`. */
inline walk walk_of(const etude_layout &order, const int64_t *strides) {
  int axes[ETUDE_MAX_RANK];
  etude_memory_order(&order, axes);
  walk result = {};
  for (int place = order.rank - 1; place >= 0; place--) {
    const int axis = axes[place];
    const int64_t last = result.rank - 1;
    if (order.shape[axis] <= 1) continue;
    if (last >= 0 && strides[axis] == result.sizes[last] * result.strides[last]) {
      result.sizes[last] *= order.shape[axis];
      continue;
    }
    result.sizes[result.rank] = order.shape[axis];
    result.strides[result.rank++] = strides[axis];
  }
  return result.rank ? result : even_walk(1);
}

/** The piece begins at a multiple of the width. */
template <class T> INLINE lanes<T> load_along(array x, int64_t start, const walk &way, piece at) {
  if (!way.keeps_together(WIDTH<T>))
    return load_each<T>(x, at.count, [&](int lane) { return start + way.offset(at.first + lane); });
  const int64_t offset = start + way.offset(at.first);
  if (way.strides[0] == 0) return all_lanes(load<T>(x, offset));
  return load_lanes<T>(x, offset, at.count, way.strides[0]);
}

template <class T>
INLINE void store_along(array y, const walk &way, piece at, const lanes<T> &values) {
  if (way.keeps_together(WIDTH<T>))
    return store_lanes(y, way.offset(at.first), at.count, values, way.strides[0]);
  store_each(
      y, at.count, [&](int lane) { return way.offset(at.first + lane); }, values);
}

} // namespace etude_cuda

#endif
