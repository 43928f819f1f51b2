/* Text files by chunks or lines, and CSV files by rows. */
#include "bindings/text_files.h"

#include "bindings/fields.h"
#include "bindings/grid.h"
#include "text/number.h"
#include "text/spelling.h"
#include "tokenizer/unicode.h"

#include <string.h>

static const char *const TEXT_FILE_TYPE = "etude.TextFile";
static const char *const RECORDS_TYPE = "etude.Records";

typedef struct reader_handle {
  etude_text_file *file;
  etude_records *records;
} reader_handle;

static reader_handle *push_empty_reader(lua_State *L, const char *type) {
  reader_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (reader_handle){0};
  luaL_setmetatable(L, type);
  return handle;
}

static const reader_handle *check_reader(lua_State *L, int index, const char *type) {
  const reader_handle *handle = luaL_checkudata(L, index, type);
  if (!handle->file && !handle->records) etude_lua_raise(L, "this file has been closed");
  return handle;
}

/* Serves as both __close and __gc, so it may run twice. */
static int reader_close(lua_State *L) {
  reader_handle *handle = luaL_testudata(L, 1, TEXT_FILE_TYPE);
  if (!handle) handle = luaL_checkudata(L, 1, RECORDS_TYPE);
  etude_text_file_close(handle->file);
  etude_records_close(handle->records);
  *handle = (reader_handle){0};
  return 0;
}

static etude_encoding check_encoding(lua_State *L, int index) {
  return (etude_encoding)etude_lua_check_choice(L, index, "encoding", etude_encoding_names, 0);
}

static int open_text_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  const etude_encoding encoding = check_encoding(L, 2);
  etude_context *ctx = etude_lua_context(L);
  reader_handle *handle = push_empty_reader(L, TEXT_FILE_TYPE);
  etude_lua_check(
      L, etude_text_file_open(&ctx->allocator, &ctx->error, path, encoding, &handle->file));
  return 1;
}

static int push_piece(lua_State *L, etude_status (*read)(etude_text_file *, etude_span *)) {
  etude_text_file *file = check_reader(L, 1, TEXT_FILE_TYPE)->file;
  etude_span piece;
  etude_lua_check(L, read(file, &piece));
  if (!piece.text) return 0;
  lua_pushlstring(L, piece.text, piece.bytes);
  lua_pushinteger(L, etude_text_file_line_number(file));
  return 2;
}

static int text_file_chunk(lua_State *L) {
  return push_piece(L, etude_text_file_chunk);
}

static int text_file_line(lua_State *L) {
  return push_piece(L, etude_text_file_line);
}

static etude_yes_or_no check_answer(lua_State *L, int index) {
  if (lua_isnil(L, index)) return ETUDE_GUESS;
  return etude_lua_optional_flag(L, index, false) ? ETUDE_YES : ETUDE_NO;
}

/* Reads an etude.RecordsOptions, or nil. The result borrows from that table. */
static etude_records_options check_records_options(lua_State *L, int index) {
  etude_records_options options = {0};
  if (lua_isnoneornil(L, index)) return options;
  luaL_checktype(L, index, LUA_TTABLE);
  index = lua_absindex(L, index);
  const int top = lua_gettop(L);
  lua_getfield(L, index, "encoding");
  options.encoding = check_encoding(L, -1);
  if (lua_getfield(L, index, "delimiter") == LUA_TSTRING) options.delimiter = *lua_tostring(L, -1);
  lua_getfield(L, index, "quotes");
  options.quotes = check_answer(L, -1);
  lua_getfield(L, index, "header");
  options.header = check_answer(L, -1);
  if (lua_getfield(L, index, "first_line")) options.first_line = etude_lua_check_count(L, -1);
  if (lua_getfield(L, index, "known_column") == LUA_TSTRING)
    options.known_column = lua_tostring(L, -1);
  lua_settop(L, top);
  return options;
}

static int open_records(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  const etude_records_options options = check_records_options(L, 2);
  etude_context *ctx = etude_lua_context(L);
  reader_handle *handle = push_empty_reader(L, RECORDS_TYPE);
  etude_lua_check(
      L, etude_records_open(&ctx->allocator, &ctx->error, path, &options, &handle->records));
  return 1;
}

etude_records *etude_lua_check_records(lua_State *L, int index) {
  return check_reader(L, index, RECORDS_TYPE)->records;
}

static int records_names(lua_State *L) {
  const etude_records *records = etude_lua_check_records(L, 1);
  lua_newtable(L);
  for (size_t i = 0; i < etude_records_columns(records); i++) {
    lua_pushstring(L, etude_records_name(records, i));
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int records_find(lua_State *L) {
  const etude_records *records = etude_lua_check_records(L, 1);
  size_t column = 0;
  etude_lua_check(L, etude_records_find(records, luaL_checkstring(L, 2), &column));
  lua_pushinteger(L, (lua_Integer)column + 1);
  return 1;
}

static int records_dialect(lua_State *L) {
  const etude_records_options *dialect = etude_records_dialect(etude_lua_check_records(L, 1));
  lua_newtable(L);
  etude_lua_set_text(L, "delimiter", (const char[]){dialect->delimiter, 0});
  etude_lua_set_flag(L, "quotes", dialect->quotes == ETUDE_YES);
  etude_lua_set_flag(L, "header", dialect->header == ETUDE_YES);
  etude_lua_set_count(L, "first_line", dialect->first_line);
  return 1;
}

static int records_next(lua_State *L) {
  etude_records *records = etude_lua_check_records(L, 1);
  const etude_span *cells = NULL;
  etude_lua_check(L, etude_records_next(records, &cells));
  if (!cells) return 0;
  const int columns = (int)etude_records_columns(records);
  lua_createtable(L, columns, 0);
  for (int i = 0; i < columns; i++) {
    lua_pushlstring(L, cells[i].text, cells[i].bytes);
    lua_rawseti(L, -2, i + 1);
  }
  lua_pushinteger(L, etude_records_line_number(records));
  return 2;
}

static int read_number(lua_State *L) {
  double value = 0;
  if (!etude_read_number(luaL_checkstring(L, 1), *luaL_optstring(L, 2, "."), &value)) return 0;
  lua_pushnumber(L, value);
  return 1;
}

static int spelling_key(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  char *key = lua_newuserdatauv(L, bytes + 1, 0);
  etude_spelling_key(text, key);
  lua_pushstring(L, key);
  return 1;
}

static int compose_accents(lua_State *L) {
  enum { GREATEST_GROWTH = 3 }; /* of UTF-8 under NFC */
  etude_span text;
  text.text = luaL_checklstring(L, 1, &text.bytes);
  lua_settop(L, 1);
  etude_context *ctx = etude_lua_context(L);
  if (!text.bytes || etude_unicode_require(&ctx->error)) return 1;

  char *composed = lua_newuserdatauv(L, GREATEST_GROWTH * text.bytes, 0);
  etude_normalizer normalizer = {.steps = ETUDE_COMPOSE};
  const etude_status status = etude_normalize(&ctx->allocator, &ctx->error, &normalizer, text);
  const size_t bytes = normalizer.text.count;
  if (!status) memcpy(composed, normalizer.text.items, bytes);
  etude_normalizer_free(&ctx->allocator, &normalizer);
  etude_lua_check(L, status);
  lua_pushlstring(L, composed, bytes);
  return 1;
}

void etude_lua_open_text_files(lua_State *L) {
  static const luaL_Reg text_file_methods[] = {
      {"__gc", reader_close},
      {"__close", reader_close},
      {"chunk", text_file_chunk},
      {"line", text_file_line},
      {0},
  };
  static const luaL_Reg records_methods[] = {
      {"__gc", reader_close},
      {"__close", reader_close},
      {"names", records_names},
      {"find", records_find},
      {"dialect", records_dialect},
      {"next", records_next},
      {0},
  };
  static const luaL_Reg functions[] = {
      {"open_text_file", open_text_file},   {"open_records", open_records},
      {"read_number", read_number},         {"spelling_key", spelling_key},
      {"compose_accents", compose_accents}, {0},
  };
  etude_lua_define_type(L, TEXT_FILE_TYPE, text_file_methods);
  etude_lua_define_type(L, RECORDS_TYPE, records_methods);
  etude_lua_register(L, ETUDE_NATIVE, functions);
  etude_lua_open_grids(L);
}
