/* What the bindings of images share. */
#ifndef ETUDE_LUA_IMAGES_H
#define ETUDE_LUA_IMAGES_H

#include "bindings/data.h"
#include "images/chain.h"
#include "images/image_set.h"

/** Pushes a scratch that is released when the binding returns or raises. */
etude_scratch *etude_lua_push_scratch(lua_State *L);

etude_image_set *etude_lua_check_image_set(lua_State *L, int index);

/** A number from 1 to `count`, returned from 0. */
int64_t etude_lua_check_entry(lua_State *L, int index, int64_t count);

/** Each step is a table with its kind's name and its parameters. Those left out are 0. */
int etude_lua_check_steps(lua_State *L, int index, etude_image_step steps[ETUDE_MAX_STEPS]);

void etude_lua_open_image_sets(lua_State *L);

#endif
