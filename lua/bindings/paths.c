/* Paths as arguments. A trial of `etude compare` installs a follower, which may divert each one. */
#include "bindings/binding.h"

#include <string.h>

static const char *const PATH_FOLLOWER = "etude.path_follower";

static int follow_paths(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_pushvalue(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, PATH_FOLLOWER);
  return 0;
}

static void follow_path(lua_State *L, int index) {
  luaL_checkstack(L, 2, NULL);
  if (lua_getfield(L, LUA_REGISTRYINDEX, PATH_FOLLOWER) == LUA_TNIL) {
    lua_pop(L, 1);
    return;
  }
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  lua_replace(L, index);
}

const char *etude_lua_check_path(lua_State *L, int index) {
  etude_lua_require_freedom(L);
  if (lua_type(L, index) != LUA_TSTRING || strlen(lua_tostring(L, index)) != lua_rawlen(L, index))
    etude_lua_wrong_type(L, index, "a path");
  follow_path(L, lua_absindex(L, index));
  return lua_tostring(L, index);
}

const char *etude_lua_optional_path(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : etude_lua_check_path(L, index);
}

void etude_lua_open_paths(lua_State *L) {
  etude_lua_register_with(L, ETUDE_NATIVE, "follow_paths", follow_paths, NULL);
}
