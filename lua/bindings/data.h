/* What the bindings of data sets share. */
#ifndef ETUDE_LUA_DATA_H
#define ETUDE_LUA_DATA_H

#include "bindings/binding.h"
#include "data/source.h"

#define ETUDE_CURSOR_TYPE "etude.Cursor"

/** A place in an epoch. */
typedef struct etude_cursor {
  etude_epoch epoch;
  int64_t next_batch;
} etude_cursor;

/** Pushes an empty owner of a native data set, and returns the place to open one into. */
etude_source **etude_lua_push_source(lua_State *L);
etude_source *etude_lua_check_source(lua_State *L, int index);

void etude_lua_open_sources(lua_State *L);

#endif
