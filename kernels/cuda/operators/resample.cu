/* Average pooling and resizing. Each output is a weighted sum of nearby inputs, and a weight is the
 * product of one for each axis. The gradient is the same sum with the two sides exchanged. */
#include "cuda/device/pixels.cuh"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

enum method { WINDOW, UNPADDED, ADAPTIVE, NEAREST, BILINEAR };

struct axis_map {
  sliding axis;
  int64_t method;

  /** Bilinear's place among the inputs, in units of 1 / (2 * outputs). */
  INLINE int64_t centre(int64_t output) const {
    const int64_t place = (2 * output + 1) * axis.inputs - axis.outputs;
    return smaller(larger(place, 0), 2 * axis.outputs * (axis.inputs - 1));
  }

  INLINE span inputs_of(int64_t output) const {
    if (method <= UNPADDED) return axis.covered_by(output);
    if (method == BILINEAR) {
      const int64_t first = centre(output) / (2 * axis.outputs);
      return {first, smaller(first + 2, axis.inputs)};
    }
    const int64_t first = output * axis.inputs / axis.outputs;
    if (method == NEAREST) return {first, first + 1};
    return {first, divide_up((output + 1) * axis.inputs, axis.outputs)};
  }

  /** For bilinear, those at the ends may give it no weight. */
  INLINE span outputs_of(int64_t input) const {
    const int64_t inputs = axis.inputs;
    const int64_t outputs = axis.outputs;
    if (method <= UNPADDED) return axis.covering(input);
    if (method == BILINEAR)
      return {larger((2 * input - 1) * outputs / (2 * inputs) - 1, 0),
              smaller((2 * input + 3) * outputs / (2 * inputs) + 1, outputs)};
    const int64_t end = divide_up((input + 1) * outputs, inputs);
    return {method == NEAREST ? divide_up(input * outputs, inputs) : input * outputs / inputs, end};
  }

  template <class Real> INLINE Real weight(int64_t output, int64_t input) const {
    if (method == WINDOW) return 1 / Real(axis.window);
    if (method != BILINEAR) {
      const span covered = inputs_of(output);
      return 1 / Real(covered.end - covered.first);
    }
    const int64_t unit = 2 * axis.outputs;
    const int64_t distance = centre(output) - input * unit;
    return Real(larger(unit - larger(distance, -distance), 0)) / Real(unit);
  }
};

struct resampling {
  pixels from_shape, to_shape;
  axis_map down, across;
  array from, to;
  int64_t is_gradient;

  INLINE span sources(const axis_map &map, int64_t place) const {
    return is_gradient ? map.outputs_of(place) : map.inputs_of(place);
  }

  template <class Real>
  INLINE Real weight(const axis_map &map, int64_t place, int64_t source) const {
    return map.weight<Real>(is_gradient ? source : place, is_gradient ? place : source);
  }
};

template <class Real> __global__ void mix_pixels(const __grid_constant__ resampling p) {
  const pixel_piece at = p.to_shape.own_piece<Real>();
  const int count = at.channels.count;
  if (count == 0) return;
  const span rows = p.sources(p.down, at.row);
  const span columns = p.sources(p.across, at.column);

  lanes<Real> sum = {};
  for (int64_t row = rows.first; row < rows.end; row++) {
    const Real row_weight = p.weight<Real>(p.down, at.row, row);
    for (int64_t column = columns.first; row_weight != 0 && column < columns.end; column++) {
      const Real weight = row_weight * p.weight<Real>(p.across, at.column, column);
      if (weight == 0) continue;
      sum = sum + load_lanes<Real>(p.from, p.from_shape.offset(at, row, column), count) * weight;
    }
  }
  store_lanes(p.to, p.to_shape.offset(at), count, sum);
}

template <class T> __global__ void pick_pixels(const __grid_constant__ resampling p) {
  const pixel_piece at = p.to_shape.own_piece<T>();
  const int count = at.channels.count;
  if (count == 0) return;
  const int64_t source =
      p.from_shape.offset(at, p.down.inputs_of(at.row).first, p.across.inputs_of(at.column).first);
  store_lanes(p.to, p.to_shape.offset(at), count, load_lanes<T>(p.from, source, count));
}

method method_of(const call &c) {
  const int variant = c.attributes.variant;
  if (c.kernel == ETUDE_KERNEL_RESIZE || c.kernel == ETUDE_KERNEL_RESIZE_GRAD)
    return variant == ETUDE_NEAREST ? NEAREST : BILINEAR;
  if (variant == ETUDE_AVERAGE_ADAPTIVE) return ADAPTIVE;
  return variant == ETUDE_AVERAGE_WINDOW ? WINDOW : UNPADDED;
}

template <class T> void resample_as(etude_cuda_job *job, const resampling &p) {
  const grid size = p.to_shape.size<T>();
  if (p.down.method == NEAREST && !p.is_gradient) return queue<pick_pixels<T>>(job, size, p);
  if constexpr (!std::is_integral_v<T>) queue<mix_pixels<T>>(job, size, p);
}

} // namespace

void resample(const call &c) {
  const bool is_gradient =
      c.kernel == ETUDE_KERNEL_AVG_POOL_GRAD || c.kernel == ETUDE_KERNEL_RESIZE_GRAD;
  const pixels from = pixels_of(*c.in[0].layout);
  const pixels to = pixels_of(*c.out[0].layout);
  const auto map_of = [&](int side) {
    const sliding axis =
        sliding_of(c.attributes, side, is_gradient ? to : from, is_gradient ? from : to);
    return axis_map{axis, method_of(c)};
  };
  const resampling p = {from,       to, map_of(0), map_of(1), c.in[0].data(), c.out[0].data(),
                        is_gradient};

  /* A mean over the whole image has too few outputs to keep the threads busy. */
  const int64_t area = from.height * from.width;
  if (p.down.method == ADAPTIVE && !is_gradient && to.height * to.width == 1)
    return sum_columns(c.job, p.from, {from.samples, area, from.channels}, p.to, double(area));
  if (!c.in[0].is_float()) return resample_as<int64_t>(c.job, p);
  (c.in[0].is_double() ? resample_as<double> : resample_as<float>)(c.job, p);
}

} // namespace etude_cuda
