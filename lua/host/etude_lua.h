/* The entry point for a Lua state. */
#ifndef ETUDE_LUA_H
#define ETUDE_LUA_H

#include <lua.h>

/** Opens the module `etude`, for luaL_requiref or `require`. The state gets one context, which
 * closes with it, and `require` learns to find the modules under `etude.`. */
__attribute__((visibility("default"))) int luaopen_etude(lua_State *L);

#endif
