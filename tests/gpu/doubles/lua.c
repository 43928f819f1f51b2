/* The doubles as a Lua module, within the same library as the plug-in that runs on them. */
#include "gpu/doubles/doubles.h"

#include <lauxlib.h>

static int configure(lua_State *L) {
  doubles_configure(luaL_optstring(L, 1, ""));
  return 0;
}

static int counts(lua_State *L) {
  lua_newtable(L);
#define FIELD(name)                                                                                \
  lua_pushinteger(L, doubles_counts.name);                                                         \
  lua_setfield(L, -2, #name);
  DOUBLES_COUNTS(FIELD)
#undef FIELD
  return 1;
}

static int card(lua_State *L) {
  lua_pushinteger(L, doubles_card());
  return 1;
}

static int change_thread(lua_State *L) {
  (void)L;
  doubles_change_thread();
  return 0;
}

__attribute__((visibility("default"))) int luaopen_doubles(lua_State *L);

int luaopen_doubles(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"configure", configure},         {"counts", counts}, {"card", card},
      {"change_thread", change_thread}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
