#include "gpu/doubles/convolution.h"

#include "gpu/doubles/memory.h"
#include "gpu/doubles/numbers.h"
#include "gpu/doubles/streams.h"

#include <stdlib.h>

enum { X = DOUBLES_X, W = DOUBLES_W, Y = DOUBLES_Y };
enum { SAMPLES, CHANNELS, HEIGHT, WIDTH, WORKSPACE_ALIGNMENT = 128, MOST_SCRIBBLED_BYTES = 4096 };

static int64_t count_of(const doubles_tensor *x) {
  return x->sizes[SAMPLES] * x->sizes[CHANNELS] * x->sizes[HEIGHT] * x->sizes[WIDTH];
}

/* The copies in double have their channels last. */
static int64_t offset_of(const doubles_tensor *x, int64_t place) {
  static const int FASTEST_FIRST[] = {CHANNELS, WIDTH, HEIGHT, SAMPLES};
  int64_t offset = 0;
  for (int i = 0; i < DOUBLES_AXES; i++) {
    const int axis = FASTEST_FIRST[i];
    offset += place % x->sizes[axis] * x->strides[axis];
    place /= x->sizes[axis];
  }
  return offset;
}

static int64_t place_of(const doubles_tensor *x, int64_t sample, int64_t row, int64_t column) {
  return ((sample * x->sizes[HEIGHT] + row) * x->sizes[WIDTH] + column) * x->sizes[CHANNELS];
}

static double *copy_in_double(const doubles_convolution *conv, int operand) {
  const doubles_tensor *x = &conv->of[operand];
  double *values = doubles_allocate((size_t)count_of(x) * sizeof *values);
  for (int64_t i = 0; operand != conv->written && i < count_of(x); i++) {
    values[i] = doubles_load(x->type, x->address, offset_of(x, i));
    if (conv->uses_tensor_cores && x->type == CUDA_R_32F) values[i] = doubles_as_tf32(values[i]);
  }
  return values;
}

/* All three passes sum the same products of x, w and y, into whichever is written. */
static void meet(int written, double *restrict x, double *restrict w, double *y, int64_t channels) {
  if (written == X)
    for (int64_t i = 0; i < channels; i++) x[i] += w[i] * *y;
  if (written == W)
    for (int64_t i = 0; i < channels; i++) w[i] += x[i] * *y;
  if (written == Y)
    for (int64_t i = 0; i < channels; i++) *y += x[i] * w[i];
}

static int64_t source_of(const doubles_convolution *conv, int side, int64_t output, int64_t tap) {
  const doubles_geometry *by = &conv->by;
  if (by->flips) tap = conv->of[W].sizes[HEIGHT + side] - 1 - tap;
  const int64_t input = output * by->stride[side] - by->padding[side] + tap * by->dilation[side];
  return input < conv->of[X].sizes[HEIGHT + side] ? input : -1;
}

static void visit_pixel(const doubles_convolution *conv, double *const values[], int64_t pixel) {
  const doubles_tensor *of = conv->of;
  const int64_t *filter = of[W].sizes;
  const int64_t line = pixel / of[Y].sizes[WIDTH];
  const int64_t filters_in_group = filter[SAMPLES] * filter[CHANNELS] / of[X].sizes[CHANNELS];
  for (int64_t tap = 0; tap < filter[HEIGHT] * filter[WIDTH]; tap++) {
    const int64_t row = source_of(conv, 0, line % of[Y].sizes[HEIGHT], tap / filter[WIDTH]);
    const int64_t column = source_of(conv, 1, pixel % of[Y].sizes[WIDTH], tap % filter[WIDTH]);
    if (row < 0 || column < 0) continue;
    double *x = values[X] + place_of(&of[X], line / of[Y].sizes[HEIGHT], row, column);
    for (int64_t output = 0; output < filter[SAMPLES]; output++)
      meet(conv->written, x + output / filters_in_group * filter[CHANNELS],
           values[W] + place_of(&of[W], output, 0, tap),
           values[Y] + pixel * filter[SAMPLES] + output, filter[CHANNELS]);
  }
}

static void convolve(const void *details) {
  const doubles_convolution *conv = details;
  if (doubles_settings.dry) return;
  const size_t workspace_bytes = (size_t)conv->workspace_bytes;
  doubles_scribble(conv->workspace,
                   workspace_bytes < MOST_SCRIBBLED_BYTES ? workspace_bytes : MOST_SCRIBBLED_BYTES);
  double *values[DOUBLES_OPERANDS];
  for (int i = 0; i < DOUBLES_OPERANDS; i++) values[i] = copy_in_double(conv, i);
  const int64_t pixels = count_of(&conv->of[Y]) / conv->of[Y].sizes[CHANNELS];
  for (int64_t pixel = 0; pixel < pixels; pixel++) visit_pixel(conv, values, pixel);

  const doubles_tensor *out = &conv->of[conv->written];
  for (int64_t i = 0; i < count_of(out); i++) {
    const int64_t offset = offset_of(out, i);
    const double kept = conv->beta == 0 ? 0 : doubles_load(out->type, out->address, offset);
    doubles_store(out->type, out->address, offset,
                  conv->alpha * values[conv->written][i] + conv->beta * kept);
  }
  for (int i = 0; i < DOUBLES_OPERANDS; i++) free(values[i]);
}

cudaError_t doubles_convolve(cudaStream_t stream, const doubles_convolution *conv) {
  for (int i = 0; i < DOUBLES_OPERANDS; i++) {
    const doubles_tensor *x = &conv->of[i];
    const size_t bytes = (size_t)(offset_of(x, count_of(x) - 1) + 1) * doubles_bytes_of(x->type);
    doubles_expect_device(x->address, bytes, (size_t)x->alignment, "a convolution's operand");
  }
  if (conv->workspace_bytes)
    doubles_expect_device(conv->workspace, (size_t)conv->workspace_bytes, WORKSPACE_ALIGNMENT,
                          "cuDNN's workspace");
  return doubles_launch(stream, doubles_new_work(convolve, conv, sizeof *conv));
}
