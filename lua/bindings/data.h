/* What the bindings of data sets share. */
#ifndef ETUDE_LUA_DATA_H
#define ETUDE_LUA_DATA_H

#include "bindings/binding.h"
#include "data/epoch.h"

#define ETUDE_CURSOR_TYPE "etude.Cursor"

/** A place in an epoch. */
typedef struct etude_cursor {
  etude_epoch epoch;
  int64_t next_batch;
} etude_cursor;

const char *etude_lua_check_path(lua_State *L, int index);

void etude_lua_open_sources(lua_State *L);

#endif
