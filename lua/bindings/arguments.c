/* Checks of arguments, with messages in the user's terms. */
#include "bindings/handle.h"

#include <string.h>

static const char *called_name(lua_State *L) {
  lua_Debug frame;
  if (!lua_getstack(L, 0, &frame) || !lua_getinfo(L, "n", &frame) || !frame.name)
    return "this call";
  return frame.name;
}

/* Only a module has this raw field. */
static bool is_module(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  lua_pushliteral(L, "_order");
  const bool found = lua_rawget(L, index) != LUA_TNIL;
  lua_pop(L, 1);
  return found;
}

static const char *push_description(lua_State *L, int index) {
  const etude_handle *handle = luaL_testudata(L, index, ETUDE_TENSOR_TYPE);
  if (handle && handle->tensor)
    return lua_pushfstring(L, "a tensor, %s", etude_describe(&handle->tensor->layout).text);
  if (lua_type(L, index) == LUA_TSTRING) return lua_pushfstring(L, "'%s'", lua_tostring(L, index));
  if (lua_isnumber(L, index) || lua_isboolean(L, index)) return luaL_tolstring(L, index, NULL);
  if (lua_isnoneornil(L, index)) return "nil";
  if (is_module(L, index)) return "a module; call a layer as self.layer(x), not self:layer(x)";
  return lua_pushfstring(L, "a %s", luaL_typename(L, index));
}

void etude_lua_wrong_type(lua_State *L, int index, const char *expected) {
  const char *given = push_description(L, lua_absindex(L, index));
  etude_lua_raise(L, "%s needs %s, but got %s", called_name(L), expected, given);
}

void etude_lua_check_operand(lua_State *L, int index) {
  const int type = lua_type(L, index);
  if (type != LUA_TNUMBER && type != LUA_TBOOLEAN && !etude_lua_to_tensor(L, index))
    etude_lua_wrong_type(L, index, "a tensor or a number");
}

etude_tensor *etude_lua_operand(lua_State *L, etude_context *ctx, int index) {
  if (lua_isinteger(L, index)) return etude_integer(ctx, lua_tointeger(L, index));
  if (lua_isboolean(L, index)) return etude_boolean(ctx, lua_toboolean(L, index));
  if (lua_isnumber(L, index)) return etude_real(ctx, lua_tonumber(L, index));
  const etude_handle *handle = lua_touserdata(L, index);
  return handle->tensor;
}

int64_t etude_lua_check_integer(lua_State *L, int index) {
  int is_integer = 0;
  const lua_Integer value = lua_tointegerx(L, index, &is_integer);
  if (!is_integer || lua_type(L, index) != LUA_TNUMBER)
    etude_lua_wrong_type(L, index, "an integer");
  return value;
}

int64_t etude_lua_check_count(lua_State *L, int index) {
  const int64_t count = etude_lua_check_integer(L, index);
  if (count < 0) etude_lua_wrong_type(L, index, "a size of 0 or more");
  return count;
}

double etude_lua_check_real(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TNUMBER) etude_lua_wrong_type(L, index, "a number");
  return lua_tonumber(L, index);
}

double etude_lua_optional_real(lua_State *L, int index, double fallback) {
  return lua_isnoneornil(L, index) ? fallback : etude_lua_check_real(L, index);
}

bool etude_lua_optional_flag(lua_State *L, int index, bool fallback) {
  if (lua_isnoneornil(L, index)) return fallback;
  if (!lua_isboolean(L, index)) etude_lua_wrong_type(L, index, "true or false");
  return lua_toboolean(L, index);
}

int etude_lua_check_axis(lua_State *L, int index, const etude_tensor *x, int extra) {
  const int64_t axis = etude_lua_check_integer(L, index);
  const int rank = x->layout.rank + extra;
  if (axis == 0 || axis > rank || axis < -rank)
    etude_lua_raise(L, "%s: %s has no axis %I; axes count from 1, or from -1 at the end",
                    called_name(L), etude_describe(&x->layout).text, (lua_Integer)axis);
  return (int)(axis > 0 ? axis - 1 : rank + axis);
}

int64_t etude_lua_check_position(lua_State *L, int index, const etude_tensor *x, int axis) {
  const int64_t position = etude_lua_check_integer(L, index);
  const int64_t size = x->layout.shape[axis];
  if (position == 0 || position > size || position < -size)
    etude_lua_raise(L,
                    "%s has no position %I on axis %d; positions count from 1, or from -1 at "
                    "the end",
                    etude_describe(&x->layout).text, (lua_Integer)position, axis + 1);
  return position > 0 ? position - 1 : size + position;
}

int etude_lua_check_sizes(lua_State *L, int index, int64_t sizes[ETUDE_MAX_RANK]) {
  const bool listed = lua_istable(L, index);
  const lua_Unsigned count =
      listed ? lua_rawlen(L, index) : (lua_Unsigned)(lua_gettop(L) - index + 1);
  if (lua_isnone(L, index)) etude_lua_wrong_type(L, index, "a list of sizes");
  if (count > ETUDE_MAX_RANK)
    etude_lua_raise(L, "a tensor has at most %d axes, but %s got %I", ETUDE_MAX_RANK,
                    called_name(L), (lua_Integer)count);
  for (int i = 0; i < (int)count; i++) {
    if (listed)
      lua_rawgeti(L, index, i + 1);
    else
      lua_pushvalue(L, index + i);
    sizes[i] = etude_lua_check_integer(L, -1);
    lua_pop(L, 1);
  }
  return (int)count;
}

/* The suggestion is worked out in Lua, as it is for the options of classes. */
static _Noreturn void refuse_name(lua_State *L, int index, const char *what,
                                  const char *const *choices) {
  index = lua_absindex(L, index);
  etude_lua_require(L, "etude.errors");
  lua_getfield(L, -1, "unknown");
  lua_pushstring(L, called_name(L));
  lua_pushstring(L, what);
  lua_pushvalue(L, index);
  lua_newtable(L);
  for (int i = 0; choices[i]; i++) {
    lua_pushstring(L, choices[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_call(L, 4, 0);
  __builtin_unreachable();
}

int etude_lua_check_choice(lua_State *L, int index, const char *what, const char *const *choices,
                           int fallback) {
  if (lua_isnoneornil(L, index) && fallback >= 0) return fallback;
  const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
  for (int i = 0; choices[i]; i++)
    if (strcmp(name, choices[i]) == 0) return i;
  if (lua_isnone(L, index)) lua_settop(L, index);
  refuse_name(L, index, what, choices);
}

etude_dtype etude_lua_optional_dtype(lua_State *L, int index, etude_dtype fallback) {
  return (etude_dtype)etude_lua_check_choice(L, index, "type", etude_dtype_names, (int)fallback);
}

void etude_lua_spread_options(lua_State *L, int index, const char *const *names) {
  if (lua_gettop(L) > index)
    etude_lua_raise(L, "%s got too many arguments; its options go in one last table",
                    called_name(L));
  lua_settop(L, index);
  const bool given = !lua_isnil(L, index);
  if (given && !lua_istable(L, index)) etude_lua_wrong_type(L, index, "a table of options");
  if (given)
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
      etude_lua_check_choice(L, -2, "option", names, -1);

  luaL_checkstack(L, 2 * LUA_MINSTACK, "too many options");
  for (; *names; names++) {
    if (given)
      lua_getfield(L, index, *names);
    else
      lua_pushnil(L);
  }
  lua_remove(L, index);
}
