/* What the bindings of stores and of streaming data sets share. */
#ifndef ETUDE_LUA_STREAMING_H
#define ETUDE_LUA_STREAMING_H

#include "bindings/data.h"
#include "bindings/fields.h"
#include "bindings/owner.h"
#include "streaming/samples.h"

etude_store *etude_lua_check_store(lua_State *L, int index);
etude_mds_index *etude_lua_check_mds_index(lua_State *L, int index);
etude_stream_set *etude_lua_check_stream_set(lua_State *L, int index);

/** Pushes one row as a table of fields. */
void etude_lua_push_sample(lua_State *L, const etude_samples *samples, int64_t row);

void etude_lua_open_stores(lua_State *L);
void etude_lua_open_errands(lua_State *L);
void etude_lua_open_mds(lua_State *L);
void etude_lua_open_stream_readers(lua_State *L);
void etude_lua_open_token_packer(lua_State *L);

/** As many as the host allows, but one at least, so that a wait can be watched. */
static inline int etude_lua_stream_threads(lua_State *L, int64_t wanted) {
  const int allowed = etude_spare_threads(etude_lua_context(L), (int)wanted);
  return allowed > 1 ? allowed : 1;
}

#endif
