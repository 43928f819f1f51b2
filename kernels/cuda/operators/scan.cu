/* Running sums and products. A row is a block's, and each of its threads has one stretch. */
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct scanning {
  array x, y;
  int64_t length, multiplies;
};

template <class T> INLINE T joined(const scanning &p, T a, T b) {
  if (!p.multiplies) return plus(a, b);
  if constexpr (std::is_integral_v<T>)
    return wrapping_multiply(a, b);
  else
    return a * b;
}

template <class T> __global__ void scan_rows(const __grid_constant__ scanning p) {
  const int64_t stretch = divide_up(p.length, blockDim.x);
  const int64_t row_start = blockIdx.x * p.length;
  const int64_t first = row_start + threadIdx.x * stretch;
  const int64_t end = smaller(first + stretch, row_start + p.length);
  const T neutral = p.multiplies ? 1 : 0;

  __shared__ T of_threads[BLOCK];
  T total = neutral;
  for (int64_t i = first; i < end; i++) total = joined(p, total, load<T>(p.x, i));
  of_threads[threadIdx.x] = total;
  __syncthreads();

  total = neutral;
  for (unsigned before = 0; before < threadIdx.x; before++)
    total = joined(p, total, of_threads[before]);
  for (int64_t i = first; i < end; i++) {
    total = joined(p, total, load<T>(p.x, i));
    store(p.y, i, total);
  }
}

} // namespace

void scan(const call &c) {
  constexpr int64_t LEAST_STRETCH = 8;
  const tensor x = c.in[0];
  const scanning p = {x.data(), c.out[0].data(), x.size(1), c.attributes.variant};
  const grid size = {x.size(0), int(power_of_two_from(p.length / LEAST_STRETCH, BLOCK))};
  if (x.is_float())
    queue<scan_rows<double>>(c.job, size, p);
  else
    queue<scan_rows<int64_t>>(c.job, size, p);
}

} // namespace etude_cuda
