/* Kernels over channels-last tensors in which a thread has one piece of one pixel's channels. */
#ifndef ETUDE_CUDA_DEVICE_PIXELS_CUH
#define ETUDE_CUDA_DEVICE_PIXELS_CUH

#include "cuda/device/launch.cuh"

namespace etude_cuda {

struct pixel_piece {
  int64_t sample, row, column;
  piece channels; /* empty for the threads past the end */
};

struct pixels {
  int64_t samples, height, width, channels;

  template <class T> grid size() const {
    return grid_of_threads(samples * height * width * divide_up(channels, WIDTH<T>));
  }

  template <class T> INLINE pixel_piece own_piece() const {
    const int64_t pieces = divide_up(channels, WIDTH<T>);
    const int64_t pixel = thread_number() / pieces;
    const int64_t line = pixel / width;
    const int64_t sample = line / height;
    const int64_t first = (thread_number() - pixel * pieces) * WIDTH<T>;
    return {sample, line - sample * height, pixel - line * width,
            piece_at<T>(first, sample < samples ? channels : 0)};
  }

  /** Of the same sample and channels, at another pixel. */
  INLINE int64_t offset(const pixel_piece &at, int64_t row, int64_t column) const {
    return ((at.sample * height + row) * width + column) * channels + at.channels.first;
  }

  INLINE int64_t offset(const pixel_piece &at) const {
    return offset(at, at.row, at.column);
  }
};

/** Features of another rank than an image's become one row of pixels. */
inline pixels pixels_of(const etude_layout &features) {
  const int64_t *shape = features.shape;
  if (features.rank == 4) return {shape[0], shape[2], shape[3], shape[1]};
  int64_t positions = 1;
  for (int axis = 2; axis < features.rank; axis++) positions *= shape[axis];
  return {shape[0], 1, positions, shape[1]};
}

/** Rows or columns, from `first` to below `end`. */
struct span {
  int64_t first, end;
};

/** A window that slides along one axis. */
struct sliding {
  int64_t inputs, outputs, window, stride, padding;

  INLINE span covered_by(int64_t output) const {
    const int64_t start = output * stride - padding;
    return {larger(start, 0), smaller(start + window, inputs)};
  }

  INLINE span covering(int64_t input) const {
    const int64_t last_start = input + padding;
    return {divide_up(larger(last_start - window + 1, 0), stride),
            smaller(last_start / stride + 1, outputs)};
  }
};

/** `side` is 0 for the height and 1 for the width. */
inline sliding sliding_of(const etude_attributes &by, int side, const pixels &x, const pixels &y) {
  return {side ? x.width : x.height, side ? y.width : y.height, by.window[side], by.stride[side],
          by.padding[side]};
}

} // namespace etude_cuda

#endif
