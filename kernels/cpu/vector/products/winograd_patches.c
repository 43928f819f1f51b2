/* Takes patches of an image into Winograd's domain, and back. */
#include "cpu/vector/products/winograd.h"

#define UNROLLED _Pragma("GCC unroll 4")

/* Few patches keep the planes in the first cache. Sums want more, to repay loading their totals. */
enum { WEIGHED_PATCHES = 12, SUMMED_PATCHES = 24 };

typedef struct patch_corner {
  int64_t row, column; /* in the target */
} patch_corner;

static patch_corner first_corner(const winograd_plan *plan, index_range patches) {
  return (patch_corner){patches.first / plan->patches_across * 2,
                        patches.first % plan->patches_across * 2};
}

ETUDE_INLINE void next_corner(const winograd_plan *plan, patch_corner *at) {
  at->column += 2;
  if (at->column >= plan->width.target) *at = (patch_corner){at->row + 2, 0};
}

static void copy_padded(const winograd_plan *plan, float *to, const float *image, int64_t top,
                        int64_t left) {
  for (int64_t row = top; row < top + 4; row++) {
    for (int64_t column = left; column < left + 4; column++, to += plan->inputs) {
      const bool inside =
          row >= 0 && row < plan->height.source && column >= 0 && column < plan->width.source;
      const int64_t at = (row * plan->width.source + column) * plan->inputs;
      for (int64_t channel = 0; channel < plan->inputs; channel += LANES)
        store(to + channel, inside ? load(image + at + channel) : (floats){0});
    }
  }
}

typedef struct four {
  floats at[4];
} four;

/* Loads a row of a patch, and transforms it along its length. */
ETUDE_INLINE four transform_row(const float *row, int64_t pixel) {
  const floats second = load(row + pixel);
  const floats third = load(row + 2 * pixel);
  return (four){
      {load(row) - third, second + third, third - second, second - load(row + 3 * pixel)}};
}

ETUDE_INLINE void transform_patch(float *to, int64_t plane, const float *corner, int64_t row,
                                  int64_t pixel) {
  const four first = transform_row(corner, pixel);
  const four second = transform_row(corner + row, pixel);
  const four third = transform_row(corner + 2 * row, pixel);
  UNROLLED for (int j = 0; j < 4; j++, to += plane) store(to, first.at[j] - third.at[j]);
  const four fourth = transform_row(corner + 3 * row, pixel);
  UNROLLED for (int j = 0; j < 4; j++, to += plane) store(to, second.at[j] + third.at[j]);
  UNROLLED for (int j = 0; j < 4; j++, to += plane) store(to, third.at[j] - second.at[j]);
  UNROLLED for (int j = 0; j < 4; j++, to += plane) store(to, second.at[j] - fourth.at[j]);
}

/* The two rows that the patch below adds. Reading resumes too seldom for the hardware to follow. */
ETUDE_INLINE void prefetch_below(const float *corner, int64_t row, int64_t pixel) {
  for (int64_t at = 0; at < 2 * pixel; at += ETUDE_CACHE_LINE / (int64_t)sizeof(float)) {
    __builtin_prefetch(corner + 4 * row + at);
    __builtin_prefetch(corner + 5 * row + at);
  }
}

void ETUDE_ISA_NAME(transform_source)(const winograd_plan *plan, winograd_planes planes,
                                      const float *image, index_range patches) {
  const int64_t pixel = plan->inputs;
  const int64_t plane = plan->source_plane;
  patch_corner at = first_corner(plan, patches);
  for (int64_t patch = 0; patch < patches.count; patch++, next_corner(plan, &at)) {
    const int64_t top = at.row - plan->height.padding;
    const int64_t left = at.column - plan->width.padding;
    const bool inside =
        top >= 0 && left >= 0 && top + 4 <= plan->height.source && left + 4 <= plan->width.source;
    if (!inside) copy_padded(plan, planes.padded, image, top, left);
    const int64_t row = (inside ? plan->width.source : 4) * pixel;
    const float *corner = inside ? image + top * row + left * pixel : planes.padded;

    if (inside && top + 6 <= plan->height.source) prefetch_below(corner, row, pixel);
    for (int64_t channel = 0; channel < pixel; channel += LANES)
      transform_patch(planes.source + patch * pixel + channel, plane, corner + channel, row, pixel);
  }
}

void ETUDE_ISA_NAME(restore_target)(const winograd_plan *plan, winograd_planes planes, float *image,
                                    const float *bias, index_range patches) {
  const int64_t pixel = plan->outputs;
  const int64_t row = plan->width.target * pixel;
  const int64_t plane = plan->target_plane;
  patch_corner at = first_corner(plan, patches);
  for (int64_t patch = 0; patch < patches.count; patch++, next_corner(plan, &at)) {
    const bool is_tall = at.row + 1 < plan->height.target;
    const bool is_wide = at.column + 1 < plan->width.target;
    for (int64_t channel = 0; channel < pixel; channel += LANES) {
      const float *m = planes.target + patch * pixel + channel;
      floats left[4];
      floats right[4];
      UNROLLED for (int i = 0; i < 4; i++, m += 4 * plane) {
        left[i] = load(m) + load(m + plane) + load(m + 2 * plane);
        right[i] = load(m + plane) - load(m + 2 * plane) - load(m + 3 * plane);
      }
      const floats shift = bias ? load(bias + channel) : (floats){0};
      float *y = image + at.row * row + at.column * pixel + channel;
      store(y, left[0] + left[1] + left[2] + shift);
      if (is_wide) store(y + pixel, right[0] + right[1] + right[2] + shift);
      if (is_tall) store(y + row, left[1] - left[2] - left[3] + shift);
      if (is_tall && is_wide) store(y + row + pixel, right[1] - right[2] - right[3] + shift);
    }
  }
}

ETUDE_INLINE void spread_gradient_row(float *to, int64_t plane, floats left, floats right) {
  store(to, left);
  store(to + plane, left + right);
  store(to + 2 * plane, left - right);
  store(to + 3 * plane, -right);
}

void ETUDE_ISA_NAME(transform_gradient)(const winograd_plan *plan, winograd_planes planes,
                                        const float *image, index_range patches) {
  const int64_t pixel = plan->outputs;
  const int64_t row = plan->width.target * pixel;
  const int64_t plane = plan->target_plane;
  patch_corner at = first_corner(plan, patches);
  for (int64_t patch = 0; patch < patches.count; patch++, next_corner(plan, &at)) {
    const bool is_tall = at.row + 1 < plan->height.target;
    const bool is_wide = at.column + 1 < plan->width.target;
    for (int64_t channel = 0; channel < pixel; channel += LANES) {
      const float *dy = image + at.row * row + at.column * pixel + channel;
      const floats top_left = load(dy);
      const floats top_right = is_wide ? load(dy + pixel) : (floats){0};
      const floats low_left = is_tall ? load(dy + row) : (floats){0};
      const floats low_right = is_tall && is_wide ? load(dy + row + pixel) : (floats){0};
      float *to = planes.target + patch * pixel + channel;
      spread_gradient_row(to, plane, top_left, top_right);
      spread_gradient_row(to + 4 * plane, plane, top_left + low_left, top_right + low_right);
      spread_gradient_row(to + 8 * plane, plane, top_left - low_left, top_right - low_right);
      spread_gradient_row(to + 12 * plane, plane, -low_left, -low_right);
    }
  }
}

static winograd_axis axis_of(conv_axis axis, bool flipped) {
  if (flipped) return (winograd_axis){axis.y, axis.x, 2 - axis.padding};
  return (winograd_axis){axis.x, axis.y, axis.padding};
}

/* An odd number of cache lines, so that the planes do not crowd one set of the cache. */
static int64_t plane_floats(int64_t patches, int64_t channels) {
  return (int64_t)((float_bytes(patches * channels) | ETUDE_CACHE_LINE) / sizeof(float));
}

etude_status ETUDE_ISA_NAME(plan_winograd_patches)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const bool flipped = stage->task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD;
  winograd_plan plan = {
      .flipped = flipped,
      .inputs = flipped ? sizes.y_channels : sizes.x_channels,
      .outputs = flipped ? sizes.x_channels : sizes.y_channels,
      .height = axis_of(sizes.height, flipped),
      .width = axis_of(sizes.width, flipped),
  };
  plan.patches_across = etude_divide_up(plan.width.target, 2);
  plan.patches = plan.patches_across * etude_divide_up(plan.height.target, 2);
  const bool sums = stage->task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  plan.block_patches = sums ? SUMMED_PATCHES : WEIGHED_PATCHES;
  plan.source_plane = plane_floats(plan.block_patches, plan.inputs);
  plan.target_plane = plane_floats(plan.block_patches, plan.outputs);

  stage->nanoseconds = conv_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->scratch_bytes =
      float_bytes(PLANES * (plan.source_plane + plan.target_plane + plan.inputs));
  stage->rows = sizes.batch;
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}
