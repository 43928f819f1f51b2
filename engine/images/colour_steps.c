/* The steps that change colours, and leave the mask alone. */
#include "images/steps.h"

static size_t count_pixels(const etude_pixels *image) {
  return (size_t)image->width * (size_t)image->height;
}

static void blend_with_grey(const etude_pixels *image, int grey, float factor) {
  uint8_t *levels = image->data;
  const size_t count = count_pixels(image) * (size_t)image->depth;
  uint8_t blended[256];
  for (int level = 0; level < 256; level++) blended[level] = etude_blend_level(grey, level, factor);
  for (size_t i = 0; i < count; i++) levels[i] = blended[levels[i]];
}

void etude_adjust_brightness(const etude_pixels *image, float factor) {
  blend_with_grey(image, 0, factor);
}

void etude_adjust_contrast(const etude_pixels *image, float factor) {
  const size_t count = count_pixels(image);
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += image->depth == 1 ? image->data[i] : etude_luma(image->data + 3 * i);
  blend_with_grey(image, (int)lround((double)sum / (double)count), factor);
}

void etude_adjust_saturation(const etude_pixels *image, float factor) {
  if (image->depth == 1) return;
  const uint8_t *end = image->data + 3 * count_pixels(image);
  for (uint8_t *pixel = image->data; pixel < end; pixel += 3) {
    const int grey = etude_luma(pixel);
    for (int channel = 0; channel < 3; channel++)
      pixel[channel] = etude_blend_level(grey, pixel[channel], factor);
  }
}

static inline int larger(int a, int b) {
  return a > b ? a : b;
}

static inline int smaller(int a, int b) {
  return a < b ? a : b;
}

/* Turns the hue of HSV by a share of the circle. Measured in levels, the circle is six times the
 * pixel's chroma long, so nothing needs dividing. */
static void adjust_hue(const etude_pixels *image, float turn) {
  if (image->depth == 1) return;
  const float sixths = 6 * (turn < 0 ? turn + 1 : turn);
  const uint8_t *end = image->data + 3 * count_pixels(image);
  for (uint8_t *pixel = image->data; pixel < end; pixel += 3) {
    const int red = pixel[0];
    const int green = pixel[1];
    const int blue = pixel[2];
    const int value = larger(red, larger(green, blue));
    const int chroma = value - smaller(red, smaller(green, blue));
    const int circle = 6 * chroma;
    int hue = value == green ? 2 * chroma + blue - red : 4 * chroma + red - green;
    hue = value == red ? green - blue : hue;
    hue += (int)(sixths * (float)chroma + 0.5F); /* NOLINT(bugprone-incorrect-roundings): >= 0 */
    for (int channel = 0; channel < 3; channel++) {
      int place = hue + (5 - 2 * channel) * chroma;
      place -= place >= circle ? circle : 0;
      place -= place >= circle ? circle : 0;
      const int dip = larger(0, smaller(chroma, smaller(place, 4 * chroma - place)));
      pixel[channel] = (uint8_t)(value - dip);
    }
  }
}

static etude_status color_jitter(etude_picture *picture, const double *parameters,
                                 etude_draws *draws) {
  enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, COUNT };
  static void (*const adjust[COUNT])(const etude_pixels *, float) = {
      etude_adjust_brightness, etude_adjust_contrast, etude_adjust_saturation, adjust_hue};
  ETUDE_TRY(etude_picture_edit(picture));

  int waiting[COUNT] = {BRIGHTNESS, CONTRAST, SATURATION, HUE};
  for (int left = COUNT; left > 0; left--) {
    const int place = etude_draw_below(draws, left);
    const int chosen = waiting[place];
    waiting[place] = waiting[left - 1];
    const double *range = parameters + 2 * chosen;
    const float amount = (float)etude_draw_between(draws, range[0], range[1]);
    if (amount != (chosen == HUE ? 0.0F : 1.0F)) adjust[chosen](&picture->image, amount);
  }
  return ETUDE_OK;
}

const etude_step_kind etude_step_color_jitter = {
    .name = "ColorJitter",
    .parameters = {"min_brightness", "max_brightness", "min_contrast", "max_contrast",
                   "min_saturation", "max_saturation", "min_hue", "max_hue"},
    .apply = color_jitter,
};

static etude_status normalize(etude_picture *picture, const double *parameters,
                              etude_draws *draws) {
  (void)draws;
  for (int channel = 0; channel < 3; channel++) {
    picture->mean[channel] = (float)parameters[channel];
    picture->std[channel] = (float)parameters[3 + channel];
  }
  return ETUDE_OK;
}

const etude_step_kind etude_step_normalize = {
    .name = "Normalize",
    .parameters = {"red_mean", "green_mean", "blue_mean", "red_std", "green_std", "blue_std"},
    .apply = normalize,
};
