/* MDS indexes, and what the writer of shards, lua/etude/data/mds/, needs of the engine. */
#include "bindings/streaming.h"

#include "formats/checksum.h"
#include "streaming/verify.h"

static const char *const INDEX_TYPE = "etude.MDSIndex";

etude_mds_index *etude_lua_check_mds_index(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, INDEX_TYPE, "index");
}

static int load_mds_index(lua_State *L) {
  etude_store *store = etude_lua_check_store(L, 1);
  etude_mds_index **slot = etude_lua_push_owner(L, INDEX_TYPE);
  etude_lua_check(L, etude_mds_index_load(store, &etude_lua_context(L)->error, slot));
  return 1;
}

static int index_collect(lua_State *L) {
  etude_mds_index_release(etude_lua_disown(L, INDEX_TYPE));
  return 0;
}

static void push_schema(lua_State *L, const etude_mds_schema *schema) {
  lua_createtable(L, schema->count, 0);
  for (int i = 0; i < schema->count; i++) {
    lua_createtable(L, 0, 2);
    etude_lua_set_text(L, "name", schema->columns[i].name);
    etude_lua_set_text(L, "encoding", schema->columns[i].encoding_name);
    lua_rawseti(L, -2, i + 1);
  }
}

static int index_facts(lua_State *L) {
  const etude_mds_index *index = etude_lua_check_mds_index(L, 1);
  lua_newtable(L);
  etude_lua_set_count(L, "version", index->version);
  etude_lua_set_count(L, "samples", index->samples);
  etude_lua_set_count(L, "shards", (int64_t)index->entries.count);
  etude_lua_set_count(L, "digest", (int64_t)index->digest);
  etude_lua_set_text(L, "metadata", index->metadata);
  lua_newtable(L);
  for (size_t i = 0; i < index->schemas.count; i++) {
    push_schema(L, &index->schemas.items[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "schemas");
  return 1;
}

static const etude_mds_entry *check_entry(lua_State *L, const etude_mds_index *index) {
  const lua_Integer number = luaL_checkinteger(L, 2);
  luaL_argcheck(L, number >= 1 && (size_t)number <= index->entries.count, 2, "no such shard");
  return &index->entries.items[number - 1];
}

static int index_shard(lua_State *L) {
  const etude_mds_entry *entry = check_entry(L, etude_lua_check_mds_index(L, 1));
  const etude_mds_file *stored = etude_mds_stored_file(entry);
  lua_createtable(L, 0, 5);
  etude_lua_set_count(L, "samples", entry->samples);
  etude_lua_set_count(L, "bytes", entry->plain.bytes);
  if (stored->bytes != ETUDE_MDS_UNSTATED) etude_lua_set_count(L, "stored_bytes", stored->bytes);
  etude_lua_set_text(L, "compression", etude_codec_name(entry->codec));
  lua_createtable(L, stored->hash_count, 0);
  for (int i = 0; i < stored->hash_count; i++) {
    lua_pushstring(L, etude_checksum_name(stored->hashes[i].kind));
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "hashes");
  return 1;
}

static int index_verify(lua_State *L) {
  const etude_mds_index *index = etude_lua_check_mds_index(L, 1);
  etude_error error;
  lua_pushstring(L,
                 etude_verify_shard(index, check_entry(L, index), &error) ? error.message : NULL);
  return 1;
}

static int mds_cell_bytes(lua_State *L) {
  etude_mds_encoding encoding;
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_mds_encoding_named(error, luaL_checkstring(L, 1), &encoding));
  lua_pushinteger(L, encoding.bytes);
  return encoding.bytes == ETUDE_MDS_VARIABLE ? 0 : 1;
}

static int compress(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  size_t bytes = 0;
  size_t packed_bytes = 0;
  const char *data = luaL_checklstring(L, 1, &bytes);
  etude_compression how;
  etude_lua_check(L, etude_compression_named(&ctx->error, luaL_checkstring(L, 2), &how));
  luaL_Buffer buffer;
  char *out = luaL_buffinitsize(L, &buffer, etude_packed_bound(bytes));
  etude_lua_check(L,
                  etude_pack(&ctx->allocator, &ctx->error, how, data, bytes, out, &packed_bytes));
  luaL_pushresultsize(&buffer, packed_bytes);
  return 1;
}

static int checksum(lua_State *L) {
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 1, &bytes);
  const int kind = etude_checksum_kind(luaL_checkstring(L, 2));
  luaL_argcheck(L, kind != ETUDE_NO_CHECKSUM, 2, "no such hash");
  etude_checksum sum;
  etude_lua_check(L, etude_checksum_of(&etude_lua_context(L)->error, kind, data, bytes, &sum));
  lua_pushstring(L, sum.text);
  return 1;
}

static int checksum_kinds(lua_State *L) {
  lua_createtable(L, 0, ETUDE_CHECKSUM_KINDS);
  for (int kind = 0; kind < ETUDE_CHECKSUM_KINDS; kind++) {
    lua_pushboolean(L, etude_has_checksum(kind));
    lua_setfield(L, -2, etude_checksum_name(kind));
  }
  return 1;
}

static int narrow_integers(lua_State *L) {
  size_t bytes = 0;
  const char *wide = luaL_checklstring(L, 1, &bytes);
  const size_t width = (size_t)luaL_checkinteger(L, 2);
  const size_t count = bytes / sizeof(int64_t);
  const int64_t least = luaL_checkinteger(L, 3);
  const int64_t most = luaL_checkinteger(L, 4);
  luaL_argcheck(L, width <= sizeof(int64_t), 2, "no such width");
  luaL_Buffer buffer;
  char *out = luaL_buffinitsize(L, &buffer, count * width);
  for (size_t i = 0; i < count; i++) {
    int64_t value = 0;
    memcpy(&value, wide + i * sizeof value, sizeof value);
    if (value < least || value > most) {
      lua_pushnil(L);
      lua_pushinteger(L, value);
      return 2;
    }
    memcpy(out + i * width, &value, width);
  }
  luaL_pushresultsize(&buffer, count * width);
  return 1;
}

void etude_lua_open_mds(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", index_collect},
      {"facts", index_facts},
      {"shard", index_shard},
      {"verify", index_verify},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"load_mds_index", load_mds_index},
      {"mds_cell_bytes", mds_cell_bytes},
      {"compress", compress},
      {"checksum", checksum},
      {"checksum_kinds", checksum_kinds},
      {"narrow_integers", narrow_integers},
      {0},
  };
  etude_lua_define_type(L, INDEX_TYPE, methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
