/* The kernel that interprets a chain. */
#include "cuda/device/functions.cuh"
#include "cuda/operators/chain.cuh"

namespace etude_cuda {
namespace {

template <class T>
INLINE lanes<T> fetch(const chain &program, const chain_operand &from, piece at,
                      const lanes<T> &carried) {
  if (from.source == CARRIED || from.source == NOWHERE) return carried;
  if (from.source == IMMEDIATE)
    return all_lanes(std::is_integral_v<T> ? T(from.immediate.integer) : T(from.immediate.real));
  const array x = {from.address, from.dtype};
  if (from.source == FLAT) return load_lanes<T>(x, at.first, at.count);
  return load_along<T>(x, 0, program.walks[from.source], at);
}

template <class T>
INLINE void put(const chain &program, const chain_operand &to, piece at, const lanes<T> &values) {
  const array y = {to.address, to.dtype};
  if (to.source == FLAT) store_lanes(y, at.first, at.count, values);
  if (to.source >= 0) store_along(y, program.walks[to.source], at, values);
}

template <class T>
INLINE lanes<T> drop(const chain &program, const chain_step &step, piece at, lanes<T> x) {
  const int source = step.in[1].source;
  FOR_EACH_LANE(T, k) {
    const int64_t element = at.first + k;
    x[k] = step.dropout.applied_to(x[k], source == FLAT ? element
                                                        : program.walks[source].offset(element));
  }
  return x;
}

/** Reads the statistics of the channels that a piece of features runs through. */
template <class T> struct channel_reader {
  int64_t first, channels;
  int count;

  INLINE lanes<T> operator()(const void *statistic, T absent = 0) const {
    if (!statistic) return all_lanes(absent);
    const array x = plain<T>(statistic);
    if constexpr (HAS_LANES<T>) {
      if (first + count <= channels && is_whole_word(x, first, count)) return load_word(x, first);
    }
    return load_each<T>(x, count, [&](int lane) { return (first + lane) % channels; });
  }
};

/* The inputs are x, or in the gradient dy and x. */
template <class T>
INLINE lanes<T> normalize(const chain_step &step, piece at, const lanes<T> &a, const lanes<T> &b) {
  const chain_statistics &of = step.statistics;
  const channel_reader<T> read = {at.first % of.channels, of.channels, at.count};
  const lanes<T> scale = inverse_roots(read(of.variance) + T(of.eps));
  const lanes<T> mean = read(of.mean);
  if (step.kernel == ETUDE_KERNEL_BATCH_NORM)
    return (a - mean) * scale * read(of.weight, 1) + read(of.bias);
  const lanes<T> z = (b - mean) * scale;
  const lanes<T> through_moments = (z * read(of.sum_dy_z) + read(of.sum_dy)) * T(of.share);
  return (a - through_moments) * scale * read(of.weight, 1);
}

template <class T>
INLINE lanes<T> take_step(const chain &program, const chain_step &step, piece at,
                          const lanes<T> &carried) {
  const lanes<T> a = fetch(program, step.in[0], at, carried);
  if constexpr (!std::is_integral_v<T>) {
    if (step.kernel == ETUDE_KERNEL_DROPOUT) return drop(program, step, at, a);
  }
  const lanes<T> b = fetch(program, step.in[1], at, carried);
  if constexpr (!std::is_integral_v<T>) {
    if (step.kernel != ETUDE_KERNEL_MAP) return normalize(step, at, a, b);
  }
  return apply_function(step.function, a, b, fetch(program, step.in[2], at, carried));
}

template <class T> __global__ void run_chain(const __grid_constant__ chain program) {
  const piece at = own_piece<T>(program.elements);
  if (at.count == 0) return;
  lanes<T> carried = {};
#pragma unroll 1
  for (int number = 0; number < program.step_count; number++) {
    const chain_step &step = program.steps[number];
    carried = take_step(program, step, at, carried);
    put(program, step.out, at, carried);
    if constexpr (std::is_same_v<T, float>) {
      if (number + 1 < program.step_count) carried = rounded_to(step.out.dtype, carried);
    }
  }
}

template <class T> void queue_as(etude_cuda_job *job, const chain &program) {
  queue<run_chain<T>>(job, grid_of_pieces<T>(program.elements), program);
}

} // namespace

void queue_chain(etude_cuda_job *job, const chain &program, computing type) {
  if (type == computing::FLOAT) return queue_as<float>(job, program);
  if (type == computing::DOUBLE) return queue_as<double>(job, program);
  queue_as<int64_t>(job, program);
}

} // namespace etude_cuda
