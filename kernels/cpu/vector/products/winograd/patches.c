/* Takes patches of images into Winograd's domain, and back. */
#include "cpu/vector/products/winograd/lines.h"
#include "cpu/vector/products/winograd/transforms.h"

static winograd_axis axis_of(conv_axis axis, bool flipped) {
  winograd_axis result = {axis.x, axis.y, axis.padding, 0};
  if (flipped) result = (winograd_axis){axis.y, axis.x, 2 - axis.padding, 0};
  result.patches = etude_divide_up(result.target, PATCH_SIDE);
  return result;
}

winograd_shape ETUDE_ISA_NAME(winograd_shape_of)(const etude_task *task) {
  const conv_sizes sizes = conv_sizes_of(task);
  const bool flipped = task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD;
  return (winograd_shape){
      .flipped = flipped,
      .batch = sizes.batch,
      .inputs = flipped ? sizes.y_channels : sizes.x_channels,
      .outputs = flipped ? sizes.x_channels : sizes.y_channels,
      .height = axis_of(sizes.height, flipped),
      .width = axis_of(sizes.width, flipped),
  };
}

typedef struct patch_corner {
  int64_t image, top, left; /* in the target */
} patch_corner;

static patch_corner corner_of(const winograd_shape *shape, int64_t patch) {
  const int64_t row = patch / shape->width.patches;
  return (patch_corner){row / shape->height.patches, row % shape->height.patches * PATCH_SIDE,
                        patch % shape->width.patches * PATCH_SIDE};
}

ETUDE_INLINE void next_corner(const winograd_shape *shape, patch_corner *at) {
  at->left += PATCH_SIDE;
  if (at->left < shape->width.target) return;
  *at = (patch_corner){at->image, at->top + PATCH_SIDE, 0};
  if (at->top >= shape->height.target) *at = (patch_corner){at->image + 1, 0, 0};
}

/** The source, or the target's gradient. */
typedef struct image_reader {
  const float *first, *zeros;
  int64_t height, width, channels;
  int64_t above, before; /* how far a patch's pixels start from its corner */
} image_reader;

/** The part of a patch that is inside its image. Each row starts at the first of the columns. */
typedef struct patch_pixels {
  const float *rows[SOURCE_SIDE];
  int64_t first_column, end_column;
} patch_pixels;

ETUDE_INLINE patch_pixels find_pixels(const image_reader *images, patch_corner at, int side) {
  const int64_t top = at.top - images->above;
  const int64_t left = at.left - images->before;
  patch_pixels pixels = {.first_column = etude_greatest(-left, 0),
                         .end_column = etude_least(images->width - left, side)};
  const bool has_columns = pixels.first_column < pixels.end_column;
  const int64_t corner = (at.image * images->height + top) * images->width + left;
  UNROLLED for (int i = 0; i < side; i++) {
    const bool inside = has_columns && top + i >= 0 && top + i < images->height;
    const int64_t pixel = corner + i * images->width + pixels.first_column;
    pixels.rows[i] = inside ? images->first + pixel * images->channels : images->zeros;
  }
  return pixels;
}

ETUDE_INLINE line spread(line values, int side) {
  return side == SOURCE_SIDE ? source_line(values) : gradient_line(values);
}

ETUDE_INLINE void transform_patch(winograd_planes to, const patch_pixels *pixels, int64_t channels,
                                  int side) {
  float square[SQUARE_FLOATS];
  if (pixels->end_column - pixels->first_column < side) memset(square, 0, sizeof square);
  for (int64_t c = 0; c < channels; c += LANES) {
    int64_t at = c;
    for (int64_t j = pixels->first_column; j < pixels->end_column; j++, at += channels) {
      line column = {{{0}}};
      UNROLLED for (int i = 0; i < side; i++) column.at[i] = load(pixels->rows[i] + at);
      store_line(square + j * LANES, SQUARE_ROW, spread(column, side), SOURCE_SIDE);
    }
    float *plane = to.first + c;
#pragma GCC unroll 1
    for (int i = 0; i < SOURCE_SIDE; i++, plane += SOURCE_SIDE * to.stride) {
      const line points = spread(load_line(square + i * SQUARE_ROW, LANES, side), side);
      store_line(plane, to.stride, points, SOURCE_SIDE);
    }
  }
}

ETUDE_INLINE void transform_patches(const winograd_shape *shape, winograd_planes to,
                                    image_reader images, index_range patches, int side) {
  patch_corner at = corner_of(shape, patches.first);
  for (int64_t i = 0; i < patches.count;
       i++, next_corner(shape, &at), to.first += images.channels) {
    const patch_pixels pixels = find_pixels(&images, at, side);
    transform_patch(to, &pixels, images.channels, side);
  }
}

void ETUDE_ISA_NAME(transform_source)(const winograd_shape *shape, winograd_planes to,
                                      const float *images, index_range patches,
                                      const float *zeros) {
  const image_reader source = {
      .first = images,
      .zeros = zeros,
      .height = shape->height.source,
      .width = shape->width.source,
      .channels = shape->inputs,
      .above = shape->height.padding,
      .before = shape->width.padding,
  };
  transform_patches(shape, to, source, patches, SOURCE_SIDE);
}

void ETUDE_ISA_NAME(transform_gradient)(const winograd_shape *shape, winograd_planes to,
                                        const float *images, index_range patches,
                                        const float *zeros) {
  const image_reader gradient = {
      .first = images,
      .zeros = zeros,
      .height = shape->height.target,
      .width = shape->width.target,
      .channels = shape->outputs,
  };
  transform_patches(shape, to, gradient, patches, PATCH_SIDE);
}

typedef struct patch_target {
  float *corner;
  int64_t rows, columns; /* that are inside the image */
  int64_t row_step, channels;
} patch_target;

ETUDE_INLINE void restore_patch(patch_target y, winograd_planes from, const float *bias) {
  for (int64_t c = 0; c < y.channels; c += LANES) {
    float square[SQUARE_FLOATS];
#pragma GCC unroll 1
    for (int j = 0; j < SOURCE_SIDE; j++) {
      const float *plane = from.first + j * from.stride + c;
      const line column = target_line(load_line(plane, SOURCE_SIDE * from.stride, SOURCE_SIDE));
      store_line(square + j * LANES, SQUARE_ROW, column, PATCH_SIDE);
    }
    const floats shift = bias ? load(bias + c) : (floats){0};
    for (int64_t i = 0; i < y.rows; i++) {
      const line row = target_line(load_line(square + i * SQUARE_ROW, LANES, SOURCE_SIDE));
      float *to = y.corner + i * y.row_step + c;
      UNROLLED for (int j = 0; j < PATCH_SIDE; j++) {
        if (j < y.columns) store(to + j * y.channels, row.at[j] + shift);
      }
    }
  }
}

void ETUDE_ISA_NAME(restore_target)(const winograd_shape *shape, float *images,
                                    winograd_planes from, index_range patches, const float *bias) {
  const int64_t height = shape->height.target;
  const int64_t width = shape->width.target;
  const int64_t channels = shape->outputs;
  patch_corner at = corner_of(shape, patches.first);
  for (int64_t i = 0; i < patches.count; i++, next_corner(shape, &at), from.first += channels) {
    const patch_target y = {
        .corner = images + ((at.image * height + at.top) * width + at.left) * channels,
        .rows = etude_least(PATCH_SIDE, height - at.top),
        .columns = width - at.left,
        .row_step = width * channels,
        .channels = channels,
    };
    restore_patch(y, from, bias);
  }
}
