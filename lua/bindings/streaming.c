/* Streaming data sets, and single samples of them. */
#include "bindings/streaming.h"

#include "bindings/images.h"
#include "formats/checksum.h"
#include "streaming/lookup.h"
#include "tensor/transfer.h"

static const char *const SET_TYPE = "etude.StreamSet";
static const char *const LOOKUP_TYPE = "etude.StreamLookup";

etude_stream_set *etude_lua_check_stream_set(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, SET_TYPE, "data set");
}

static etude_stream *push_streams(lua_State *L, int list, size_t count) {
  etude_stream *streams = lua_newuserdatauv(L, count * sizeof *streams, 0);
  const int item = lua_gettop(L) + 1;
  for (size_t i = 0; i < count; i++, lua_settop(L, item - 1)) {
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    lua_getfield(L, item, "index");
    streams[i] = (etude_stream){etude_lua_check_mds_index(L, -1),
                                etude_lua_integer_field(L, item, "samples", 0),
                                etude_lua_flag_field(L, item, "is_in_place")};
  }
  return streams;
}

static etude_stream_field *push_fields(lua_State *L, int list, int count) {
  etude_stream_field *fields = lua_newuserdatauv(L, (size_t)count * sizeof *fields, 0);
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, list, i + 1);
    fields[i] = (etude_stream_field){etude_lua_text_field(L, lua_gettop(L), "name"),
                                     etude_lua_text_field(L, lua_gettop(L), "column")};
    luaL_argcheck(L, fields[i].name && fields[i].column, list, "a field lacks a name");
  }
  return fields;
}

static int field_place(lua_State *L, int settings, const char *name, int count) {
  const int64_t number = etude_lua_integer_field(L, settings, name, 0);
  return number >= 1 && number <= count ? (int)number - 1 : ETUDE_NO_FIELD;
}

static int hash_choice(lua_State *L, int settings) {
  if (lua_getfield(L, settings, "validate_hash") == LUA_TSTRING)
    return etude_checksum_kind(lua_tostring(L, -1));
  return lua_toboolean(L, -1) ? ETUDE_QUICKEST_HASH : ETUDE_NO_HASH;
}

static int open_stream_set(lua_State *L) {
  enum { STREAMS = 1, FIELDS, STEPS, SETTINGS };
  luaL_checktype(L, STREAMS, LUA_TTABLE);
  luaL_checktype(L, FIELDS, LUA_TTABLE);
  luaL_checktype(L, SETTINGS, LUA_TTABLE);
  const int fields = (int)lua_rawlen(L, FIELDS);
  const char *cache = etude_lua_text_field(L, SETTINGS, "cache");
  etude_stream_settings settings = {
      .stream_count = lua_rawlen(L, STREAMS),
      .field_count = fields,
      .transform = {.image_field = field_place(L, SETTINGS, "image_field", fields),
                    .mask_field = field_place(L, SETTINGS, "mask_field", fields),
                    .channels = etude_lua_integer_field(L, SETTINGS, "channels", 3) == 1 ? 1 : 3,
                    .ignore_index = (int32_t)etude_lua_integer_field(L, SETTINGS, "ignore_index",
                                                                     ETUDE_MASK_IGNORED)},
      .lanes = etude_lua_integer_field(L, SETTINGS, "lanes", 1),
      .window = etude_lua_integer_field(L, SETTINGS, "window", 1),
      .draws_anew = etude_lua_flag_field(L, SETTINGS, "draws_anew"),
      .cache = cache ? cache : "",
      .cache_limit = etude_lua_integer_field(L, SETTINGS, "cache_limit", 0),
      .hash = hash_choice(L, SETTINGS),
      .fetch_threads =
          etude_lua_stream_threads(L, etude_lua_integer_field(L, SETTINGS, "download_threads", 1)),
      .peek_threads = etude_spare_threads(etude_lua_context(L), ETUDE_MAX_PEEK_THREADS),
      .shards_ahead = etude_lua_integer_field(L, SETTINGS, "shards_ahead", -1),
  };
  settings.transform.step_count = etude_lua_check_steps(L, STEPS, settings.transform.steps);
  settings.streams = push_streams(L, STREAMS, settings.stream_count);
  settings.fields = push_fields(L, FIELDS, fields);

  etude_context *ctx = etude_lua_context(L);
  etude_stream_set **slot = etude_lua_push_owner(L, SET_TYPE);
  etude_lua_check(L, etude_stream_set_open(&ctx->allocator, &ctx->error, &settings, slot));
  return 1;
}

static int set_collect(lua_State *L) {
  etude_stream_set_release(etude_lua_disown(L, SET_TYPE));
  return 0;
}

static void push_value(lua_State *L, const etude_mds_value *value) {
  switch (value->kind) {
  case ETUDE_MDS_INTEGER:
    lua_pushinteger(L, value->integer);
    break;
  case ETUDE_MDS_REAL:
    lua_pushnumber(L, value->real);
    break;
  case ETUDE_MDS_TENSOR:
    etude_lua_finish(L, etude_from_host(etude_lua_begin(L), value->layout, value->data));
    break;
  case ETUDE_MDS_STRING:
    lua_pushlstring(L, value->data, value->bytes);
    break;
  case ETUDE_MDS_JSON:
    etude_lua_require(L, "etude.data.mds.json");
    lua_getfield(L, -1, "decode");
    lua_remove(L, -2);
    lua_pushlstring(L, value->data, value->bytes);
    lua_call(L, 1, 1);
    break;
  case ETUDE_MDS_LIST:
    lua_newtable(L);
    for (size_t i = 0; i < value->bytes / sizeof *value; i++) {
      push_value(L, (const etude_mds_value *)value->data + i);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  }
}

void etude_lua_push_sample(lua_State *L, const etude_samples *samples, int64_t row) {
  const etude_stream_settings *settings = &samples->set->settings;
  lua_createtable(L, 0, settings->field_count);
  for (int field = 0; field < settings->field_count; field++) {
    push_value(L, &samples->values[row * settings->field_count + field]);
    lua_setfield(L, -2, settings->fields[field].name);
  }
}

static int open_stream_lookup(lua_State *L) {
  etude_stream_set *set = etude_lua_check_stream_set(L, 1);
  etude_lookup **slot = etude_lua_push_owner(L, LOOKUP_TYPE);
  etude_lua_check(L, etude_lookup_open(set, &etude_lua_context(L)->error, slot));
  return 1;
}

static int lookup_get(lua_State *L) {
  etude_lookup *lookup = etude_lua_check_owned(L, 1, LOOKUP_TYPE, "data set");
  const int64_t position = luaL_checkinteger(L, 2) - 1;
  const uint64_t key = (uint64_t)luaL_checkinteger(L, 3);
  const etude_samples *samples = NULL;
  etude_lua_check(L, etude_lookup_read(lookup, &etude_lua_context(L)->error, position,
                                       &(etude_draws){.key = key, .steady_key = ~key}, &samples));
  etude_lua_push_sample(L, samples, 0);
  return 1;
}

static int lookup_close(lua_State *L) {
  etude_lookup_close(etude_lua_disown(L, LOOKUP_TYPE));
  return 0;
}

void etude_lua_open_streaming(lua_State *L) {
  static const luaL_Reg set_methods[] = {{"__gc", set_collect}, {0}};
  static const luaL_Reg lookup_methods[] = {
      {"__gc", lookup_close},
      {"close", lookup_close},
      {"get", lookup_get},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"open_stream_set", open_stream_set},
      {"open_stream_lookup", open_stream_lookup},
      {0},
  };
  etude_lua_define_type(L, SET_TYPE, set_methods);
  etude_lua_define_type(L, LOOKUP_TYPE, lookup_methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
  etude_lua_open_stores(L);
  etude_lua_open_errands(L);
  etude_lua_open_mds(L);
  etude_lua_open_stream_readers(L);
  etude_lua_open_token_packer(L);
}
