/* Stores: opening, reading and listing. Writes are errands. */
#include "bindings/streaming.h"

#include "formats/os_error.h"
#include "formats/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const STORE_TYPE = "etude.NativeStore";
static const char *const RECEIPT_TYPE = "etude.Receipt";

/* Owns what has come from a store. */
typedef struct receipt {
  const etude_allocator *allocator;
  etude_error *error;
  etude_bytes bytes;
  int descriptor;
} receipt;

etude_store *etude_lua_check_store(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, STORE_TYPE, "store");
}

static int open_store(lua_State *L) {
  enum { KIND = 1, SETTINGS, RETRIES, PAUSE, TIMEOUT };
  static const char *const kinds[] = {"folder", "web", "bucket", NULL};
  static etude_store_opener *const openers[] = {etude_open_folder_store, etude_open_web_store,
                                                etude_open_bucket_store};
  const int kind = luaL_checkoption(L, KIND, NULL, kinds);
  luaL_checktype(L, SETTINGS, LUA_TTABLE);
  const etude_store_settings settings = {
      .address = etude_lua_text_field(L, SETTINGS, "address"),
      .url = etude_lua_text_field(L, SETTINGS, "url"),
      .patience = {(int)etude_lua_check_count(L, RETRIES), etude_lua_check_real(L, PAUSE),
                   etude_lua_check_real(L, TIMEOUT)},
      .login = etude_lua_text_field(L, SETTINGS, "login"),
      .query = etude_lua_text_field(L, SETTINGS, "query"),
      .prefix = etude_lua_text_field(L, SETTINGS, "prefix"),
      .region = etude_lua_text_field(L, SETTINGS, "region"),
      .access_key = etude_lua_text_field(L, SETTINGS, "access_key"),
      .secret_key = etude_lua_text_field(L, SETTINGS, "secret_key"),
      .session_token = etude_lua_text_field(L, SETTINGS, "session_token"),
  };
  luaL_argcheck(L, settings.address && (kind == 0 || settings.url), SETTINGS, "it has no address");
  etude_context *ctx = etude_lua_context(L);
  etude_store **slot = etude_lua_push_owner(L, STORE_TYPE);
  etude_lua_check(L, openers[kind](&ctx->allocator, &ctx->error, &settings, slot));
  return 1;
}

static int store_collect(lua_State *L) {
  etude_store_release(etude_lua_disown(L, STORE_TYPE));
  return 0;
}

static int receipt_close(lua_State *L) {
  receipt *self = luaL_checkudata(L, 1, RECEIPT_TYPE);
  etude_free(self->allocator, self->bytes.items);
  if (self->descriptor >= 0) (void)close(self->descriptor);
  *self = (receipt){.descriptor = -1};
  return 0;
}

static receipt *push_receipt(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  receipt *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (receipt){&ctx->allocator, &ctx->error, .descriptor = -1};
  luaL_setmetatable(L, RECEIPT_TYPE);
  return self;
}

/* An object that is missing is returned as nil and a message, since a caller may expect that. */
static int missing_or_raise(lua_State *L, const etude_store_call *call, etude_status status) {
  if (!call->is_missing) etude_lua_check(L, status);
  lua_pushnil(L);
  lua_pushstring(L, call->error->message);
  return 2;
}

static int store_read(lua_State *L) {
  etude_store *store = etude_lua_check_store(L, 1);
  const char *name = luaL_checkstring(L, 2);
  etude_store_reading reading = {.first = luaL_optinteger(L, 3, 0),
                                 .bytes = luaL_optinteger(L, 4, ETUDE_TO_THE_END)};
  receipt *owner = push_receipt(L);
  lua_toclose(L, -1);
  etude_store_call call = {.error = owner->error};
  const etude_status status =
      etude_store_gather(store, &call, name, &reading, SIZE_MAX, &owner->bytes);
  if (status) return missing_or_raise(L, &call, status);
  lua_pushlstring(L, (const char *)owner->bytes.items, owner->bytes.count);
  return 1;
}

static etude_status append(void *file, const void *data, size_t bytes) {
  return etude_output_file_write(file, data, bytes);
}

static etude_status read_into(etude_store *store, etude_store_call *call, const char *name,
                              etude_output_file *file) {
  etude_store_reading all = {.bytes = ETUDE_TO_THE_END, .take = append, .user = file};
  return etude_store_read(store, call, name, &all);
}

static int store_download(lua_State *L) {
  etude_store *store = etude_lua_check_store(L, 1);
  const char *name = luaL_checkstring(L, 2);
  const char *path = etude_lua_check_path(L, 3);
  etude_store_call call = {.error = &etude_lua_context(L)->error};
  etude_output_file file;
  etude_lua_check(L, etude_output_file_open(call.error, path, &file));
  const etude_status status = read_into(store, &call, name, &file);
  if (status) {
    etude_output_file_discard(&file);
    return missing_or_raise(L, &call, status);
  }
  etude_lua_check(L, etude_output_file_commit(&file));
  lua_pushboolean(L, true);
  return 1;
}

/* The file has no name in its folder, so it goes with the process however that ends. */
static int store_borrow(lua_State *L) {
  etude_store *store = etude_lua_check_store(L, 1);
  const char *name = luaL_checkstring(L, 2);
  const char *folder = luaL_checkstring(L, 3);
  receipt *owner = push_receipt(L);
  etude_output_file file = {.error = owner->error, .path = folder};
  (void)snprintf(file.temporary, sizeof file.temporary, "%s/etude-XXXXXX", folder);
  owner->descriptor = file.descriptor = mkostemp(file.temporary, O_CLOEXEC);
  if (file.descriptor < 0)
    etude_lua_check(L, etude_fail_os(file.error, "make a file here", folder));
  (void)unlink(file.temporary);

  etude_store_call call = {.error = owner->error};
  const etude_status status = read_into(store, &call, name, &file);
  if (status) return missing_or_raise(L, &call, status);
  lua_pushfstring(L, "/proc/self/fd/%d", owner->descriptor);
  return 2;
}

static etude_status note_object(void *user, const char *name, int64_t bytes) {
  receipt *self = user;
  const size_t name_bytes = strlen(name) + 1;
  if (!ETUDE_RESERVE(self->allocator, &self->bytes, sizeof bytes + name_bytes))
    return etude_fail(self->error, ETUDE_ERR_MEMORY, "out of memory for a listing");
  memcpy(self->bytes.items + self->bytes.count, &bytes, sizeof bytes);
  memcpy(self->bytes.items + self->bytes.count + sizeof bytes, name, name_bytes);
  self->bytes.count += sizeof bytes + name_bytes;
  return ETUDE_OK;
}

static int store_list(lua_State *L) {
  etude_store *store = etude_lua_check_store(L, 1);
  const int depth = (int)luaL_optinteger(L, 2, INT_MAX);
  receipt *owner = push_receipt(L);
  lua_toclose(L, -1);
  etude_store_call call = {.error = owner->error};
  etude_lua_check(L, etude_store_list(store, &call, depth, note_object, owner));

  lua_newtable(L);
  for (etude_mds_bytes rest = {owner->bytes.items, owner->bytes.count, false}; rest.count;) {
    lua_pushinteger(L, (lua_Integer)etude_mds_take_number(&rest, sizeof(int64_t)));
    lua_setfield(L, -2, (const char *)rest.data);
    (void)etude_mds_take(&rest, strlen((const char *)rest.data) + 1);
  }
  return 1;
}

void etude_lua_open_stores(lua_State *L) {
  static const luaL_Reg store_methods[] = {
      {"__gc", store_collect},  {"read", store_read}, {"download", store_download},
      {"borrow", store_borrow}, {"list", store_list}, {0},
  };
  static const luaL_Reg receipt_methods[] = {
      {"__gc", receipt_close},
      {"__close", receipt_close},
      {0},
  };
  etude_lua_define_type(L, STORE_TYPE, store_methods);
  etude_lua_define_type(L, RECEIPT_TYPE, receipt_methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "open_store", open_store, NULL);
}
