/* Owners of one pointer, and fields of tables of settings. */
#include "bindings/streaming.h"

#include <string.h>

void *etude_lua_push_owner(lua_State *L, const char *type) {
  void **slot = lua_newuserdatauv(L, sizeof *slot, 0);
  *slot = NULL;
  luaL_setmetatable(L, type);
  return slot;
}

void *etude_lua_check_owned(lua_State *L, int index, const char *type) {
  void *owned = NULL; /* it was stored as a pointer of another type, so it is moved as bytes */
  memcpy(&owned, luaL_checkudata(L, index, type), sizeof owned);
  if (!owned) etude_lua_raise(L, "this %s has been closed", type);
  return owned;
}

void *etude_lua_disown(lua_State *L, const char *type) {
  void *slot = luaL_checkudata(L, 1, type), *owned = NULL;
  memcpy(&owned, slot, sizeof owned);
  memset(slot, 0, sizeof owned);
  return owned;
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
