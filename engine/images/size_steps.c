/* The steps that resize and flip. */
#include "images/steps.h"

static void fit_short_side(const etude_picture *picture, int64_t new_short, int64_t max_size,
                           int64_t *new_width, int64_t *new_height) {
  const int width = etude_picture_width(picture);
  const int height = etude_picture_height(picture);
  const bool is_tall = width <= height;
  int64_t new_long = is_tall ? new_short * height / width : new_short * width / height;
  if (max_size > 0 && new_long > max_size) {
    new_short = max_size * new_short >= new_long ? max_size * new_short / new_long : 1;
    new_long = max_size;
  }
  *new_width = is_tall ? new_short : new_long;
  *new_height = is_tall ? new_long : new_short;
}

static etude_status resize(etude_picture *picture, const double *parameters, etude_draws *draws) {
  enum { HEIGHT, WIDTH, FILTER, SHORT_SIDE, MAX_SIZE, DRAFT };
  (void)draws;
  int64_t width = (int64_t)parameters[WIDTH];
  int64_t height = (int64_t)parameters[HEIGHT];
  if (parameters[SHORT_SIDE] > 0)
    fit_short_side(picture, (int64_t)parameters[SHORT_SIDE], (int64_t)parameters[MAX_SIZE], &width,
                   &height);
  if (parameters[DRAFT] > 0) etude_picture_draft(picture, width, height);
  return etude_picture_resize(picture, width, height, (etude_filter)parameters[FILTER]);
}

const etude_step_kind etude_step_resize = {
    .name = "Resize",
    .parameters = {"height", "width", "filter", "short_side", "max_size", "draft"},
    .is_cacheable = true,
    .apply = resize,
};

/* `shares` and `ratios` are ranges. If no draw fits, it takes the middle at the nearest ratio. */
static etude_box draw_box(etude_draws *draws, int width, int height, const double *shares,
                          const double *ratios) {
  enum { TRIES = 10 };
  for (int attempt = 0; attempt < TRIES; attempt++) {
    const double area = etude_draw_between(draws, shares[0], shares[1]) * width * height;
    const double ratio = exp(etude_draw_between(draws, log(ratios[0]), log(ratios[1])));
    const double across = round(sqrt(area * ratio));
    const double down = round(sqrt(area / ratio));
    if (across < 1 || across > width || down < 1 || down > height) continue;
    etude_box box = {.width = (int)across, .height = (int)down};
    box.y = etude_draw_below(draws, height - box.height + 1);
    box.x = etude_draw_below(draws, width - box.width + 1);
    return box;
  }
  const int across = (int)fmax(1, fmin(width, round(height * ratios[1])));
  const int down = (int)fmax(1, fmin(height, round(width / ratios[0])));
  return (etude_box){(width - across) / 2, (height - down) / 2, across, down};
}

static etude_status random_resized_crop(etude_picture *picture, const double *parameters,
                                        etude_draws *draws) {
  enum { HEIGHT, WIDTH, FILTER, MIN_SCALE, MAX_SCALE, MIN_RATIO };
  etude_picture_crop(picture,
                     draw_box(draws, etude_picture_width(picture), etude_picture_height(picture),
                              parameters + MIN_SCALE, parameters + MIN_RATIO));
  return etude_picture_resize(picture, (int)parameters[WIDTH], (int)parameters[HEIGHT],
                              (etude_filter)parameters[FILTER]);
}

const etude_step_kind etude_step_random_resized_crop = {
    .name = "RandomResizedCrop",
    .parameters = {"height", "width", "filter", "min_scale", "max_scale", "min_ratio", "max_ratio"},
    .apply = random_resized_crop,
};

/* The size that is scaled is the picture's own where the parameters give 0. */
static etude_status random_scale(etude_picture *picture, const double *parameters,
                                 etude_draws *draws) {
  enum { HEIGHT, WIDTH, FILTER, MIN_SCALE, MAX_SCALE };
  const double scale = etude_draw_between(draws, parameters[MIN_SCALE], parameters[MAX_SCALE]);
  const double width = parameters[WIDTH] > 0 ? parameters[WIDTH] : etude_picture_width(picture);
  const double height = parameters[HEIGHT] > 0 ? parameters[HEIGHT] : etude_picture_height(picture);
  return etude_picture_resize(picture, llround(fmax(1, width * scale)),
                              llround(fmax(1, height * scale)), (etude_filter)parameters[FILTER]);
}

const etude_step_kind etude_step_random_scale = {
    .name = "RandomScale",
    .parameters = {"height", "width", "filter", "min_scale", "max_scale"},
    .apply = random_scale,
};

static etude_status flip(etude_picture *picture, const double *parameters, etude_draws *draws) {
  enum { VERTICAL, PROBABILITY, ALTERNATING };
  const bool vertically = parameters[VERTICAL] > 0;
  const bool flips = parameters[ALTERNATING] > 0
                         ? (etude_hash(draws->steady_key, vertically) + (uint64_t)draws->epoch) % 2
                         : etude_draw_between(draws, 0, 1) < parameters[PROBABILITY];
  return flips ? etude_picture_flip(picture, vertically) : ETUDE_OK;
}

const etude_step_kind etude_step_flip = {
    .name = "Flip",
    .parameters = {"vertical", "p", "alternating"},
    .apply = flip,
};
