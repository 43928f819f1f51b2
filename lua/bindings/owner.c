#include "bindings/owner.h"

#include <string.h>

void *etude_lua_push_owner(lua_State *L, const char *type) {
  void **slot = lua_newuserdatauv(L, sizeof *slot, 1);
  *slot = NULL;
  luaL_setmetatable(L, type);
  return slot;
}

void *etude_lua_check_owned(lua_State *L, int index, const char *type, const char *noun) {
  void *owned = NULL; /* it was stored as a pointer of another type, so it is moved as bytes */
  memcpy(&owned, luaL_checkudata(L, index, type), sizeof owned);
  if (!owned) etude_lua_raise(L, "this %s has been closed", noun);
  return owned;
}

void *etude_lua_disown(lua_State *L, const char *type) {
  void *slot = luaL_checkudata(L, 1, type);
  void *owned = NULL;
  memcpy(&owned, slot, sizeof owned);
  memset(slot, 0, sizeof owned);
  return owned;
}
