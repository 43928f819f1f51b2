/* Loads and stores of any element type. The type is a parameter, which all threads branch on alike,
 * so a kernel is compiled once for each type that it computes in, and not for each that it reads.
 * The conversions are those of base/dtype.h. In float, integers wider than a byte are left out. */
#ifndef ETUDE_CUDA_DEVICE_ARRAYS_CUH
#define ETUDE_CUDA_DEVICE_ARRAYS_CUH

#include "cuda/device/lanes.cuh"
#include "cuda/job.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace etude_cuda {

/** An absent one has no address. */
struct array {
  char *address;
  int64_t dtype;

  template <class Element> INLINE Element &at(int64_t offset) const {
    return reinterpret_cast<Element *>(address)[offset];
  }
};

template <class T>
inline constexpr etude_dtype DTYPE_OF = std::is_same_v<T, float>    ? ETUDE_FLOAT32
                                        : std::is_same_v<T, double> ? ETUDE_FLOAT64
                                                                    : ETUDE_INT64;

/** Of the very type that the kernel computes in, which spares the branches. */
template <class T> __host__ __device__ array plain(const void *address) {
  return {static_cast<char *>(const_cast<void *>(address)), DTYPE_OF<T>};
}

INLINE int64_t truncated(double value) {
  if (isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : int64_t(value);
}

template <class T> INLINE T load(array x, int64_t offset) {
  const int dtype = int(x.dtype);
  if constexpr (!std::is_integral_v<T>) {
    if (dtype == ETUDE_FLOAT32) return x.at<float>(offset);
    if (dtype == ETUDE_BFLOAT16) return __bfloat162float(x.at<__nv_bfloat16>(offset));
    if (dtype == ETUDE_FLOAT16) return __half2float(x.at<__half>(offset));
  }
  if constexpr (std::is_same_v<T, double>) {
    if (dtype == ETUDE_FLOAT64) return x.at<double>(offset);
  }
  if constexpr (!std::is_same_v<T, float>) {
    if (dtype == ETUDE_INT64) return T(x.at<int64_t>(offset));
    if (dtype == ETUDE_INT32) return x.at<int32_t>(offset);
  }
  return x.at<uint8_t>(offset);
}

INLINE void store(array y, int64_t offset, float value) {
  const int dtype = int(y.dtype);
  if (dtype == ETUDE_FLOAT32)
    y.at<float>(offset) = value;
  else if (dtype == ETUDE_BFLOAT16)
    y.at<__nv_bfloat16>(offset) = __float2bfloat16_rn(value);
  else if (dtype == ETUDE_FLOAT16)
    y.at<__half>(offset) = __float2half_rn(value);
  else
    y.at<uint8_t>(offset) = value != 0;
}

INLINE void store(array y, int64_t offset, int64_t value) {
  const int dtype = int(y.dtype);
  if (dtype == ETUDE_INT64)
    y.at<int64_t>(offset) = value;
  else if (dtype == ETUDE_INT32)
    y.at<int32_t>(offset) = int32_t(value);
  else
    y.at<uint8_t>(offset) = uint8_t(dtype == ETUDE_BOOL ? value != 0 : value);
}

INLINE void store(array y, int64_t offset, double value) {
  const int dtype = int(y.dtype);
  if (dtype == ETUDE_FLOAT64)
    y.at<double>(offset) = value;
  else if (dtype >= ETUDE_FLOAT16)
    store(y, offset, float(value));
  else
    store(y, offset, dtype == ETUDE_BOOL ? int64_t(value != 0) : truncated(value));
}

/* Eight elements of 16 bits are one word of 16 bytes, and eight floats are two. */

INLINE bool is_whole_word(array x, int64_t offset, int count) {
  const int64_t bytes = x.dtype == ETUDE_FLOAT32 ? 4 : 2;
  return count == WIDTH<float> && x.dtype >= ETUDE_FLOAT16 &&
         (uintptr_t(x.address) + uintptr_t(offset * bytes)) % sizeof(uint4) == 0;
}

INLINE lanes<float> unpacked(uint4 word, bool is_bfloat16) {
  const unsigned pairs[] = {word.x, word.y, word.z, word.w};
  lanes<float> result;
  if (is_bfloat16) {
    FOR_EACH_LANE(float, k)
      result[k] = __uint_as_float(k % 2 ? pairs[k / 2] & 0xFFFF0000U : pairs[k / 2] << 16);
  } else {
    FOR_EACH_LANE(float, k)
      result[k] = __half2float(__ushort_as_half(uint16_t(pairs[k / 2] >> k % 2 * 16)));
  }
  return result;
}

INLINE unsigned bfloat16_pair(float low, float high) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
  return pair.x | unsigned(pair.y) << 16;
}

INLINE unsigned float16_pair(float low, float high) {
  const __half2_raw pair = __floats2half2_rn(low, high);
  return pair.x | unsigned(pair.y) << 16;
}

INLINE uint4 packed(const lanes<float> &x, bool is_bfloat16) {
  if (is_bfloat16)
    return {bfloat16_pair(x[0], x[1]), bfloat16_pair(x[2], x[3]), bfloat16_pair(x[4], x[5]),
            bfloat16_pair(x[6], x[7])};
  return {float16_pair(x[0], x[1]), float16_pair(x[2], x[3]), float16_pair(x[4], x[5]),
          float16_pair(x[6], x[7])};
}

INLINE lanes<float> load_word(array x, int64_t offset) {
  if (x.dtype != ETUDE_FLOAT32)
    return unpacked(reinterpret_cast<const uint4 &>(x.at<uint16_t>(offset)),
                    x.dtype == ETUDE_BFLOAT16);
  const float4 low = reinterpret_cast<const float4 &>(x.at<float>(offset));
  const float4 high = reinterpret_cast<const float4 &>(x.at<float>(offset + 4));
  return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
}

INLINE void store_word(array y, int64_t offset, const lanes<float> &x) {
  if (y.dtype != ETUDE_FLOAT32) {
    reinterpret_cast<uint4 &>(y.at<uint16_t>(offset)) = packed(x, y.dtype == ETUDE_BFLOAT16);
    return;
  }
  reinterpret_cast<float4 &>(y.at<float>(offset)) = {x[0], x[1], x[2], x[3]};
  reinterpret_cast<float4 &>(y.at<float>(offset + 4)) = {x[4], x[5], x[6], x[7]};
}

/** What the values become by a store in this type and a load. */
INLINE lanes<float> rounded_to(int dtype, const lanes<float> &x) {
  if (dtype == ETUDE_FLOAT32) return x;
  if (dtype == ETUDE_BOOL) return per_lane([](float value) { return float(value != 0); }, x);
  return unpacked(packed(x, dtype == ETUDE_BFLOAT16), dtype == ETUDE_BFLOAT16);
}

/* The slow way, for any places. The loops stay rolled to keep kernels small, and so they choose a
 * lane by comparing: a register has no address. Idle lanes load 0. */

template <class T, class Place> INLINE lanes<T> load_each(array x, int count, Place offset_of) {
  lanes<T> result = {};
#pragma unroll 1
  for (int lane = 0; lane < count; lane++) {
    const T value = load<T>(x, offset_of(lane));
    FOR_EACH_LANE(T, k) result[k] = k == lane ? value : result[k];
  }
  return result;
}

template <class T, class Place>
INLINE void store_each(array y, int count, Place offset_of, const lanes<T> &values) {
#pragma unroll 1
  for (int lane = 0; lane < count; lane++) {
    T value = 0;
    FOR_EACH_LANE(T, k) value = k == lane ? values[k] : value;
    store(y, offset_of(lane), value);
  }
}

template <class T>
INLINE lanes<T> load_lanes(array x, int64_t offset, int count, int64_t stride = 1) {
  if constexpr (HAS_LANES<T>) {
    if (stride == 1 && is_whole_word(x, offset, count)) return load_word(x, offset);
  }
  return load_each<T>(x, count, [=](int lane) { return offset + lane * stride; });
}

template <class T>
INLINE lanes<T> load_lanes_or(array x, int64_t offset, int count, std::type_identity_t<T> absent) {
  return x.address ? load_lanes<T>(x, offset, count) : all_lanes(absent);
}

template <class T>
INLINE void store_lanes(array y, int64_t offset, int count, const lanes<T> &values,
                        int64_t stride = 1) {
  if constexpr (HAS_LANES<T>) {
    if (stride == 1 && is_whole_word(y, offset, count)) return store_word(y, offset, values);
  }
  store_each(
      y, count, [=](int lane) { return offset + lane * stride; }, values);
}

} // namespace etude_cuda

#endif
