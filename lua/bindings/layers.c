/* The operators behind layers and losses. */
#include "bindings/binding.h"

/* Far above any real window or stride, and safe to multiply by. */
enum { MAX_EXTENT = 1 << 20 };

static int32_t check_extent(lua_State *L, int index) {
  const int64_t value = etude_lua_check_integer(L, index);
  if (value < 0 || value > MAX_EXTENT) etude_lua_wrong_type(L, index, "a size from 0 to 2^20");
  return (int32_t)value;
}

/* One number for both sides, or { height, width }. Nil leaves `pair` as it is. */
static void read_pair(lua_State *L, int index, int32_t pair[2]) {
  if (lua_isnil(L, index)) return;
  if (!lua_istable(L, index)) {
    pair[0] = pair[1] = check_extent(L, index);
    return;
  }
  if (lua_rawlen(L, index) != 2) etude_lua_wrong_type(L, index, "a size or { height, width }");
  for (int side = 0; side < 2; side++) {
    lua_rawgeti(L, index, side + 1);
    pair[side] = check_extent(L, -1);
    lua_pop(L, 1);
  }
}

static double optional_real(lua_State *L, int index, double fallback) {
  return lua_isnoneornil(L, index) ? fallback : etude_lua_check_real(L, index);
}

static int matmul(lua_State *L) {
  etude_tensor *a = etude_lua_check_tensor(L, 1);
  etude_tensor *b = etude_lua_check_tensor(L, 2);
  return etude_lua_finish(L, etude_matmul(etude_lua_begin(L), a, b));
}

static int linear(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_tensor *weight = etude_lua_check_tensor(L, 2);
  etude_tensor *bias = etude_lua_optional_tensor(L, 3);
  return etude_lua_finish(L, etude_linear(etude_lua_begin(L), x, weight, bias));
}

static int conv2d(lua_State *L) {
  enum { X = 1, WEIGHT, BIAS, STRIDE, PADDING, DILATION, GROUPS };
  if (lua_gettop(L) == BIAS && lua_istable(L, BIAS)) {
    lua_pushnil(L);
    lua_insert(L, BIAS);
  }
  etude_lua_spread_options(L, STRIDE,
                           (const char *[]){"stride", "padding", "dilation", "groups", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  etude_tensor *weight = etude_lua_check_tensor(L, WEIGHT);
  etude_tensor *bias = etude_lua_optional_tensor(L, BIAS);
  etude_attributes geometry = {.groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
  read_pair(L, STRIDE, geometry.stride);
  read_pair(L, PADDING, geometry.padding);
  read_pair(L, DILATION, geometry.dilation);
  if (!lua_isnil(L, GROUPS)) geometry.groups = check_extent(L, GROUPS);
  return etude_lua_finish(L, etude_conv2d(etude_lua_begin(L), x, weight, bias, geometry));
}

enum { POOL_INPUT = 1, POOL_WINDOW, POOL_STRIDE, POOL_PADDING, POOL_COUNTS_PADDING };

static etude_attributes check_pooling(lua_State *L, const char *const *options) {
  etude_lua_spread_options(L, POOL_STRIDE, options);
  etude_attributes geometry = {0};
  read_pair(L, POOL_WINDOW, geometry.window);
  read_pair(L, lua_isnil(L, POOL_STRIDE) ? POOL_WINDOW : POOL_STRIDE, geometry.stride);
  read_pair(L, POOL_PADDING, geometry.padding);
  return geometry;
}

static int max_pool2d(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, POOL_INPUT);
  const etude_attributes geometry = check_pooling(L, (const char *[]){"stride", "padding", NULL});
  return etude_lua_finish(L, etude_max_pool2d(etude_lua_begin(L), x, geometry));
}

static int avg_pool2d(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, POOL_INPUT);
  etude_attributes geometry =
      check_pooling(L, (const char *[]){"stride", "padding", "count_include_pad", NULL});
  const bool counts_padding = etude_lua_optional_flag(L, POOL_COUNTS_PADDING, true);
  geometry.variant = counts_padding ? ETUDE_AVERAGE_WINDOW : ETUDE_AVERAGE_UNPADDED;
  return etude_lua_finish(L, etude_avg_pool2d(etude_lua_begin(L), x, geometry));
}

static int adaptive_avg_pool2d(lua_State *L) {
  lua_settop(L, 2);
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  int32_t size[2] = {0};
  read_pair(L, 2, size);
  return etude_lua_finish(L, etude_adaptive_avg_pool2d(etude_lua_begin(L), x, size));
}

static int batch_norm(lua_State *L) {
  enum { X = 1, WEIGHT, BIAS, MEAN, VARIANCE, TRACKED, TRAINING, MOMENTUM, EPS };
  etude_lua_spread_options(L, WEIGHT,
                           (const char *[]){"weight", "bias", "running_mean", "running_var",
                                            "num_batches_tracked", "training", "momentum", "eps",
                                            NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const etude_batch_norm_options options = {
      .weight = etude_lua_optional_tensor(L, WEIGHT),
      .bias = etude_lua_optional_tensor(L, BIAS),
      .running_mean = etude_lua_optional_tensor(L, MEAN),
      .running_var = etude_lua_optional_tensor(L, VARIANCE),
      .batches_tracked = etude_lua_optional_tensor(L, TRACKED),
      .training = etude_lua_optional_flag(L, TRAINING, false),
      .momentum = optional_real(L, MOMENTUM, 0.1),
      .eps = optional_real(L, EPS, 1e-5),
  };
  return etude_lua_finish(L, etude_batch_norm(etude_lua_begin(L), x, &options));
}

static int dropout(lua_State *L) {
  enum { X = 1, P, TRAINING, STREAM };
  etude_lua_spread_options(L, TRAINING, (const char *[]){"training", "stream", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const double p = etude_lua_optional_flag(L, TRAINING, true) ? optional_real(L, P, 0.5) : 0;
  const uint64_t stream = lua_isnil(L, STREAM) ? 0 : (uint64_t)etude_lua_check_integer(L, STREAM);
  return etude_lua_finish(L, etude_dropout(etude_lua_begin(L), x, p, stream));
}

static int push_softmax(lua_State *L, bool logarithm) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  return etude_lua_finish(L, etude_softmax(etude_lua_begin(L), x, axis, logarithm));
}

static int softmax(lua_State *L) {
  return push_softmax(L, false);
}

static int log_softmax(lua_State *L) {
  return push_softmax(L, true);
}

enum { PREDICTION = 1, TARGET, REDUCTION, CLASS_WEIGHT, IGNORE_INDEX };

static etude_loss_reduction check_reduction(lua_State *L) {
  static const char *const names[] = {"mean", "sum", "none", NULL};
  return (etude_loss_reduction)etude_lua_check_choice(L, REDUCTION, "reduction", names,
                                                      ETUDE_LOSS_MEAN);
}

static int cross_entropy(lua_State *L) {
  etude_lua_spread_options(L, REDUCTION,
                           (const char *[]){"reduction", "weight", "ignore_index", NULL});
  etude_tensor *logits = etude_lua_check_tensor(L, PREDICTION);
  etude_tensor *target = etude_lua_check_tensor(L, TARGET);
  etude_tensor *weight = etude_lua_optional_tensor(L, CLASS_WEIGHT);
  const int64_t ignored =
      lua_isnil(L, IGNORE_INDEX) ? -100 : etude_lua_check_integer(L, IGNORE_INDEX);
  const etude_loss_reduction reduction = check_reduction(L);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_cross_entropy(ctx, logits, target, weight, ignored, reduction));
}

static int mse_loss(lua_State *L) {
  etude_lua_spread_options(L, REDUCTION, (const char *[]){"reduction", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, PREDICTION);
  etude_tensor *target = etude_lua_check_tensor(L, TARGET);
  const etude_loss_reduction reduction = check_reduction(L);
  return etude_lua_finish(L, etude_mse_loss(etude_lua_begin(L), x, target, reduction));
}

void etude_lua_open_layers(lua_State *L) {
  static const luaL_Reg operators[] = {
      {"matmul", matmul},
      {"softmax", softmax},
      {"log_softmax", log_softmax},
      {0},
  };
  static const luaL_Reg functions[] = {
      {"linear", linear},
      {"conv2d", conv2d},
      {"max_pool2d", max_pool2d},
      {"avg_pool2d", avg_pool2d},
      {"adaptive_avg_pool2d", adaptive_avg_pool2d},
      {"batch_norm", batch_norm},
      {"dropout", dropout},
      {"cross_entropy", cross_entropy},
      {"mse_loss", mse_loss},
      {0},
  };
  etude_lua_register(L, ETUDE_OPERATOR, operators);
  etude_lua_register(L, ETUDE_FUNCTION, functions);
}
