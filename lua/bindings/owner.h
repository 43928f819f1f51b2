/* A userdata that owns one pointer. It is pushed empty, and a binding then opens straight into it.
 */
#ifndef ETUDE_LUA_OWNER_H
#define ETUDE_LUA_OWNER_H

#include "bindings/binding.h"

/** Pushes an owner, which has one user value, and returns the place of its pointer. */
void *etude_lua_push_owner(lua_State *L, const char *type);
/** The pointer. If it has been closed, raises an error that calls it by `noun`. */
void *etude_lua_check_owned(lua_State *L, int index, const char *type, const char *noun);
/** Takes the pointer out of the owner at index 1, for closing. NULL if it has been taken. */
void *etude_lua_disown(lua_State *L, const char *type);

#endif
