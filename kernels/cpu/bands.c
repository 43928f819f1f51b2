#include "cpu/bands.h"

#include "cpu/planning.h"

/** Enough pixels to repay a kernel's work for each row, and few enough for the second cache. */
enum { BAND_PIXELS = 128, LEAST_BAND_PIXELS = 32 };

/** The divisor of `pixels` that is nearest, in ratio, to the ideal. */
static int64_t band_pixels(int64_t pixels) {
  int64_t below = etude_least(pixels, BAND_PIXELS);
  while (pixels % below) below--;
  const int64_t as_far_above = (int64_t)BAND_PIXELS * BAND_PIXELS / below;
  for (int64_t above = BAND_PIXELS; above < as_far_above; above++)
    if (pixels % above == 0) return above;
  return below >= LEAST_BAND_PIXELS ? below : pixels;
}

/** Whether the axes, from the slowest, step through memory as one axis would. If so, sets `stride`
 *  to that axis's. */
static bool merge(const etude_layout *layout, const int *axes, int count, int64_t *stride) {
  int64_t covered = 1;
  *stride = 0;
  for (int i = count - 1; i >= 0; i--) {
    const int axis = axes[i];
    if (layout->shape[axis] == 1) continue;
    if (covered == 1) *stride = layout->strides[axis];
    if (layout->strides[axis] != *stride * covered) return false;
    covered *= layout->shape[axis];
  }
  return true;
}

/** [N, C, H, W] becomes [N * bands, C, 1, H * W / bands]. */
static bool cut_image(etude_layout *image, int64_t bands) {
  int64_t pixel = 0;
  if (!merge(image, (const int[]){0, 2, 3}, 3, &pixel)) return false;
  const int64_t width = image->shape[2] * image->shape[3] / bands;
  *image = (etude_layout){
      .dtype = image->dtype,
      .rank = 4,
      .shape = {image->shape[0] * bands, image->shape[1], 1, width},
      .strides = {width * pixel, image->strides[1], width * pixel, pixel},
  };
  return true;
}

/** [B, T, D] becomes [B * T, D], as a linear layer sees it. */
static bool cut_sequence(etude_layout *sequence, int64_t bands) {
  int64_t position = 0;
  if (!merge(sequence, (const int[]){0, 1}, 2, &position)) return false;
  *sequence = (etude_layout){
      .dtype = sequence->dtype,
      .rank = 2,
      .shape = {sequence->shape[0] * bands, sequence->shape[2]},
      .strides = {position, sequence->strides[2]},
  };
  return true;
}

/** The operands that have a row for each sample, as bits. */
typedef struct sample_operands {
  unsigned in, out;
} sample_operands;

/* oneDNN, which takes the 16-bit ones, costs too much for each call to be given a band. */
static bool is_pointwise_conv(const etude_task *task, const etude_operand *weights) {
  const etude_attributes *by = &task->attributes;
  return weights->layout.shape[2] == 1 && weights->layout.shape[3] == 1 && by->groups == 1 &&
         by->stride[0] == 1 && by->stride[1] == 1 && by->padding[0] == 0 && by->padding[1] == 0 &&
         weights->layout.dtype == ETUDE_FLOAT32;
}

static sample_operands operands_to_cut(const etude_task *task) {
  const sample_operands none = {ETUDE_NONE, ETUDE_NONE};
  switch (task->kernel) {
  case ETUDE_KERNEL_MAP:
    return (sample_operands){ETUDE_ALL, ETUDE_FIRST};
  case ETUDE_KERNEL_MOMENTS:
    return (sample_operands){ETUDE_FIRST, ETUDE_NONE};
  case ETUDE_KERNEL_BATCH_NORM:
    return (sample_operands){ETUDE_FIRST, ETUDE_FIRST};
  case ETUDE_KERNEL_BATCH_NORM_SUMS:
    return (sample_operands){ETUDE_FIRST_TWO, ETUDE_NONE};
  case ETUDE_KERNEL_BATCH_NORM_GRAD:
    return (sample_operands){ETUDE_FIRST_TWO, ETUDE_FIRST};
  case ETUDE_KERNEL_CONV:
  case ETUDE_KERNEL_CONV_INPUT_GRAD:
    return is_pointwise_conv(task, &task->in[1]) ? (sample_operands){ETUDE_FIRST, ETUDE_FIRST}
                                                 : none;
  case ETUDE_KERNEL_CONV_WEIGHT_GRAD:
    return is_pointwise_conv(task, &task->out[0]) ? (sample_operands){ETUDE_FIRST_TWO, ETUDE_NONE}
                                                  : none;
  default:
    return none;
  }
}

static bool cut_operands(etude_operand *operands, int count, unsigned chosen, int64_t bands) {
  for (int i = 0; i < count; i++) {
    etude_layout *layout = &operands[i].layout;
    if (!(chosen >> i & 1) || operands[i].buffer == ETUDE_ABSENT) continue;
    if (!(layout->rank == 4 ? cut_image(layout, bands) : cut_sequence(layout, bands))) return false;
  }
  return true;
}

int64_t etude_cut_into_bands(const etude_task *task, etude_task *banded) {
  const sample_operands chosen = operands_to_cut(task);
  const etude_layout *model = chosen.out ? &task->out[0].layout : &task->in[0].layout;
  if (!chosen.in || etude_numel(model) == 0) return 1;

  int64_t bands = 1;
  if (model->rank == 4 && etude_is_channels_last(model)) {
    const int64_t pixels = model->shape[2] * model->shape[3];
    bands = pixels / band_pixels(pixels);
  } else if (model->rank == 3 && task->kernel == ETUDE_KERNEL_MAP && etude_is_row_major(model)) {
    bands = model->shape[1];
  }
  if (bands == 1) return 1;
  *banded = *task;
  const bool is_cut = cut_operands(banded->in, banded->inputs, chosen.in, bands) &&
                      cut_operands(banded->out, banded->outputs, chosen.out, bands);
  return is_cut ? bands : 1;
}
