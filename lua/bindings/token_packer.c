/* Tokenizing on several threads. */
#include "corpus/token_packer.h"
#include "bindings/streaming.h"
#include "bindings/tokenizer.h"

static const char *const PACKER_TYPE = "etude.TokenPacker";

static int open_token_packer(lua_State *L) {
  enum { TOKENIZER = 1, END_ID, ID_BYTES };
  etude_context *ctx = etude_lua_context(L);
  const etude_packing_options options = {
      .tokenizer = etude_lua_check_tokenizer(L, TOKENIZER),
      .end_id = (int32_t)luaL_optinteger(L, END_ID, ETUDE_NO_TOKEN),
      .id_bytes = luaL_checkinteger(L, ID_BYTES) == 2 ? sizeof(uint16_t) : sizeof(uint32_t),
      .threads = ctx->backend->threads,
  };
  etude_token_packer **slot = etude_lua_push_owner(L, PACKER_TYPE);
  etude_lua_check(L, etude_token_packer_open(&ctx->allocator, &ctx->error, &options, slot));
  return 1;
}

static etude_token_packer *check_packer(lua_State *L) {
  return etude_lua_check_owned(L, 1, PACKER_TYPE, "token packer");
}

static int push_ids(lua_State *L, etude_status status) {
  etude_lua_check(L, status);
  const etude_span ids = etude_token_packer_take(check_packer(L));
  lua_pushlstring(L, ids.text, ids.bytes);
  return 1;
}

static int packer_append(lua_State *L) {
  etude_span text;
  text.text = luaL_checklstring(L, 2, &text.bytes);
  return push_ids(L, etude_token_packer_append(check_packer(L), text));
}

static int packer_end_document(lua_State *L) {
  return push_ids(L, etude_token_packer_end_document(check_packer(L)));
}

static int packer_flush(lua_State *L) {
  return push_ids(L, etude_token_packer_flush(check_packer(L)));
}

static int packer_close(lua_State *L) {
  etude_token_packer_close(etude_lua_disown(L, PACKER_TYPE));
  return 0;
}

void etude_lua_open_token_packer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", packer_close},    {"__close", packer_close},
      {"append", packer_append}, {"end_document", packer_end_document},
      {"flush", packer_flush},   {0},
  };
  etude_lua_define_type(L, PACKER_TYPE, methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "open_token_packer", open_token_packer, NULL);
}
