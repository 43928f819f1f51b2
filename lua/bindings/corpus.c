/* Token files: writing them, and data sets of their rows. */
#include "bindings/data.h"
#include "bindings/fields.h"
#include "bindings/tokenizer.h"
#include "corpus/corpus_source.h"
#include "corpus/token_writer.h"
#include "formats/content_hash.h"

static const char *const WRITER_TYPE = "etude.TokenWriter";
static const char *const FILE_TYPE = "etude.TokenFile";

typedef struct token_handle {
  etude_token_writer *writer;
  etude_token_file *file;
} token_handle;

static token_handle *push_empty_handle(lua_State *L, const char *type) {
  token_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (token_handle){0};
  luaL_setmetatable(L, type);
  return handle;
}

static token_handle *check_handle(lua_State *L, const char *type) {
  token_handle *handle = luaL_checkudata(L, 1, type);
  if (!handle->writer && !handle->file) etude_lua_raise(L, "this token file has been closed");
  return handle;
}

/* Serves as both __close and __gc, so it may run twice. */
static int close_handle(lua_State *L) {
  token_handle *handle = luaL_testudata(L, 1, WRITER_TYPE);
  if (!handle) handle = luaL_checkudata(L, 1, FILE_TYPE);
  etude_token_writer_close(handle->writer);
  etude_token_file_release(handle->file);
  *handle = (token_handle){0};
  return 0;
}

static etude_span check_span(lua_State *L, int index) {
  etude_span span;
  span.text = luaL_checklstring(L, index, &span.bytes);
  return span;
}

static int hash_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_context *ctx = etude_lua_context(L);
  uint64_t hash = 0;
  etude_lua_check(L, etude_hash_file(&ctx->allocator, &ctx->error, path, &hash));
  lua_pushinteger(L, (lua_Integer)hash);
  return 1;
}

static int hash_text(lua_State *L) {
  const etude_span text = check_span(L, 1);
  lua_pushinteger(L, (lua_Integer)etude_hash_content(0, text.text, text.bytes));
  return 1;
}

static int padded_length(lua_State *L) {
  const int64_t longest = etude_lua_check_count(L, 1);
  if (longest > INT32_MAX) etude_lua_wrong_type(L, 1, "a shorter length");
  lua_pushinteger(L, etude_padded_length(longest, etude_lua_check_count(L, 2)));
  return 1;
}

static int open_token_writer(lua_State *L) {
  enum { PATH = 1, TOKENIZER, LITERAL, END_ID };
  const etude_writing_options options = {
      .path = etude_lua_check_path(L, PATH),
      .tokenizer = etude_lua_check_tokenizer(L, TOKENIZER),
      .literal = lua_toboolean(L, LITERAL),
      .end_id = (int32_t)luaL_optinteger(L, END_ID, ETUDE_NO_TOKEN),
  };
  etude_context *ctx = etude_lua_context(L);
  token_handle *handle = push_empty_handle(L, WRITER_TYPE);
  etude_lua_check(L,
                  etude_token_writer_open(&ctx->allocator, &ctx->error, &options, &handle->writer));
  return 1;
}

static int writer_append(lua_State *L) {
  etude_token_writer *writer = check_handle(L, WRITER_TYPE)->writer;
  etude_lua_check(L, etude_token_writer_append(writer, check_span(L, 2)));
  return 0;
}

static int writer_end_prompt(lua_State *L) {
  etude_lua_check(L, etude_token_writer_end_prompt(check_handle(L, WRITER_TYPE)->writer));
  return 0;
}

static int writer_end_document(lua_State *L) {
  etude_lua_check(L, etude_token_writer_end_document(check_handle(L, WRITER_TYPE)->writer));
  return 0;
}

static int writer_add_labelled(lua_State *L) {
  enum { TEXT = 2, PAIR, MAX_LENGTH, LABEL };
  etude_token_writer *writer = check_handle(L, WRITER_TYPE)->writer;
  const etude_encode_request request = {
      .text = check_span(L, TEXT),
      .pair = lua_isnil(L, PAIR) ? (etude_span){0} : check_span(L, PAIR),
      .max_length = (size_t)etude_lua_check_count(L, MAX_LENGTH),
  };
  const float label = (float)etude_lua_check_real(L, LABEL);
  etude_lua_check(L, etude_token_writer_add_labelled(writer, &request, label));
  return 0;
}

static int writer_commit(lua_State *L) {
  etude_token_writer *writer = check_handle(L, WRITER_TYPE)->writer;
  const etude_status status = etude_token_writer_commit(writer, check_span(L, 2));
  close_handle(L);
  etude_lua_check(L, status);
  return 0;
}

static int open_token_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_context *ctx = etude_lua_context(L);
  token_handle *handle = push_empty_handle(L, FILE_TYPE);
  const etude_status status =
      etude_token_file_open(&ctx->allocator, &ctx->error, path, &handle->file);
  if (status == ETUDE_ERR_DATA) return 0;
  etude_lua_check(L, status);
  return 1;
}

static int file_facts(lua_State *L) {
  const etude_token_file *file = check_handle(L, FILE_TYPE)->file;
  lua_newtable(L);
  etude_lua_set_count(L, "tokens", file->footer.tokens);
  etude_lua_set_count(L, "documents", file->footer.documents);
  etude_lua_set_count(L, "contents_hash", (int64_t)file->contents_hash);
  lua_pushlstring(L, file->notes.text, file->notes.bytes);
  lua_setfield(L, -2, "notes");
  return 1;
}

static int file_document_round(lua_State *L) {
  const etude_token_file *file = check_handle(L, FILE_TYPE)->file;
  const int64_t position = etude_lua_check_count(L, 2);
  if (position >= file->footer.tokens) etude_lua_wrong_type(L, 2, "the position of a token");
  const int64_t document = etude_document_at(file, position);
  lua_pushinteger(L, etude_document_start(file, document));
  lua_pushinteger(L, file->documents[document].end);
  return 2;
}

static int file_rows(lua_State *L) {
  enum { TOKENIZER = 2, TASK, LENGTH, PACK, FIRST, COUNT, SCATTER, MASK, GROUP, CLASSES };
  static const char *const options[] = {"task",
                                        "length",
                                        "pack",
                                        "first",
                                        "count",
                                        "scatter",
                                        "mask_probability",
                                        "group_by_length",
                                        "classes",
                                        NULL};
  static const char *const tasks[] = {"next_token", "masked", "classification", "regression", NULL};
  etude_lua_spread_options(L, TASK, options);
  etude_corpus corpus = {
      .file = check_handle(L, FILE_TYPE)->file,
      .tokenizer = etude_lua_check_tokenizer(L, TOKENIZER),
      .task = (etude_text_task)etude_lua_check_choice(L, TASK, "task", tasks, -1),
      .length = etude_lua_check_count(L, LENGTH),
      .packed = lua_toboolean(L, PACK),
      .first = etude_lua_check_count(L, FIRST),
      .count = etude_lua_check_count(L, COUNT),
      .scattered = !lua_isnil(L, SCATTER),
      .scatter_key = (uint64_t)luaL_optinteger(L, SCATTER, 0),
      .mask_probability = etude_lua_optional_real(L, MASK, 0),
      .class_count = lua_istable(L, CLASSES) ? lua_rawlen(L, CLASSES) : 0,
  };
  int32_t *classes = lua_newuserdatauv(L, corpus.class_count * sizeof *classes, 0);
  for (size_t i = 0; i < corpus.class_count; i++) {
    lua_rawgeti(L, CLASSES, (lua_Integer)i + 1);
    classes[i] = (int32_t)etude_lua_check_count(L, -1);
    lua_pop(L, 1);
  }
  corpus.classes = classes;

  etude_context *ctx = etude_lua_context(L);
  etude_source **slot = etude_lua_push_source(L);
  etude_lua_check(L, etude_corpus_source_open(&ctx->allocator, &ctx->error, &corpus,
                                              lua_toboolean(L, GROUP), slot));
  return 1;
}

static const etude_source *check_corpus_source(lua_State *L) {
  const etude_source *source = etude_lua_check_source(L, 1);
  if (!etude_corpus_of(source)) etude_lua_wrong_type(L, 1, "a data set of text");
  return source;
}

static int count_cut_rows(lua_State *L) {
  int64_t cut = 0;
  int64_t without_target = 0;
  etude_corpus_count_cut(etude_corpus_of(check_corpus_source(L)), &cut, &without_target);
  lua_pushinteger(L, cut);
  lua_pushinteger(L, without_target);
  return 2;
}

static int next_batch_length(lua_State *L) {
  const etude_source *source = check_corpus_source(L);
  etude_cursor *cursor = luaL_checkudata(L, 2, ETUDE_CURSOR_TYPE);
  if (cursor->epoch.samples != source->samples) etude_lua_wrong_type(L, 2, "its own cursor");
  if (cursor->next_batch >= etude_epoch_own_batches(&cursor->epoch)) return 0;
  lua_pushinteger(L, etude_corpus_batch_length(source, &cursor->epoch, cursor->next_batch++));
  return 1;
}

void etude_lua_open_corpus(lua_State *L) {
  static const luaL_Reg writer_methods[] = {
      {"__gc", close_handle},
      {"__close", close_handle},
      {"append", writer_append},
      {"end_prompt", writer_end_prompt},
      {"end_document", writer_end_document},
      {"add_labelled", writer_add_labelled},
      {"commit", writer_commit},
      {0},
  };
  static const luaL_Reg file_methods[] = {
      {"__gc", close_handle},
      {"facts", file_facts},
      {"document_round", file_document_round},
      {"rows", file_rows},
      {0},
  };
  static const luaL_Reg functions[] = {
      {"hash_file", hash_file},
      {"hash_text", hash_text},
      {"padded_length", padded_length},
      {"open_token_writer", open_token_writer},
      {"open_token_file", open_token_file},
      {"count_cut_rows", count_cut_rows},
      {"next_batch_length", next_batch_length},
      {0},
  };
  etude_lua_define_type(L, WRITER_TYPE, writer_methods);
  etude_lua_define_type(L, FILE_TYPE, file_methods);
  etude_lua_register(L, ETUDE_NATIVE, functions);
}
