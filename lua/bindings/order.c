/* Sorting and running totals. */
#include "bindings/binding.h"

enum { X = 1, AXIS, DESCENDING };

/* The axis is the last unless given, and the options may stand in its place. */
static int argsort(lua_State *L) {
  if (lua_gettop(L) == AXIS && lua_istable(L, AXIS)) {
    lua_pushnil(L);
    lua_insert(L, AXIS);
  }
  etude_lua_spread_options(L, DESCENDING, (const char *[]){"descending", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  if (lua_isnil(L, AXIS)) {
    lua_pushinteger(L, -1);
    lua_replace(L, AXIS);
  }
  const int axis = etude_lua_check_axis(L, AXIS, x, 0);
  const bool descending = etude_lua_optional_flag(L, DESCENDING, false);
  return etude_lua_finish(L, etude_argsort(etude_lua_begin(L), x, axis, descending));
}

static int push_scan(lua_State *L, bool product) {
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const int axis = etude_lua_check_axis(L, AXIS, x, 0);
  return etude_lua_finish(L, etude_scan(etude_lua_begin(L), x, axis, product));
}

static int cumsum(lua_State *L) {
  return push_scan(L, false);
}

static int cumprod(lua_State *L) {
  return push_scan(L, true);
}

void etude_lua_open_order(lua_State *L) {
  static const luaL_Reg operators[] = {
      {"argsort", argsort},
      {"cumsum", cumsum},
      {"cumprod", cumprod},
      {0},
  };
  etude_lua_register(L, ETUDE_OPERATOR, operators);
}
