/* A thread works on a few neighbouring elements at once. In float that is eight, which makes loads
 * of 16 bytes. The other two types that kernels compute in, double and int64, go one by one. */
#ifndef ETUDE_CUDA_DEVICE_LANES_CUH
#define ETUDE_CUDA_DEVICE_LANES_CUH

#include <cuda_runtime.h>

#include <stdint.h>

#include <type_traits>

/* Unrolled, so that the lanes stay in registers. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name
#define FOR_EACH_LANE(T, lane) _Pragma("unroll") for (int lane = 0; lane < WIDTH<T>; lane++)

#define INLINE __device__ __forceinline__

namespace etude_cuda {

template <class T> inline constexpr int WIDTH = std::is_same_v<T, float> ? 8 : 1;
template <class T> inline constexpr bool HAS_LANES = WIDTH<T> != 1;

template <class T> struct lanes {
  T values[WIDTH<T>];

  INLINE T &operator[](int lane) {
    return values[lane];
  }
  INLINE T operator[](int lane) const {
    return values[lane];
  }
};

/** Where a thread's lanes lie. Those from `count` on are idle. */
struct piece {
  int64_t first;
  int count;
};

template <class T> __host__ __device__ constexpr T smaller(T a, std::type_identity_t<T> b) {
  return a < b ? a : b;
}

template <class T> __host__ __device__ constexpr T larger(T a, std::type_identity_t<T> b) {
  return a > b ? a : b;
}

__host__ __device__ constexpr int64_t divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

/** The piece that begins at `first`, of elements that end at `end`. */
template <class T> INLINE piece piece_at(int64_t first, int64_t end) {
  return {first, int(larger(smaller(end - first, WIDTH<T>), 0))};
}

template <class T> INLINE lanes<T> all_lanes(T value) {
  lanes<T> result;
  FOR_EACH_LANE(T, k) result[k] = value;
  return result;
}

template <class T, class Function, class... Others>
INLINE lanes<T> per_lane(Function function, const lanes<T> &first, const Others &...others) {
  lanes<T> result;
  FOR_EACH_LANE(T, k) result[k] = function(first[k], others[k]...);
  return result;
}

/** Puts `idle` in the lanes from `count` on. */
template <class T> INLINE lanes<T> only_first(lanes<T> x, int count, std::type_identity_t<T> idle) {
  FOR_EACH_LANE(T, k) x[k] = k < count ? x[k] : idle;
  return x;
}

template <class T> INLINE T sum_of_lanes(const lanes<T> &x, int count) {
  T sum = 0;
  FOR_EACH_LANE(T, k) sum += k < count ? x[k] : 0;
  return sum;
}

#define ARITHMETIC(sign)                                                                           \
  template <class T> INLINE lanes<T> operator sign(lanes<T> a, const lanes<T> &b) {                \
    FOR_EACH_LANE(T, k) a[k] = a[k] sign b[k];                                                     \
    return a;                                                                                      \
  }                                                                                                \
  template <class T> INLINE lanes<T> operator sign(const lanes<T> &a, std::type_identity_t<T> b) { \
    return a sign all_lanes(b);                                                                    \
  }

ARITHMETIC(+)
ARITHMETIC(-)
ARITHMETIC(*)
ARITHMETIC(/)

#undef ARITHMETIC

template <class T> INLINE lanes<T> exponentials(const lanes<T> &x) {
  return per_lane([](T value) { return exp(value); }, x);
}

template <class T> INLINE lanes<T> roots(const lanes<T> &x) {
  return per_lane([](T value) { return sqrt(value); }, x);
}

template <class T> INLINE lanes<T> inverse_roots(const lanes<T> &x) {
  return per_lane([](T value) { return rsqrt(value); }, x);
}

INLINE int64_t wrapping_add(int64_t a, int64_t b) {
  return int64_t(uint64_t(a) + uint64_t(b));
}

INLINE int64_t wrapping_multiply(int64_t a, int64_t b) {
  return int64_t(uint64_t(a) * uint64_t(b));
}

INLINE int64_t thread_number() {
  return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

} // namespace etude_cuda

#endif
