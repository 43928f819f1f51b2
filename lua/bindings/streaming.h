/* What the bindings of stores and of streaming data sets share. */
#ifndef ETUDE_LUA_STREAMING_H
#define ETUDE_LUA_STREAMING_H

#include "bindings/data.h"
#include "streaming/samples.h"

/** Pushes an owner of one pointer, which is NULL as yet, and returns its place. */
void *etude_lua_push_owner(lua_State *L, const char *type);

/** The pointer in such an owner. Raises if that has been closed. */
void *etude_lua_check_owned(lua_State *L, int index, const char *type);

/** Takes the pointer out of the owner at index 1, for closing. */
void *etude_lua_disown(lua_State *L, const char *type);

/* A field of the table at `index`, which must keep a string alive. Nil gives NULL or the fallback.
 */
const char *etude_lua_text_field(lua_State *L, int index, const char *name);
int64_t etude_lua_integer_field(lua_State *L, int index, const char *name, int64_t fallback);
bool etude_lua_flag_field(lua_State *L, int index, const char *name);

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
