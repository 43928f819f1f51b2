/* Turns the transforms that a model folder can hold, which are those that draw nothing, into native
 * steps. lua/etude/data/steps/ does that for training, and a test holds the two together. */
#include "images/operations.h"
#include "predictor/predictor.h"

#include <math.h>
#include <string.h>

enum { RED, GREEN, BLUE, COLOURS, BRIGHTEST = 255 };

/** Notes a wrong value, and goes on. */
typedef struct lowering {
  const json_t *given;
  etude_image_step *step;
  bool is_sound;
} lowering;

static void set(lowering *self, const char *parameter, double value) {
  const char *const *names = self->step->kind->parameters;
  for (int i = 0; i < ETUDE_MAX_PARAMETERS && names[i]; i++)
    if (strcmp(names[i], parameter) == 0) self->step->parameters[i] = value;
}

/* One number stands for a list of any length, and a short list repeats. Absent is 0. */
static double item(lowering *self, const char *option, size_t index, double least, double most) {
  const json_t *value = json_object_get(self->given, option);
  if (!value) return 0;
  if (json_array_size(value)) value = json_array_get(value, index % json_array_size(value));
  const double number = json_number_value(value);
  self->is_sound &= json_is_number(value) && number >= least && number <= most;
  return number;
}

static double choice(lowering *self, const char *option, const char *const names[3], int fallback) {
  const char *name = json_string_value(json_object_get(self->given, option));
  for (int i = 0; name && i < 3; i++)
    if (strcmp(names[i], name) == 0) return i;
  self->is_sound &= !name;
  return fallback;
}

static void require(lowering *self, const char *option) {
  self->is_sound &= json_object_get(self->given, option) != NULL;
}

static void set_sides(lowering *self) {
  require(self, "size");
  set(self, "height", item(self, "size", 0, 1, ETUDE_MAX_SIDE));
  set(self, "width", item(self, "size", 1, 1, ETUDE_MAX_SIDE));
}

static void lower_resize(lowering *self) {
  static const char *const FILTERS[] = {"nearest", "bilinear", "bicubic"};
  set_sides(self);
  set(self, "filter", choice(self, "interpolation", FILTERS, 1));
  set(self, "draft", json_is_true(json_object_get(self->given, "draft")));
  if (json_is_array(json_object_get(self->given, "size"))) return;
  set(self, "short_side", item(self, "size", 0, 1, ETUDE_MAX_SIDE));
  set(self, "max_size", item(self, "max_size", 0, 1, ETUDE_MAX_SIDE));
}

static void set_filling(lowering *self) {
  static const char *const MODES[] = {"constant", "edge", "reflect"};
  static const char *const NAMES[COLOURS] = {"red", "green", "blue"};
  set(self, "mode", choice(self, "padding_mode", MODES, 0));
  for (size_t colour = RED; colour < COLOURS; colour++)
    set(self, NAMES[colour], floor(item(self, "fill", colour, 0, BRIGHTEST) + 0.5));
}

static void lower_frame(lowering *self) {
  set_sides(self);
  set_filling(self);
}

static void lower_pad(lowering *self) {
  static const char *const MARGINS[] = {"left", "top", "right", "bottom"};
  for (size_t side = 0; side < ETUDE_COUNT_OF(MARGINS); side++)
    set(self, MARGINS[side], item(self, "padding", side, 0, ETUDE_MAX_SIDE));
  set_filling(self);
}

static void lower_normalize(lowering *self) {
  static const char *const MEANS[COLOURS] = {"red_mean", "green_mean", "blue_mean"};
  static const char *const DEVIATIONS[COLOURS] = {"red_std", "green_std", "blue_std"};
  require(self, "std");
  for (size_t colour = RED; colour < COLOURS; colour++) {
    set(self, MEANS[colour], item(self, "mean", colour, -INFINITY, INFINITY));
    set(self, DEVIATIONS[colour], item(self, "std", colour, nextafter(0, 1), INFINITY));
  }
}

static void lower_operation(lowering *self) {
  static const struct {
    const char *name;
    double least, most;
  } OPERATIONS[ETUDE_OPERATION_COUNT] = {
      {"autocontrast", 0, 0},
      {"equalize", 0, 0},
      {"posterize", 0, 8},
      {"solarize", 0, 256},
      {"rotate", -360, 360},
      {"shear_x", -1000, 1000},
      {"shear_y", -1000, 1000},
      {"translate_x", -ETUDE_MAX_SIDE, ETUDE_MAX_SIDE},
      {"translate_y", -ETUDE_MAX_SIDE, ETUDE_MAX_SIDE},
      {"color", 0, 255},
      {"contrast", 0, 255},
      {"brightness", 0, 255},
      {"sharpness", 0, 255},
  };
  const char *name = json_string_value(json_object_get(self->given, "operation"));
  for (int i = 0; name && i < ETUDE_OPERATION_COUNT; i++) {
    if (strcmp(OPERATIONS[i].name, name) != 0) continue;
    set(self, "operation", i);
    set(self, "amount", item(self, "amount", 0, OPERATIONS[i].least, OPERATIONS[i].most));
    return;
  }
  self->is_sound = false;
}

static const struct {
  const char *name;
  void (*lower)(lowering *self);
} TRANSFORMS[] = {
    {"Resize", lower_resize}, {"CenterCrop", lower_frame},    {"PadToSize", lower_frame},
    {"Pad", lower_pad},       {"Normalize", lower_normalize}, {"Operation", lower_operation},
};

static bool lower(const json_t *given, etude_image_step *step) {
  const char *name = json_string_value(json_object_get(given, "name"));
  for (size_t i = 0; name && i < ETUDE_COUNT_OF(TRANSFORMS); i++) {
    if (strcmp(TRANSFORMS[i].name, name) != 0) continue;
    lowering self = {given, step, true};
    step->kind = etude_find_step_kind(name);
    TRANSFORMS[i].lower(&self);
    return self.is_sound;
  }
  return false;
}

etude_status etude_predictor_read_image_steps(etude_predictor *self, etude_error *error) {
  const json_t *transforms = json_object_get(self->preprocessing, "transforms");
  const json_t *channels = json_object_get(self->preprocessing, "channels");
  etude_image_chain *chain = self->images = etude_allocate(&self->allocator, 1, sizeof *chain);
  if (!chain) return etude_fail(error, ETUDE_ERR_MEMORY, "does not fit in memory");
  chain->channels = channels && json_integer_value(channels) == 1 ? 1 : COLOURS;
  for (; (size_t)chain->count < json_array_size(transforms); chain->count++)
    if (chain->count == ETUDE_MAX_STEPS ||
        !lower(json_array_get(transforms, (size_t)chain->count), &chain->steps[chain->count]))
      return etude_fail(error, ETUDE_ERR_DATA,
                        "has a transform, number %d, that is unknown or malformed",
                        chain->count + 1);
  return ETUDE_OK;
}
