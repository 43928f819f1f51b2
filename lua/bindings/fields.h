/* Sets a field of the table on top of the stack. */
#ifndef ETUDE_LUA_FIELDS_H
#define ETUDE_LUA_FIELDS_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

static inline void etude_lua_set_count(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static inline void etude_lua_set_real(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

static inline void etude_lua_set_flag(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, name);
}

static inline void etude_lua_set_text(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}

#endif
