/* The native half of etude.Tokenizer, whose Lua half checks the options. */
#include "bindings/tokenizer.h"

#include "bindings/fields.h"
#include "text/characters.h"
#include "tokenizer/roles.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const TOKENIZER_TYPE = "etude.NativeTokenizer";

/* Roughly what a tokenizer holds, for the collector, which cannot see it. */
enum { BYTES_PER_TOKEN = 128, ENCODER_BYTES = 2 << 20 };

typedef struct tokenizer_handle {
  etude_tokenizer *tokenizer;
  etude_encoder *encoder; /* opened on first use */
} tokenizer_handle;

static tokenizer_handle *check_handle(lua_State *L, int index) {
  tokenizer_handle *handle = luaL_checkudata(L, index, TOKENIZER_TYPE);
  if (!handle->tokenizer) etude_lua_raise(L, "this tokenizer has been closed");
  return handle;
}

etude_tokenizer *etude_lua_check_tokenizer(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (!lua_istable(L, index)) etude_lua_wrong_type(L, index, "an etude.Tokenizer");
  lua_pushliteral(L, "_native");
  lua_rawget(L, index);
  if (!luaL_testudata(L, -1, TOKENIZER_TYPE)) etude_lua_wrong_type(L, index, "an etude.Tokenizer");
  etude_tokenizer *tokenizer = check_handle(L, -1)->tokenizer;
  lua_pop(L, 1);
  return tokenizer;
}

static tokenizer_handle *push_empty_handle(lua_State *L) {
  tokenizer_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (tokenizer_handle){0};
  luaL_setmetatable(L, TOKENIZER_TYPE);
  return handle;
}

static int finish_handle(lua_State *L, const tokenizer_handle *handle, etude_status status) {
  etude_lua_check(L, status);
  const size_t tokens = (size_t)etude_tokenizer_describe(handle->tokenizer)->vocab_size;
  etude_lua_self(L)->pacer.handle_bytes += tokens * BYTES_PER_TOKEN + ENCODER_BYTES;
  return 1;
}

static int collect(lua_State *L) {
  tokenizer_handle *handle = luaL_checkudata(L, 1, TOKENIZER_TYPE);
  etude_encoder_close(handle->encoder);
  etude_tokenizer_release(handle->tokenizer);
  *handle = (tokenizer_handle){0};
  return 0;
}

static etude_span check_span(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) etude_lua_wrong_type(L, index, "a string");
  etude_span span = {0};
  span.text = lua_tolstring(L, index, &span.bytes);
  return span;
}

/* Pushes the owner of the result. The list at `index` keeps the strings alive. */
static const etude_span *push_spans(lua_State *L, int index, size_t *count) {
  luaL_checktype(L, index, LUA_TTABLE);
  *count = lua_rawlen(L, index);
  etude_span *spans = lua_newuserdatauv(L, *count * sizeof *spans, 0);
  for (size_t i = 0; i < *count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    spans[i] = check_span(L, lua_gettop(L));
    lua_pop(L, 1);
  }
  return spans;
}

static int load_tokenizer(lua_State *L) {
  const etude_tokenizer_files files = {etude_lua_optional_path(L, 1), etude_lua_optional_path(L, 2),
                                       etude_lua_optional_path(L, 3),
                                       etude_lua_optional_path(L, 4)};
  etude_context *ctx = etude_lua_context(L);
  tokenizer_handle *handle = push_empty_handle(L);
  return finish_handle(
      L, handle, etude_tokenizer_load(&ctx->allocator, &ctx->error, &files, &handle->tokenizer));
}

static int byte_tokenizer(lua_State *L) {
  size_t count = 0;
  const etude_span *specials = push_spans(L, 1, &count);
  etude_context *ctx = etude_lua_context(L);
  tokenizer_handle *handle = push_empty_handle(L);
  return finish_handle(
      L, handle,
      etude_tokenizer_bytes(&ctx->allocator, &ctx->error, specials, count, &handle->tokenizer));
}

static int train_tokenizer(lua_State *L) {
  const int64_t vocab_size = etude_lua_check_count(L, 3);
  etude_training_request request = {
      .vocab_size = vocab_size > INT32_MAX ? INT32_MAX : (int32_t)vocab_size,
      .min_frequency = etude_lua_check_count(L, 4),
      .encoding = (etude_encoding)etude_lua_check_choice(L, 5, "encoding", etude_encoding_names,
                                                         ETUDE_ENCODING_AUTO),
  };
  request.special_tokens = push_spans(L, 2, &request.special_count);
  luaL_checktype(L, 1, LUA_TTABLE);
  request.path_count = lua_rawlen(L, 1);
  const char **paths = lua_newuserdatauv(L, request.path_count * sizeof *paths, 0);
  for (size_t i = 0; i < request.path_count; i++) {
    lua_rawgeti(L, 1, (lua_Integer)i + 1);
    paths[i] = etude_lua_check_path(L, lua_gettop(L));
    lua_pop(L, 1);
  }
  request.paths = paths;

  etude_context *ctx = etude_lua_context(L);
  tokenizer_handle *handle = push_empty_handle(L);
  return finish_handle(
      L, handle, etude_tokenizer_train(&ctx->allocator, &ctx->error, &request, &handle->tokenizer));
}

static int facts(lua_State *L) {
  const etude_tokenizer_facts *known = etude_tokenizer_describe(check_handle(L, 1)->tokenizer);
  lua_createtable(L, 0, ETUDE_ROLES + 1);
  etude_lua_set_count(L, "vocab_size", known->vocab_size);
  for (int i = 0; i < ETUDE_ROLES; i++) {
    const int32_t id = etude_role_id(&etude_roles[i], known);
    if (id == ETUDE_NO_TOKEN) continue;
    etude_lua_set_count(L, etude_roles[i].field, id);
  }
  return 1;
}

static int digest(lua_State *L) {
  char text[17];
  (void)snprintf(text, sizeof text, "%016" PRIx64,
                 etude_tokenizer_describe(check_handle(L, 1)->tokenizer)->digest);
  lua_pushstring(L, text);
  return 1;
}

static int encode(lua_State *L) {
  tokenizer_handle *handle = check_handle(L, 1);
  const etude_encode_request request = {
      .text = check_span(L, 2),
      .pair = lua_isnoneornil(L, 3) ? (etude_span){0} : check_span(L, 3),
      .bare = lua_toboolean(L, 4),
      .literal = lua_toboolean(L, 5),
      .max_length = lua_isnoneornil(L, 6) ? 0 : (size_t)etude_lua_check_count(L, 6),
  };
  etude_error *error = &etude_lua_context(L)->error;
  if (!handle->encoder)
    etude_lua_check(L, etude_encoder_open(handle->tokenizer, error, &handle->encoder));

  /* Making a table may run a finalizer that encodes, so that comes before there is a result. Raw
   * stores of integers run none. */
  lua_newtable(L);
  if (request.pair.text) lua_newtable(L);
  const int results = request.pair.text ? 2 : 1;
  etude_tokens tokens;
  etude_lua_check(L, etude_encode(handle->encoder, error, &request, &tokens));
  for (size_t i = 0; i < tokens.count; i++) {
    lua_pushinteger(L, tokens.ids[i]);
    lua_rawseti(L, -1 - results, (lua_Integer)i + 1);
    if (!request.pair.text) continue;
    lua_pushinteger(L, tokens.type_ids[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return results;
}

static int decode(lua_State *L) {
  const etude_tokenizer *tokenizer = check_handle(L, 1)->tokenizer;
  luaL_checktype(L, 2, LUA_TTABLE);
  const bool skips_special = lua_toboolean(L, 3);
  bool first = lua_toboolean(L, 4);
  const lua_Integer count = (lua_Integer)lua_rawlen(L, 2);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (lua_Integer i = 1; i <= count; i++) {
    int is_integer = 0;
    const bool is_number = lua_rawgeti(L, 2, i) == LUA_TNUMBER;
    const lua_Integer id = lua_tointegerx(L, -1, &is_integer);
    etude_span piece = {0};
    if (!is_number || !is_integer || !etude_tokenizer_decode(tokenizer, id, first, &piece))
      etude_lua_raise(L, "decode: no token has the id %s; the vocabulary's size is %d",
                      luaL_tolstring(L, -1, NULL), etude_tokenizer_describe(tokenizer)->vocab_size);
    lua_pop(L, 1);
    if (skips_special && etude_tokenizer_is_special(tokenizer, id)) continue;
    luaL_addlstring(&text, piece.text, piece.bytes);
    first = false;
  }
  luaL_pushresult(&text);
  return 1;
}

static int mend_utf8(lua_State *L) {
  const etude_span text = check_span(L, 1);
  const bool is_whole = lua_toboolean(L, 2);
  luaL_Buffer mended;
  luaL_buffinit(L, &mended);
  size_t at = 0;
  size_t copied = 0;
  while (at < text.bytes) {
    const etude_character next = etude_character_at(text, at);
    if (next.code == ETUDE_UNFINISHED && !is_whole) break;
    if (next.code < 0) {
      luaL_addlstring(&mended, text.text + copied, at - copied);
      luaL_addstring(&mended, "\uFFFD");
      copied = at + next.bytes;
    }
    at += next.bytes;
  }
  luaL_addlstring(&mended, text.text + copied, at - copied);
  luaL_pushresult(&mended);
  lua_pushlstring(L, text.text + at, text.bytes - at);
  return 2;
}

static int token_to_id(lua_State *L) {
  const int32_t id = etude_tokenizer_id(check_handle(L, 1)->tokenizer, check_span(L, 2));
  if (id == ETUDE_NO_TOKEN)
    lua_pushnil(L);
  else
    lua_pushinteger(L, id);
  return 1;
}

static int id_to_token(lua_State *L) {
  etude_span token;
  if (etude_tokenizer_token(check_handle(L, 1)->tokenizer, etude_lua_check_integer(L, 2), &token))
    lua_pushlstring(L, token.text, token.bytes);
  else
    lua_pushnil(L);
  return 1;
}

static int save(lua_State *L) {
  const etude_tokenizer *tokenizer = check_handle(L, 1)->tokenizer;
  const char *folder = etude_lua_check_path(L, 2);
  etude_lua_check(L, etude_tokenizer_save(tokenizer, &etude_lua_context(L)->error, folder));
  return 0;
}

void etude_lua_open_tokenizer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", collect},
      {"facts", facts},
      {"digest", digest},
      {"encode", encode},
      {"decode", decode},
      {"token_to_id", token_to_id},
      {"id_to_token", id_to_token},
      {"save", save},
      {0},
  };
  static const luaL_Reg functions[] = {
      {"load_tokenizer", load_tokenizer},
      {"byte_tokenizer", byte_tokenizer},
      {"train_tokenizer", train_tokenizer},
      {"mend_utf8", mend_utf8},
      {0},
  };
  etude_lua_define_type(L, TOKENIZER_TYPE, methods);
  etude_lua_register(L, ETUDE_NATIVE, functions);
}
