/* RandAugment and AugMix, which draw operations and their amounts, and the step for one of them. */
#include "images/operations.h"
#include "images/steps.h"

/* A set has a bit for each operation, and after those, one for each of the four enhancements with
 * its factor drawn as in AugMix's paper. */
enum { ENHANCEMENTS = ETUDE_OPERATION_COUNT - ETUDE_COLOR };
enum { SET_BITS = ETUDE_OPERATION_COUNT + ENHANCEMENTS };

enum { SEVERITY, DEPTH, SET, WIDTH, ALPHA };

static bool draw_coin(etude_draws *draws) {
  return etude_draw_below(draws, 2) == 1;
}

static int draw_member(etude_draws *draws, uint32_t set) {
  int members[SET_BITS] = {0};
  int count = 0;
  for (int bit = 0; bit < SET_BITS; bit++)
    if (set >> bit & 1U) members[count++] = bit;
  return members[etude_draw_below(draws, count)];
}

static double draw_factor(etude_draws *draws, int operation, double severity) {
  const double far_end = draw_coin(draws) ? severity : 1 - 0.09 * severity;
  const double factor = etude_draw_between(draws, 1, far_end);
  return operation == ETUDE_BRIGHTNESS && factor > 1 ? 0.75 * factor : factor;
}

static double draw_amount(etude_draws *draws, int member, double severity,
                          const etude_picture *picture) {
  const double level = etude_draw_between(draws, 0.1, severity);
  const double sign = draw_coin(draws) ? -1 : 1;
  if (member >= ETUDE_OPERATION_COUNT) return 0.1 + 0.18 * level;
  switch (member) {
  case ETUDE_AUTOCONTRAST:
  case ETUDE_EQUALIZE:
    return 0;
  case ETUDE_POSTERIZE:
    return 4 - floor(0.4 * level);
  case ETUDE_SOLARIZE:
    return 256 - floor(25.6 * level);
  case ETUDE_ROTATE:
    return sign * floor(3 * level);
  case ETUDE_SHEAR_X:
  case ETUDE_SHEAR_Y:
    return sign * 0.03 * level;
  case ETUDE_TRANSLATE_X:
    return sign * floor(level * etude_picture_width(picture) / 30);
  case ETUDE_TRANSLATE_Y:
    return sign * floor(level * etude_picture_height(picture) / 30);
  default:
    return draw_factor(draws, member, severity);
  }
}

static etude_status operate_at_random(etude_picture *picture, int count, const double *parameters,
                                      etude_draws *draws) {
  for (int i = 0; i < count; i++) {
    const int member = draw_member(draws, (uint32_t)parameters[SET]);
    const double amount = draw_amount(draws, member, parameters[SEVERITY], picture);
    const int operation = member < ETUDE_OPERATION_COUNT ? member : member - ENHANCEMENTS;
    ETUDE_TRY(etude_picture_operate(picture, (etude_operation)operation, amount));
  }
  return ETUDE_OK;
}

static etude_status rand_augment(etude_picture *picture, const double *parameters,
                                 etude_draws *draws) {
  return operate_at_random(picture, (int)parameters[DEPTH], parameters, draws);
}

const etude_step_kind etude_step_rand_augment = {
    .name = "RandAugment",
    .parameters = {"severity", "depth", "set"},
    .apply = rand_augment,
};

static double draw_log_uniform(etude_draws *draws) {
  return log(fmax(etude_draw_between(draws, 0, 1), 0x1p-60));
}

/* By Marsaglia and Tsang's method. As a logarithm, since a small shape gives numbers that
 * underflow. */
static double draw_log_gamma(etude_draws *draws, double shape) {
  const double correction = shape < 1 ? draw_log_uniform(draws) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double radius = sqrt(-2 * draw_log_uniform(draws));
    const double normal = radius * cos(etude_draw_between(draws, 0, 2 * acos(-1)));
    const double v = pow(1 + normal / sqrt(9 * d), 3);
    if (v > 0 && draw_log_uniform(draws) < normal * normal / 2 + d * (1 - v + log(v)))
      return log(d * v) + correction;
  }
}

static void draw_dirichlet(etude_draws *draws, double alpha, int count, double *shares) {
  double largest = -INFINITY;
  for (int i = 0; i < count; i++) {
    shares[i] = draw_log_gamma(draws, alpha);
    largest = fmax(largest, shares[i]);
  }
  double total = 0;
  for (int i = 0; i < count; i++) {
    shares[i] = exp(shares[i] - largest);
    total += shares[i];
  }
  for (int i = 0; i < count; i++) shares[i] /= total;
}

static void add_levels(float *restrict sums, const uint8_t *levels, size_t count, float weight) {
  for (size_t i = 0; i < count; i++) sums[i] += weight * (float)levels[i];
}

/* With a scratch of its own, so that the memory does not grow with the number of chains. */
static etude_status add_chain(const etude_picture *picture, const double *parameters,
                              etude_draws *draws, float weight, float *sums) {
  const etude_pixels *image = &picture->image;
  etude_scratch scratch = {picture->scratch->allocator, picture->scratch->error, NULL};
  etude_picture chain = etude_picture_of_pixels(&scratch, image);
  const int depth = parameters[DEPTH] > 0 ? (int)parameters[DEPTH] : 1 + etude_draw_below(draws, 3);
  const etude_status status = operate_at_random(&chain, depth, parameters, draws);
  if (!status) add_levels(sums, chain.image.data, (size_t)image->height * image->stride, weight);
  etude_scratch_release(&scratch);
  return status;
}

static etude_status aug_mix(etude_picture *picture, const double *parameters, etude_draws *draws) {
  if (picture->mask.data)
    return etude_fail(picture->scratch->error, ETUDE_ERR_ARGUMENT,
                      "AugMix blends copies of an image that are moved in different ways, so no "
                      "mask can follow it; RandAugment takes masks");
  ETUDE_TRY(etude_picture_edit(picture));
  uint8_t *levels = picture->image.data;
  const size_t count = (size_t)picture->image.height * picture->image.stride;
  const int width = (int)parameters[WIDTH];
  float *sums = etude_scratch_take(picture->scratch, count * sizeof *sums);
  double *weights = etude_scratch_take(picture->scratch, (size_t)width * sizeof *weights);
  if (!sums || !weights) return ETUDE_ERR_MEMORY;

  enum { PLAIN, CHAINS, PARTS };
  double shares[PARTS];
  draw_dirichlet(draws, parameters[ALPHA], PARTS, shares);
  draw_dirichlet(draws, parameters[ALPHA], width, weights);
  for (size_t i = 0; i < count; i++) sums[i] = 0.5F; /* which rounds the sum to the nearest level */
  add_levels(sums, levels, count, (float)shares[PLAIN]);
  for (int i = 0; i < width; i++)
    ETUDE_TRY(add_chain(picture, parameters, draws, (float)(shares[CHAINS] * weights[i]), sums));
  for (size_t i = 0; i < count; i++) levels[i] = (uint8_t)sums[i];
  return ETUDE_OK;
}

const etude_step_kind etude_step_aug_mix = {
    .name = "AugMix",
    .parameters = {"severity", "depth", "set", "width", "alpha"},
    .apply = aug_mix,
};

static etude_status operate(etude_picture *picture, const double *parameters, etude_draws *draws) {
  (void)draws;
  return etude_picture_operate(picture, (etude_operation)parameters[0], parameters[1]);
}

const etude_step_kind etude_step_operation = {"Operation", {"operation", "amount"}, true, operate};
