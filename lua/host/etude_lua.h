/* For hosts that have a Lua 5.4 state of their own. */
#ifndef ETUDE_LUA_H
#define ETUDE_LUA_H

#include <etude/context.h>

#ifdef __cplusplus
#include <lua.hpp>
#else
#include <lua.h>
#endif

/** Opens the module `etude`, for luaL_requiref or `require`. The state gets one context, which
 * closes with it, and `require` learns to find the modules under `etude.`. */
ETUDE_API int luaopen_etude(lua_State *L);

/** Has the context run its recipes in this state, in place of one of its own, and lets the state
 *  `require("etude")`. It must come before either has been used for the other. The state needs
 *  Lua's standard libraries, and keeps its own allocator, `print` and `warn`. Release the trainers
 *  before lua_close; the context may close before or after that. */
ETUDE_API etude_status etude_use_lua(etude_context *context, lua_State *L);

#endif
