/* How the host's side reaches safetensors in Lua. */
#ifndef ETUDE_LUA_SAFETENSORS_H
#define ETUDE_LUA_SAFETENSORS_H

#include "bindings/binding.h"
#include "formats/safetensors.h"

/** Pushes an empty owner of a file, and returns the place to open one into. */
etude_safetensors **etude_lua_push_safetensors(lua_State *L);

etude_safetensors_image *etude_lua_check_snapshot(lua_State *L, int index);

/** Frees its contents, if it still has them. */
void etude_lua_drop_snapshot(etude_context *ctx, etude_safetensors_image *image);

#endif
