/* Element-wise functions, Lua's arithmetic operators, casts and in-place writes. */
#include "bindings/handle.h"

#include <math.h>

typedef struct map_binding {
  const char *name;
  etude_map_function function;
  int inputs;
  const char *metamethod;
  const char *in_place;
  bool swaps; /* a > b is b < a */
} map_binding;

static const map_binding maps[] = {
    {.name = "neg", ETUDE_MAP_NEG, 1, "__unm"},
    {.name = "abs", ETUDE_MAP_ABS, 1},
    {.name = "sign", ETUDE_MAP_SIGN, 1},
    {.name = "sqrt", ETUDE_MAP_SQRT, 1},
    {.name = "exp", ETUDE_MAP_EXP, 1},
    {.name = "log", ETUDE_MAP_LOG, 1},
    {.name = "sin", ETUDE_MAP_SIN, 1},
    {.name = "cos", ETUDE_MAP_COS, 1},
    {.name = "floor", ETUDE_MAP_FLOOR, 1},
    {.name = "round", ETUDE_MAP_ROUND, 1},
    {.name = "relu", ETUDE_MAP_RELU, 1},
    {.name = "tanh", ETUDE_MAP_TANH, 1},
    {.name = "sigmoid", ETUDE_MAP_SIGMOID, 1},
    {.name = "silu", ETUDE_MAP_SILU, 1},
    {.name = "add", ETUDE_MAP_ADD, 2, "__add", "add_"},
    {.name = "sub", ETUDE_MAP_SUB, 2, "__sub", "sub_"},
    {.name = "mul", ETUDE_MAP_MUL, 2, "__mul", "mul_"},
    {.name = "div", ETUDE_MAP_DIV, 2, "__div", "div_"},
    {.name = "floor_divide", ETUDE_MAP_FLOOR_DIV, 2, "__idiv"},
    {.name = "remainder", ETUDE_MAP_MOD, 2, "__mod"},
    {.name = "pow", ETUDE_MAP_POW, 2, "__pow"},
    {.name = "minimum", ETUDE_MAP_MINIMUM, 2},
    {.name = "maximum", ETUDE_MAP_MAXIMUM, 2},
    {.name = "eq", ETUDE_MAP_EQ, 2},
    {.name = "ne", ETUDE_MAP_NE, 2},
    {.name = "lt", ETUDE_MAP_LT, 2},
    {.name = "le", ETUDE_MAP_LE, 2},
    {.name = "gt", ETUDE_MAP_LT, 2, .swaps = true},
    {.name = "ge", ETUDE_MAP_LE, 2, .swaps = true},
};

/* On bool, "and" is the minimum and "or" the maximum. */
static const map_binding logicals[] = {
    {.name = "logical_and", ETUDE_MAP_MINIMUM, 2, "__band"},
    {.name = "logical_or", ETUDE_MAP_MAXIMUM, 2, "__bor"},
    {.name = "logical_xor", ETUDE_MAP_NE, 2, "__bxor"},
    {.name = "logical_not", ETUDE_MAP_EQ, 1, "__bnot"},
};

static int push_map(lua_State *L, etude_map_function function, int inputs) {
  for (int index = 1; index <= inputs; index++) etude_lua_check_operand(L, index);
  etude_context *ctx = etude_lua_begin(L);
  etude_tensor *in[3] = {0};
  for (int i = 0; i < inputs; i++) in[i] = etude_lua_operand(L, ctx, i + 1);
  return etude_lua_finish(L, etude_map(ctx, function, in[0], in[1], in[2]));
}

static int map(lua_State *L) {
  const map_binding *binding = lua_touserdata(L, lua_upvalueindex(2));
  if (binding->swaps) {
    lua_settop(L, 2);
    lua_insert(L, 1);
  }
  return push_map(L, binding->function, binding->inputs);
}

static int logical(lua_State *L) {
  const map_binding *binding = lua_touserdata(L, lua_upvalueindex(2));
  for (int index = 1; index <= binding->inputs; index++)
    if (etude_lua_check_tensor(L, index)->layout.dtype != ETUDE_BOOL)
      etude_lua_wrong_type(L, index, "bool tensors, such as x:ne(0)");
  lua_settop(L, binding->inputs);
  lua_pushboolean(L, false);
  return push_map(L, binding->function, 2);
}

static int where(lua_State *L) {
  etude_lua_check_tensor(L, 1);
  return push_map(L, ETUDE_MAP_WHERE, 3);
}

static int masked_fill(lua_State *L) {
  lua_settop(L, 3);
  lua_rotate(L, 1, -1);
  return where(L);
}

/* A float that equals its bound keeps its whole gradient, which a maximum would halve. */
static int clamp(lua_State *L) {
  lua_settop(L, 3);
  const etude_tensor *x = etude_lua_to_tensor(L, 1);
  if (x && etude_dtype_is_float(x->layout.dtype) && lua_isnil(L, 2) != lua_isnil(L, 3)) {
    const int open_end = lua_isnil(L, 2) ? 2 : 3;
    lua_pushnumber(L, open_end == 2 ? -HUGE_VAL : HUGE_VAL);
    lua_replace(L, open_end);
  }
  if (lua_isnil(L, 3)) return push_map(L, ETUDE_MAP_MAXIMUM, 2);
  if (!lua_isnil(L, 2)) return push_map(L, ETUDE_MAP_CLAMP, 3);
  lua_remove(L, 2);
  return push_map(L, ETUDE_MAP_MINIMUM, 2);
}

static int gelu(lua_State *L) {
  etude_lua_spread_options(L, 2, (const char *[]){"approximate", NULL});
  const int form =
      etude_lua_check_choice(L, 2, "approximation", (const char *[]){"none", "tanh", NULL}, 0);
  return push_map(L, form ? ETUDE_MAP_GELU_TANH : ETUDE_MAP_GELU, 1);
}

static int leaky_relu(lua_State *L) {
  etude_lua_spread_options(L, 2, (const char *[]){"negative_slope", NULL});
  if (lua_isnil(L, 2)) {
    lua_pushnumber(L, 0.01);
    lua_replace(L, 2);
  }
  return push_map(L, ETUDE_MAP_LEAKY_RELU, 2);
}

static int update(lua_State *L) {
  const map_binding *binding = lua_touserdata(L, lua_upvalueindex(2));
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_lua_check_operand(L, 2);
  etude_context *ctx = etude_lua_begin(L);
  etude_update(ctx, binding->function, x, etude_lua_operand(L, ctx, 2));
  return etude_lua_finish_in_place(L);
}

static int assign(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_lua_check_operand(L, 2);
  etude_context *ctx = etude_lua_begin(L);
  etude_assign(ctx, x, etude_lua_operand(L, ctx, 2));
  return etude_lua_finish_in_place(L);
}

static int zero(lua_State *L) {
  lua_settop(L, 1);
  lua_pushinteger(L, 0);
  return assign(L);
}

/* x:to(dtype), or a cast whose name gives the type. */
static int cast(lua_State *L) {
  const etude_dtype *named = lua_touserdata(L, lua_upvalueindex(2));
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_dtype dtype =
      named ? *named : (etude_dtype)etude_lua_check_choice(L, 2, "type", etude_dtype_names, -1);
  return etude_lua_finish(L, etude_cast(etude_lua_begin(L), x, dtype));
}

static void register_map(lua_State *L, const map_binding *binding, lua_CFunction function) {
  etude_lua_register_with(L, ETUDE_OPERATOR, binding->name, function, binding);
  if (binding->in_place)
    etude_lua_register_with(L, ETUDE_METHOD, binding->in_place, update, binding);
  if (binding->metamethod)
    etude_lua_register_with(L, ETUDE_METAMETHOD, binding->metamethod, function, binding);
}

void etude_lua_open_elementwise(lua_State *L) {
  static const struct {
    const char *name;
    etude_dtype dtype;
  } casts[] = {
      {"bool", ETUDE_BOOL},     {"byte", ETUDE_UINT8},     {"int", ETUDE_INT32},
      {"long", ETUDE_INT64},    {"half", ETUDE_FLOAT16},   {"bfloat16", ETUDE_BFLOAT16},
      {"float", ETUDE_FLOAT32}, {"double", ETUDE_FLOAT64},
  };
  static const luaL_Reg operators[] = {
      {"masked_fill", masked_fill},
      {"clamp", clamp},
      {"gelu", gelu},
      {"leaky_relu", leaky_relu},
      {0},
  };
  static const luaL_Reg methods[] = {
      {"copy_", assign}, {"fill_", assign}, {"zero_", zero}, {"to", cast}, {0},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(maps); i++) register_map(L, &maps[i], map);
  for (size_t i = 0; i < ETUDE_COUNT_OF(logicals); i++) register_map(L, &logicals[i], logical);
  for (size_t i = 0; i < ETUDE_COUNT_OF(casts); i++)
    etude_lua_register_with(L, ETUDE_METHOD, casts[i].name, cast, &casts[i].dtype);
  etude_lua_register(L, ETUDE_OPERATOR, operators);
  etude_lua_register(L, ETUDE_METHOD, methods);
  etude_lua_register_with(L, ETUDE_FUNCTION, "where", where, NULL);
}
