/* Reductions. Each takes an axis or a list of axes, or none for all, and then options. */
#include "bindings/binding.h"

enum { X = 1, AXES, KEEPDIM, CORRECTION };

/* Lets the options stand in place of the axes. */
static etude_tensor *check_call(lua_State *L, const char *const *options) {
  if (lua_gettop(L) == AXES && lua_istable(L, AXES) && lua_rawlen(L, AXES) == 0) {
    lua_pushnil(L);
    lua_insert(L, AXES);
  }
  etude_lua_spread_options(L, KEEPDIM, options);
  return etude_lua_check_tensor(L, X); /* only now: the options' __index may have closed it */
}

static unsigned check_axes(lua_State *L, const etude_tensor *x) {
  if (lua_isnil(L, AXES)) return ETUDE_ALL_AXES;
  if (!lua_istable(L, AXES)) return 1U << etude_lua_check_axis(L, AXES, x, 0);
  unsigned axes = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, AXES, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
    const int axis = etude_lua_check_axis(L, -1, x, 0);
    if (axes & 1U << axis) etude_lua_raise(L, "axis %d is given twice", axis + 1);
    axes |= 1U << axis;
  }
  lua_pop(L, 1);
  return axes;
}

static int reduce(lua_State *L) {
  const etude_reduction *reduction = lua_touserdata(L, lua_upvalueindex(2));
  etude_tensor *x = check_call(L, (const char *[]){"keepdim", NULL});
  const unsigned axes = check_axes(L, x);
  const bool keep = etude_lua_optional_flag(L, KEEPDIM, false);
  return etude_lua_finish(L, etude_reduce(etude_lua_begin(L), *reduction, x, axes, keep));
}

static int variance(lua_State *L) {
  etude_tensor *x = check_call(L, (const char *[]){"keepdim", "correction", NULL});
  const unsigned axes = check_axes(L, x);
  const bool keep = etude_lua_optional_flag(L, KEEPDIM, false);
  const int64_t correction = lua_isnil(L, CORRECTION) ? 1 : etude_lua_check_count(L, CORRECTION);
  return etude_lua_finish(L, etude_variance(etude_lua_begin(L), x, axes, keep, correction));
}

/* Without an axis, the position is among all elements in row-major order. */
static int arg_reduce(lua_State *L) {
  const etude_reduction *reduction = lua_touserdata(L, lua_upvalueindex(2));
  etude_tensor *x = check_call(L, (const char *[]){"keepdim", NULL});
  const bool flat = lua_isnil(L, AXES);
  const int axis = flat ? 0 : etude_lua_check_axis(L, AXES, x, 0);
  const bool keep = etude_lua_optional_flag(L, KEEPDIM, false);
  if (flat && keep) etude_lua_raise(L, "argmax and argmin need an axis to keep");

  const int64_t count = etude_numel(&x->layout);
  etude_context *ctx = etude_lua_begin(L);
  if (flat) x = etude_reshape(ctx, x, 1, &count);
  return etude_lua_finish(L, etude_arg_reduce(ctx, *reduction, x, axis, keep));
}

void etude_lua_open_reductions(lua_State *L) {
  static const etude_reduction sum = ETUDE_REDUCE_SUM;
  static const etude_reduction mean = ETUDE_REDUCE_MEAN;
  static const etude_reduction max = ETUDE_REDUCE_MAX;
  static const etude_reduction min = ETUDE_REDUCE_MIN;
  etude_lua_register_with(L, ETUDE_OPERATOR, "sum", reduce, &sum);
  etude_lua_register_with(L, ETUDE_OPERATOR, "mean", reduce, &mean);
  etude_lua_register_with(L, ETUDE_OPERATOR, "max", reduce, &max);
  etude_lua_register_with(L, ETUDE_OPERATOR, "min", reduce, &min);
  etude_lua_register_with(L, ETUDE_OPERATOR, "argmax", arg_reduce, &max);
  etude_lua_register_with(L, ETUDE_OPERATOR, "argmin", arg_reduce, &min);
  etude_lua_register_with(L, ETUDE_OPERATOR, "var", variance, NULL);
}
