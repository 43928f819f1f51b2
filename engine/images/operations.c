#include "images/operations.h"

#include "images/steps.h"
#include "images/warp.h"

enum { LEVELS = 256 };

typedef void (*level_rule)(const int counts[LEVELS], int amount, uint8_t levels[LEVELS]);

static uint8_t clip(int level) {
  return (uint8_t)(level < 0 ? 0 : (level > 255 ? 255 : level));
}

static int highest_used(const int counts[LEVELS]) {
  int level = LEVELS - 1;
  while (counts[level] == 0) level--;
  return level;
}

static void autocontrast(const int counts[LEVELS], int amount, uint8_t levels[LEVELS]) {
  (void)amount;
  const int high = highest_used(counts);
  int low = 0;
  while (counts[low] == 0) low++;
  if (low == high) return;
  const double scale = 255.0 / (high - low);
  const double offset = -low * scale;
  for (int level = low; level <= high; level++) {
    const double scaled = level * scale; /* apart, so that no fused multiply-add rounds otherwise */
    levels[level] = clip((int)(scaled + offset));
  }
}

static void equalize(const int counts[LEVELS], int amount, uint8_t levels[LEVELS]) {
  (void)amount;
  const int high = highest_used(counts);
  int darker = 0;
  for (int level = 0; level < high; level++) darker += counts[level];
  const int per_level = darker / 255;
  if (per_level == 0) return;
  int so_far = per_level / 2;
  for (int level = 0; level <= high; level++) {
    levels[level] = clip(so_far / per_level);
    so_far += counts[level];
  }
}

static void posterize(const int counts[LEVELS], int bits, uint8_t levels[LEVELS]) {
  (void)counts;
  for (int level = 0; level < LEVELS; level++) levels[level] &= (uint8_t)(0xFF00U >> bits);
}

static void solarize(const int counts[LEVELS], int threshold, uint8_t levels[LEVELS]) {
  (void)counts;
  for (int level = threshold; level < LEVELS; level++) levels[level] = (uint8_t)(255 - level);
}

/* Each channel has its own table of levels, which the rule finds as the identity. */
static void map_levels(const etude_pixels *image, level_rule rule, int amount, bool needs_counts) {
  const size_t size = (size_t)image->height * image->stride;
  const size_t depth = (size_t)image->depth;
  uint8_t *data = image->data;
  for (size_t channel = 0; channel < depth; channel++) {
    int counts[LEVELS] = {0};
    uint8_t levels[LEVELS];
    for (int level = 0; level < LEVELS; level++) levels[level] = (uint8_t)level;
    for (size_t i = channel; needs_counts && i < size; i += depth) counts[data[i]]++;
    rule(counts, amount, levels);
    for (size_t i = channel; i < size; i += depth) data[i] = levels[data[i]];
  }
}

/* Moves each level away from the mean around it, in which it has five of thirteen parts. The
 * outermost pixels stay. */
static etude_status sharpen(etude_picture *picture, float factor) {
  const etude_pixels plain = picture->image;
  picture->is_borrowed = true; /* so that editing makes a copy */
  ETUDE_TRY(etude_picture_edit(picture));
  const int depth = plain.depth;
  for (int y = 1; y < plain.height - 1; y++) {
    const uint8_t *above = etude_pixels_row(&plain, y - 1);
    const uint8_t *row = etude_pixels_row(&plain, y);
    const uint8_t *below = etude_pixels_row(&plain, y + 1);
    uint8_t *restrict out = etude_pixels_row(&picture->image, y);
    for (int i = depth; i < (plain.width - 1) * depth; i++) {
      const int left = above[i - depth] + row[i - depth] + below[i - depth];
      const int right = above[i + depth] + row[i + depth] + below[i + depth];
      const int smooth = (left + above[i] + 5 * row[i] + below[i] + right + 6) / 13;
      out[i] = etude_blend_level(smooth, row[i], factor);
    }
  }
  return ETUDE_OK;
}

/* To 15 decimals, so that right angles are exact. */
static double rounded(double value) {
  return rint(value * 1e15) / 1e15;
}

static etude_affine rotation(const etude_pixels *image, double degrees) {
  const double radians = -(degrees - 360 * floor(degrees / 360)) * (acos(-1) / 180);
  const double cosine = rounded(cos(radians));
  const double sine = rounded(sin(radians));
  const double x = image->width / 2.0;
  const double y = image->height / 2.0;
  return (etude_affine){{cosine, sine, -cosine * x - sine * y + x},
                        {-sine, cosine, sine * x - cosine * y + y}};
}

etude_status etude_picture_operate(etude_picture *picture, etude_operation operation,
                                   double amount) {
  ETUDE_TRY(etude_picture_edit(picture));
  const etude_pixels *image = &picture->image;
  switch (operation) {
  case ETUDE_AUTOCONTRAST:
    map_levels(image, autocontrast, 0, true);
    break;
  case ETUDE_EQUALIZE:
    map_levels(image, equalize, 0, true);
    break;
  case ETUDE_POSTERIZE:
    map_levels(image, posterize, (int)amount, false);
    break;
  case ETUDE_SOLARIZE:
    map_levels(image, solarize, (int)amount, false);
    break;
  case ETUDE_ROTATE:
    return etude_picture_warp(picture, rotation(image, amount));
  case ETUDE_SHEAR_X:
    return etude_picture_warp(picture, (etude_affine){{1, amount, 0}, {0, 1, 0}});
  case ETUDE_SHEAR_Y:
    return etude_picture_warp(picture, (etude_affine){{1, 0, 0}, {amount, 1, 0}});
  case ETUDE_TRANSLATE_X:
    return etude_picture_shift(picture, (int)amount, 0);
  case ETUDE_TRANSLATE_Y:
    return etude_picture_shift(picture, 0, (int)amount);
  case ETUDE_COLOR:
    etude_adjust_saturation(image, (float)amount);
    break;
  case ETUDE_CONTRAST:
    etude_adjust_contrast(image, (float)amount);
    break;
  case ETUDE_BRIGHTNESS:
    etude_adjust_brightness(image, (float)amount);
    break;
  default:
    return sharpen(picture, (float)amount);
  }
  return ETUDE_OK;
}
