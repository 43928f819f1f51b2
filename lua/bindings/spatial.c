/* The operators on images: convolution, pooling and resizing. */
#include "bindings/binding.h"

#include <math.h>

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

enum { CONV_INPUT = 1, CONV_WEIGHT, CONV_BIAS, STRIDE, PADDING, DILATION, GROUPS, OUTPUT_PADDING };

typedef struct convolution {
  etude_tensor *x, *weight, *bias;
  etude_attributes geometry;
} convolution;

static convolution check_convolution(lua_State *L, const char *const *options) {
  if (lua_gettop(L) == CONV_BIAS && lua_istable(L, CONV_BIAS)) {
    lua_pushnil(L);
    lua_insert(L, CONV_BIAS);
  }
  etude_lua_spread_options(L, STRIDE, options);
  convolution conv = {.geometry = {.groups = 1, .stride = {1, 1}, .dilation = {1, 1}}};
  conv.x = etude_lua_check_tensor(L, CONV_INPUT);
  conv.weight = etude_lua_check_tensor(L, CONV_WEIGHT);
  conv.bias = etude_lua_optional_tensor(L, CONV_BIAS);
  read_pair(L, STRIDE, conv.geometry.stride);
  read_pair(L, PADDING, conv.geometry.padding);
  read_pair(L, DILATION, conv.geometry.dilation);
  if (!lua_isnil(L, GROUPS)) conv.geometry.groups = check_extent(L, GROUPS);
  return conv;
}

static int conv2d(lua_State *L) {
  const convolution conv =
      check_convolution(L, (const char *[]){"stride", "padding", "dilation", "groups", NULL});
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_conv2d(ctx, conv.x, conv.weight, conv.bias, conv.geometry));
}

static int conv_transpose2d(lua_State *L) {
  const convolution conv = check_convolution(
      L, (const char *[]){"stride", "padding", "dilation", "groups", "output_padding", NULL});
  int32_t output_padding[2] = {0};
  read_pair(L, OUTPUT_PADDING, output_padding);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_conv_transpose2d(ctx, conv.x, conv.weight, conv.bias,
                                                    conv.geometry, output_padding));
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

/* One factor for both sides, or { height, width }. The sizes are rounded down. */
static void read_scaled_size(lua_State *L, int index, const etude_tensor *x, int32_t size[2]) {
  const bool is_pair = lua_istable(L, index);
  if (is_pair && lua_rawlen(L, index) != 2)
    etude_lua_wrong_type(L, index, "a factor or { height, width }");
  for (int side = 0; side < 2; side++) {
    if (is_pair) lua_rawgeti(L, index, side + 1);
    const int place = is_pair ? lua_gettop(L) : index;
    const double factor = etude_lua_check_real(L, place);
    const int64_t pixels = x->layout.rank == 4 ? x->layout.shape[2 + side] : 0;
    const double scaled = floor((double)pixels * factor);
    if (!(factor > 0 && scaled <= MAX_EXTENT))
      etude_lua_wrong_type(L, place, "a factor above 0 that gives at most 2^20 pixels a side");
    size[side] = (int32_t)scaled;
    if (is_pair) lua_pop(L, 1);
  }
}

static int interpolate(lua_State *L) {
  enum { X = 1, SIZE, SCALE_FACTOR, MODE };
  static const char *const modes[] = {"nearest", "bilinear", NULL};
  etude_lua_spread_options(L, SIZE, (const char *[]){"size", "scale_factor", "mode", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  if (lua_isnil(L, SIZE) == lua_isnil(L, SCALE_FACTOR))
    etude_lua_raise(L, "interpolate needs either size or scale_factor, and not both");
  int32_t size[2] = {0};
  if (lua_isnil(L, SIZE))
    read_scaled_size(L, SCALE_FACTOR, x, size);
  else
    read_pair(L, SIZE, size);
  const etude_interpolation mode =
      (etude_interpolation)etude_lua_check_choice(L, MODE, "mode", modes, ETUDE_NEAREST);
  return etude_lua_finish(L, etude_resize(etude_lua_begin(L), x, size, mode));
}

void etude_lua_open_spatial(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"conv2d", conv2d},
      {"conv_transpose2d", conv_transpose2d},
      {"max_pool2d", max_pool2d},
      {"avg_pool2d", avg_pool2d},
      {"adaptive_avg_pool2d", adaptive_avg_pool2d},
      {"interpolate", interpolate},
      {0},
  };
  etude_lua_register(L, ETUDE_FUNCTION, functions);
}
