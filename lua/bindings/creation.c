/* Tensors of a given shape: constants, ranges and random numbers. */
#include "bindings/binding.h"

#include <math.h>

static etude_layout check_layout(lua_State *L, int shape_at, int dtype_at, etude_dtype fallback) {
  if (!lua_istable(L, shape_at)) etude_lua_wrong_type(L, shape_at, "a shape such as { 2, 3 }");
  int64_t shape[ETUDE_MAX_RANK];
  const int rank = etude_lua_check_sizes(L, shape_at, shape);
  for (int axis = 0; axis < rank; axis++)
    if (shape[axis] < 0) etude_lua_raise(L, "a size cannot be %I", (lua_Integer)shape[axis]);
  return etude_row_major(etude_lua_optional_dtype(L, dtype_at, fallback), rank, shape);
}

static etude_layout check_layout_like(lua_State *L, int dtype_at) {
  const etude_layout *model = &etude_lua_check_tensor(L, 1)->layout;
  return etude_dense_like(model, etude_lua_optional_dtype(L, dtype_at, model->dtype), model->shape);
}

static void check_plain_value(lua_State *L, int index) {
  if (!lua_isboolean(L, index)) etude_lua_check_real(L, index);
}

static int push_filled(lua_State *L, etude_layout layout, int value_at) {
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_full(ctx, layout, etude_lua_operand(L, ctx, value_at)));
}

static int push_constant(lua_State *L, etude_layout layout) {
  lua_pushinteger(L, *(const int *)lua_touserdata(L, lua_upvalueindex(2)));
  return push_filled(L, layout, lua_gettop(L));
}

static int constant(lua_State *L) {
  return push_constant(L, check_layout(L, 1, 2, ETUDE_FLOAT32));
}

static int constant_like(lua_State *L) {
  return push_constant(L, check_layout_like(L, 2));
}

static int full(lua_State *L) {
  check_plain_value(L, 2);
  return push_filled(L, check_layout(L, 1, 3, lua_isboolean(L, 2) ? ETUDE_BOOL : ETUDE_FLOAT32), 2);
}

static int full_like(lua_State *L) {
  check_plain_value(L, 2);
  return push_filled(L, check_layout_like(L, 3), 2);
}

/* Reals cannot tell large integers apart, so these are counted exactly. `step` is not 0. */
static uint64_t count_integers(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const uint64_t span = (uint64_t)stop - (uint64_t)start;
  return step > 0 ? (span - 1) / (uint64_t)step + 1 : (-span - 1) / -(uint64_t)step + 1;
}

/* arange([start,] stop [, step] [, dtype]) makes values, so it starts at 0 and omits `stop`. */
static int arange(lua_State *L) {
  enum { START = 1, STOP, STEP, DTYPE };
  const bool has_dtype = lua_gettop(L) > 0 && lua_type(L, -1) == LUA_TSTRING;
  if (!has_dtype) lua_pushnil(L);
  if (lua_gettop(L) == 2) {
    lua_pushinteger(L, 0);
    lua_insert(L, START);
  }
  if (lua_gettop(L) == 3) {
    lua_pushinteger(L, 1);
    lua_insert(L, STEP);
  }
  const double span = etude_lua_check_real(L, STOP) - etude_lua_check_real(L, START);
  double count = ceil(span / etude_lua_check_real(L, STEP));
  if (!(fabs(count) < 0x1p62))
    etude_lua_raise(L, "arange needs a finite range and a step that is not 0");

  const bool whole = lua_isinteger(L, START) && lua_isinteger(L, STEP);
  const bool all_whole = whole && lua_isinteger(L, STOP);
  if (all_whole)
    count = (double)count_integers(lua_tointeger(L, START), lua_tointeger(L, STOP),
                                   lua_tointeger(L, STEP));
  const etude_dtype dtype =
      etude_lua_optional_dtype(L, DTYPE, all_whole ? ETUDE_INT64 : ETUDE_FLOAT32);
  if (!etude_dtype_is_float(dtype)) {
    etude_lua_check_integer(L, START);
    etude_lua_check_integer(L, STEP);
  }
  etude_context *ctx = etude_lua_begin(L);
  const etude_tensor *start = etude_lua_operand(L, ctx, START);
  const etude_tensor *step = etude_lua_operand(L, ctx, STEP);
  return etude_lua_finish(L, etude_arange(ctx, dtype, (int64_t)fmax(count, 0), start, step));
}

static int push_drawn(lua_State *L, etude_layout layout) {
  const etude_distribution *distribution = lua_touserdata(L, lua_upvalueindex(2));
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(
      L, etude_draw(ctx, layout, *distribution, (etude_scalar){0}, (etude_scalar){1}));
}

static int draw(lua_State *L) {
  return push_drawn(L, check_layout(L, 1, 2, ETUDE_FLOAT32));
}

static int draw_like(lua_State *L) {
  const etude_layout layout = check_layout_like(L, 2);
  return push_drawn(L, etude_row_major(layout.dtype, layout.rank, layout.shape));
}

/* x:uniform_(low, high) and x:normal_(mean, std). */
static int draw_in_place(lua_State *L) {
  const etude_distribution *distribution = lua_touserdata(L, lua_upvalueindex(2));
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_scalar shift = {lua_isnoneornil(L, 2) ? 0 : etude_lua_check_real(L, 2)};
  etude_scalar scale = {lua_isnoneornil(L, 3) ? 1 : etude_lua_check_real(L, 3)};
  if (*distribution == ETUDE_RANDOM_UNIFORM) scale.real -= shift.real;

  const etude_layout layout = etude_row_major(x->layout.dtype, x->layout.rank, x->layout.shape);
  etude_context *ctx = etude_lua_begin(L);
  etude_assign(ctx, x, etude_draw(ctx, layout, *distribution, shift, scale));
  return etude_lua_finish_in_place(L);
}

static bool holds(etude_dtype dtype, int64_t value) {
  _Alignas(double) char element[sizeof(double)];
  etude_store_integer(dtype, element, 0, value);
  return etude_load_integer(dtype, element, 0) == value;
}

/* randint(low, high, shape [, dtype]) leaves `high` out. */
static int randint(lua_State *L) {
  const etude_scalar low = {.integer = etude_lua_check_integer(L, 1)};
  const int64_t high = etude_lua_check_integer(L, 2);
  etude_scalar count = {0};
  if (high <= low.integer || __builtin_sub_overflow(high, low.integer, &count.integer))
    etude_lua_raise(L, "randint needs low below high, and less than 2^63 between them");
  const etude_layout layout = check_layout(L, 3, 4, ETUDE_INT64);
  if (!holds(layout.dtype, low.integer) || !holds(layout.dtype, high - 1))
    etude_lua_raise(L, "randint: %s cannot hold every number from %I to %I",
                    etude_dtype_names[layout.dtype], (lua_Integer)low.integer,
                    (lua_Integer)high - 1);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_draw(ctx, layout, ETUDE_RANDOM_INTEGER, low, count));
}

static int randperm(lua_State *L) {
  const int64_t count = etude_lua_check_count(L, 1);
  return etude_lua_finish(L, etude_randperm(etude_lua_begin(L), count));
}

void etude_lua_open_creation(lua_State *L) {
  static const int zero = 0;
  static const int one = 1;
  static const etude_distribution uniform = ETUDE_RANDOM_UNIFORM;
  static const etude_distribution normal = ETUDE_RANDOM_NORMAL;
  static const luaL_Reg functions[] = {
      {"full", full},       {"full_like", full_like}, {"arange", arange},
      {"randint", randint}, {"randperm", randperm},   {0},
  };
  etude_lua_register(L, ETUDE_FUNCTION, functions);
  etude_lua_register_with(L, ETUDE_FUNCTION, "zeros", constant, &zero);
  etude_lua_register_with(L, ETUDE_FUNCTION, "ones", constant, &one);
  etude_lua_register_with(L, ETUDE_FUNCTION, "zeros_like", constant_like, &zero);
  etude_lua_register_with(L, ETUDE_FUNCTION, "ones_like", constant_like, &one);
  etude_lua_register_with(L, ETUDE_FUNCTION, "rand", draw, &uniform);
  etude_lua_register_with(L, ETUDE_FUNCTION, "randn", draw, &normal);
  etude_lua_register_with(L, ETUDE_FUNCTION, "rand_like", draw_like, &uniform);
  etude_lua_register_with(L, ETUDE_FUNCTION, "randn_like", draw_like, &normal);
  etude_lua_register_with(L, ETUDE_METHOD, "uniform_", draw_in_place, &uniform);
  etude_lua_register_with(L, ETUDE_METHOD, "normal_", draw_in_place, &normal);
}
