#include "bindings/fields.h"

#include <string.h>

void etude_lua_set_count(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

void etude_lua_set_real(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

void etude_lua_set_flag(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, name);
}

void etude_lua_set_text(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}

const char *etude_lua_text_field(lua_State *L, int index, const char *name) {
  const int type = lua_getfield(L, index, name);
  const char *text = type == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  if (text ? strlen(text) != lua_rawlen(L, -1) : type != LUA_TNIL)
    etude_lua_raise(L, "the %s must be a string without zero bytes", name);
  lua_pop(L, 1);
  return text;
}

int64_t etude_lua_integer_field(lua_State *L, int index, const char *name, int64_t fallback) {
  const int64_t value =
      lua_getfield(L, index, name) == LUA_TNIL ? fallback : luaL_checkinteger(L, -1);
  lua_pop(L, 1);
  return value;
}

bool etude_lua_flag_field(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  const bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

double etude_lua_real_field(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  const double value = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}
