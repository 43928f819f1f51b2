/* The steps that crop and pad. Each moves a frame over the picture, which may reach past its edges.
 */
#include "images/steps.h"

#include <string.h>

/* The kinds share one list of parameters, and each reads those that concern it. */
enum { HEIGHT, WIDTH, LEFT, TOP, RIGHT, BOTTOM, MODE, RED, GREEN, BLUE, MASK_FILL, OWN };
#define FRAME_PARAMETERS                                                                           \
  "height", "width", "left", "top", "right", "bottom", "mode", "red", "green", "blue", "mask_fill"

enum { CONSTANT, EDGE, REFLECT };

static etude_status pick_axis(etude_scratch *scratch, int size, int first, int count, int mode,
                              etude_picks *out) {
  ETUDE_TRY(etude_picks_new(scratch, count, out));
  const int period = size > 1 ? 2 * (size - 1) : 1;
  for (int i = 0; i < count; i++) {
    const int at = first + i;
    if (at >= 0 && at < size) {
      out->from[i] = at;
    } else if (mode == REFLECT) {
      const int phase = (at < 0 ? -at : at) % period;
      out->from[i] = phase < size ? phase : period - phase;
    } else {
      out->from[i] = mode == CONSTANT ? -1 : (at < 0 ? 0 : size - 1);
    }
  }
  return ETUDE_OK;
}

static etude_status reframe(etude_picture *picture, etude_box frame, const double *parameters) {
  const int width = etude_picture_width(picture);
  const int height = etude_picture_height(picture);
  if (frame.x >= 0 && frame.y >= 0 && frame.x + frame.width <= width &&
      frame.y + frame.height <= height) {
    etude_picture_crop(picture, frame);
    return ETUDE_OK;
  }

  const int mode = (int)parameters[MODE];
  etude_fill fill = {.mask = (int32_t)parameters[MASK_FILL]};
  for (int channel = 0; channel < 3; channel++)
    fill.colour[channel] = (uint8_t)parameters[RED + channel];
  if (picture->channels == 1) fill.colour[0] = etude_luma(fill.colour);
  etude_picks rows;
  etude_picks columns;
  ETUDE_TRY(pick_axis(picture->scratch, height, frame.y, frame.height, mode, &rows));
  ETUDE_TRY(pick_axis(picture->scratch, width, frame.x, frame.width, mode, &columns));
  return etude_picture_pick(picture, rows, columns, &fill);
}

static etude_box padded(const etude_picture *picture, const double *parameters) {
  const int left = (int)parameters[LEFT];
  const int top = (int)parameters[TOP];
  return (etude_box){-left, -top, left + etude_picture_width(picture) + (int)parameters[RIGHT],
                     top + etude_picture_height(picture) + (int)parameters[BOTTOM]};
}

static etude_status pad(etude_picture *picture, const double *parameters, etude_draws *draws) {
  (void)draws;
  return reframe(picture, padded(picture, parameters), parameters);
}

const etude_step_kind etude_step_pad = {"Pad", {FRAME_PARAMETERS}, true, pad};

/* Half of an odd margin goes to the even number, as in torchvision. */
static int centred(int size, int wanted) {
  const int half = (size - wanted) / 2;
  return size > wanted && (size - wanted) % 2 ? half + half % 2 : half;
}

static etude_status centre(etude_picture *picture, int width, int height,
                           const double *parameters) {
  const etude_box frame = {centred(etude_picture_width(picture), width),
                           centred(etude_picture_height(picture), height), width, height};
  return reframe(picture, frame, parameters);
}

static etude_status center_crop(etude_picture *picture, const double *parameters,
                                etude_draws *draws) {
  (void)draws;
  return centre(picture, (int)parameters[WIDTH], (int)parameters[HEIGHT], parameters);
}

const etude_step_kind etude_step_center_crop = {
    "CenterCrop", {FRAME_PARAMETERS}, true, center_crop};

static etude_status pad_to_size(etude_picture *picture, const double *parameters,
                                etude_draws *draws) {
  (void)draws;
  return centre(picture, (int)fmax(parameters[WIDTH], etude_picture_width(picture)),
                (int)fmax(parameters[HEIGHT], etude_picture_height(picture)), parameters);
}

const etude_step_kind etude_step_pad_to_size = {"PadToSize", {FRAME_PARAMETERS}, true, pad_to_size};

/* A frame that is larger than the picture holds all of it, at a random place. */
static int draw_offset(etude_draws *draws, int size, int wanted) {
  if (wanted <= size) return etude_draw_below(draws, size - wanted + 1);
  return -etude_draw_below(draws, wanted - size + 1);
}

static etude_pixels part_under(const etude_pixels *mask, etude_box frame) {
  const int x = (int)fmin(fmax(frame.x, 0), mask->width - 1);
  const int y = (int)fmin(fmax(frame.y, 0), mask->height - 1);
  const int width = (int)fmin(frame.x + frame.width, mask->width) - x;
  const int height = (int)fmin(frame.y + frame.height, mask->height) - y;
  return etude_pixels_part(mask, (etude_box){x, y, width, height});
}

/* The share of the commonest class among the labelled pixels; 1 if there are none. */
static double largest_share(const etude_pixels *mask, int *counts, int classes) {
  int labelled = 0;
  int most = 0;
  memset(counts, 0, (size_t)classes * sizeof *counts);
  for (int y = 0; y < mask->height; y++) {
    const int32_t *row = etude_mask_row(mask, y);
    for (int x = 0; x < mask->width; x++)
      if (row[x] >= 0 && row[x] < classes) counts[row[x]]++;
  }
  for (int i = 0; i < classes; i++) {
    labelled += counts[i];
    if (counts[i] > most) most = counts[i];
  }
  return labelled ? (double)most / labelled : 1;
}

static int count_classes(const etude_pixels *mask) {
  int32_t highest = 0;
  for (int y = 0; y < mask->height; y++) {
    const int32_t *row = etude_mask_row(mask, y);
    for (int x = 0; x < mask->width; x++) highest = row[x] > highest ? row[x] : highest;
  }
  return (highest < UINT16_MAX ? highest : UINT16_MAX) + 1;
}

static etude_status random_crop(etude_picture *picture, const double *parameters,
                                etude_draws *draws) {
  enum { PADS_IF_NEEDED = OWN, MAX_CLASS_SHARE, TRIES };
  const etude_box room = padded(picture, parameters);
  etude_box frame = {.width = (int)parameters[WIDTH], .height = (int)parameters[HEIGHT]};
  if (parameters[PADS_IF_NEEDED] == 0) {
    frame.width = (int)fmin(frame.width, room.width);
    frame.height = (int)fmin(frame.height, room.height);
  }

  const bool is_choosy = picture->mask.data && parameters[MAX_CLASS_SHARE] < 1;
  const int classes = is_choosy ? count_classes(&picture->mask) : 0;
  int *counts = NULL;
  if (is_choosy) counts = etude_scratch_take(picture->scratch, (size_t)classes * sizeof *counts);
  if (is_choosy && !counts) return ETUDE_ERR_MEMORY;
  for (int attempt = 1;; attempt++) {
    frame.y = room.y + draw_offset(draws, room.height, frame.height);
    frame.x = room.x + draw_offset(draws, room.width, frame.width);
    if (!is_choosy || attempt >= parameters[TRIES]) break;
    const etude_pixels part = part_under(&picture->mask, frame);
    if (largest_share(&part, counts, classes) <= parameters[MAX_CLASS_SHARE]) break;
  }
  return reframe(picture, frame, parameters);
}

const etude_step_kind etude_step_random_crop = {
    .name = "RandomCrop",
    .parameters = {FRAME_PARAMETERS, "pad_if_needed", "max_class_share", "tries"},
    .apply = random_crop,
};
