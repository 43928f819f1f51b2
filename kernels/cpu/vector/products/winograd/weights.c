/* Takes filters into Winograd's domain, and their gradient back. */
#include "cpu/vector/products/winograd/lines.h"
#include "cpu/vector/products/winograd/transforms.h"

enum { SIDE = 3, TAPS = SIDE * SIDE };

static int64_t channels_of_x(const winograd_shape *shape) {
  return shape->flipped ? shape->outputs : shape->inputs;
}

void ETUDE_ISA_NAME(transform_weights)(const winograd_shape *shape, winograd_planes to,
                                       const float *weights, index_range filters) {
  const int64_t channels = channels_of_x(shape);
  const int64_t tap = shape->flipped ? -channels : channels;
  for (int64_t row = 0; row < filters.count; row++) {
    const int64_t first_tap = (filters.first + row) * TAPS + (shape->flipped ? TAPS - 1 : 0);
    for (int64_t c = 0; c < channels; c += LANES) {
      const float *w = weights + first_tap * channels + c;
      float square[SQUARE_FLOATS];
      for (int j = 0; j < SIDE; j++) {
        const line column = weight_line(load_line(w + j * tap, SIDE * tap, SIDE));
        store_line(square + j * LANES, SQUARE_ROW, column, SOURCE_SIDE);
      }
      float *plane = to.first + row * channels + c;
      for (int i = 0; i < SOURCE_SIDE; i++, plane += SOURCE_SIDE * to.stride) {
        const line points = weight_line(load_line(square + i * SQUARE_ROW, LANES, SIDE));
        store_line(plane, to.stride, points, SOURCE_SIDE);
      }
    }
  }
}

void ETUDE_ISA_NAME(restore_weights)(const winograd_shape *shape, float *weights,
                                     winograd_planes from, index_range filters) {
  const int64_t channels = channels_of_x(shape);
  for (int64_t row = 0; row < filters.count; row++) {
    for (int64_t c = 0; c < channels; c += LANES) {
      const float *plane = from.first + row * channels + c;
      float square[SQUARE_FLOATS];
      for (int i = 0; i < SOURCE_SIDE; i++, plane += SOURCE_SIDE * from.stride) {
        const line taps = tap_line(load_line(plane, from.stride, SOURCE_SIDE));
        store_line(square + i * SQUARE_ROW, LANES, taps, SIDE);
      }
      float *w = weights + (filters.first + row) * TAPS * channels + c;
      for (int j = 0; j < SIDE; j++) {
        const line column = tap_line(load_line(square + j * LANES, SQUARE_ROW, SOURCE_SIDE));
        store_line(w + j * channels, SIDE * channels, column, SIDE);
      }
    }
  }
}
