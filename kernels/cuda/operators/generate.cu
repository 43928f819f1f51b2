/* Kernels whose values come from an element's number. The random bits are the CPU's. */
#include "base/random.h"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct generation {
  array y;
  int64_t count, distribution;
  uint64_t key, first;
  etude_scalar a, b;
};

__global__ void count_up(const __grid_constant__ generation p) {
  const int64_t i = thread_number();
  if (i >= p.count) return;
  if (p.y.dtype >= ETUDE_FLOAT16)
    store(p.y, i, p.a.real + double(i) * p.b.real);
  else
    store(p.y, i, wrapping_add(p.a.integer, wrapping_multiply(i, p.b.integer)));
}

__global__ void draw(const __grid_constant__ generation p) {
  const int64_t i = thread_number();
  if (i >= p.count) return;
  const uint64_t bits = etude_hash(p.key, p.first + uint64_t(i));
  if (p.distribution == ETUDE_RANDOM_UNIFORM)
    store(p.y, i, p.a.real + p.b.real * etude_bits_to_uniform(bits));
  else if (p.distribution == ETUDE_RANDOM_NORMAL)
    store(p.y, i, p.a.real + p.b.real * etude_bits_to_normal(bits));
  else
    store(p.y, i, int64_t(p.a.bits + etude_bits_below(bits, p.b.bits)));
}

} // namespace

void arange(const call &c) {
  const generation p = {c.out[0].data(), c.out[0].numel(), 0, 0, 0, c.scalars[0], c.scalars[1]};
  queue<count_up>(c.job, grid_of_threads(p.count), p);
}

void random(const call &c) {
  const etude_scalar *scalars = c.scalars;
  const generation p = {c.out[0].data(), c.out[0].numel(), c.attributes.variant,
                        scalars[0].bits, scalars[1].bits,  scalars[2],
                        scalars[3]};
  queue<draw>(c.job, grid_of_threads(p.count), p);
}

} // namespace etude_cuda
