/* Safetensors files: reading one, and writing one in the background. */
#include "bindings/safetensors.h"

#include "bindings/fields.h"
#include "bindings/owner.h"
#include "checkpoint/snapshot.h"
#include "checkpoint/writer.h"

static const char *const FILE_TYPE = "etude.Safetensors";
static const char *const SNAPSHOT_TYPE = "etude.Snapshot";
static const char *const WRITER_TYPE = "etude.Writer";

/* Damage is returned as nil and a message, since a caller may have another file to turn to. */
static int damage_or_raise(lua_State *L, etude_status status) {
  if (status != ETUDE_ERR_DATA) etude_lua_check(L, status);
  lua_pushnil(L);
  lua_pushstring(L, etude_lua_context(L)->error.message);
  return 2;
}

static etude_safetensors *check_file(lua_State *L) {
  return etude_lua_check_owned(L, 1, FILE_TYPE, "safetensors file");
}

etude_safetensors **etude_lua_push_safetensors(lua_State *L) {
  return etude_lua_push_owner(L, FILE_TYPE);
}

static int open_safetensors(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  const char *path = etude_lua_check_path(L, 1);
  etude_safetensors **slot = etude_lua_push_safetensors(L);
  const etude_status status = etude_safetensors_open(&ctx->allocator, &ctx->error, path, slot);
  return status ? damage_or_raise(L, status) : 1;
}

static int file_close(lua_State *L) {
  etude_safetensors_close(etude_lua_disown(L, FILE_TYPE));
  return 0;
}

static int file_verify(lua_State *L) {
  const etude_safetensors *file = check_file(L);
  const etude_status status = etude_safetensors_verify(file, &etude_lua_context(L)->error);
  if (status) return damage_or_raise(L, status);
  lua_pushboolean(L, file->sealed);
  return 1;
}

static int file_metadata(lua_State *L) {
  json_t *metadata = check_file(L)->metadata;
  lua_newtable(L);
  for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
    etude_lua_set_text(L, json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
  }
  return 1;
}

static void push_entry(lua_State *L, const etude_stored_tensor *tensor) {
  const etude_stored_type *type = tensor->type;
  lua_newtable(L);
  etude_lua_set_text(L, "name", tensor->name);
  etude_lua_set_text(
      L, "dtype", type->dtype == ETUDE_DTYPE_COUNT ? type->name : etude_dtype_names[type->dtype]);
  etude_lua_set_count(L, "bytes", (lua_Integer)tensor->bytes);
  lua_createtable(L, tensor->rank, 0);
  for (int axis = 0; axis < tensor->rank; axis++) {
    lua_pushinteger(L, tensor->shape[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  lua_setfield(L, -2, "shape");
}

static int file_entries(lua_State *L) {
  const etude_safetensors *file = check_file(L);
  lua_createtable(L, (int)file->count, 0);
  for (size_t i = 0; i < file->count; i++) {
    push_entry(L, &file->tensors[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int file_read(lua_State *L) {
  const etude_safetensors *file = check_file(L);
  const lua_Integer number = luaL_checkinteger(L, 2);
  luaL_argcheck(L, number >= 1 && (size_t)number <= file->count, 2, "no such entry");
  return etude_lua_finish(L, etude_restore(etude_lua_begin(L), file, &file->tensors[number - 1]));
}

/* What these two return points into values that the table at `index` keeps alive. */

static const char **push_metadata(lua_State *L, int index) {
  const size_t count = lua_rawlen(L, index);
  luaL_argcheck(L, count % 2 == 0, index, "a key has no value");
  const char **texts = (const char **)lua_newuserdatauv(L, (count + 1) * sizeof *texts, 0);
  for (size_t i = 0; i < count; i++) {
    luaL_argexpected(L, lua_rawgeti(L, index, (lua_Integer)i + 1) == LUA_TSTRING, index, "strings");
    texts[i] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  texts[count] = NULL;
  return texts;
}

static etude_named_tensor *push_tensors(lua_State *L, int index, size_t count) {
  static const char *const allowed[] = {"any", "finite", "mask", NULL};
  etude_named_tensor *tensors = lua_newuserdatauv(L, count * sizeof *tensors, 0);
  const int item = lua_gettop(L) + 1;
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, index, (lua_Integer)i + 1);
    luaL_argexpected(L, lua_getfield(L, item, "name") == LUA_TSTRING, index, "named tensors");
    tensors[i].name = lua_tostring(L, -1);
    lua_getfield(L, item, "tensor");
    tensors[i].tensor = etude_lua_check_tensor(L, lua_gettop(L));
    lua_getfield(L, item, "allowed");
    tensors[i].allowed = (etude_allowed_values)luaL_checkoption(L, -1, "any", allowed);
    lua_settop(L, item - 1);
  }
  return tensors;
}

static int snapshot_tensors(lua_State *L) {
  enum { NAME = 1, TENSORS, METADATA };
  etude_context *ctx = etude_lua_context(L);
  const char *name = luaL_checkstring(L, NAME);
  luaL_checktype(L, TENSORS, LUA_TTABLE);
  luaL_checktype(L, METADATA, LUA_TTABLE);
  const size_t count = lua_rawlen(L, TENSORS);
  const char **metadata = push_metadata(L, METADATA);
  const etude_named_tensor *tensors = push_tensors(L, TENSORS, count);
  etude_safetensors_image *image = lua_newuserdatauv(L, sizeof *image, 0);
  *image = (etude_safetensors_image){0};
  luaL_setmetatable(L, SNAPSHOT_TYPE);

  etude_lua_before_run(L);
  const etude_status status = etude_snapshot(ctx, tensors, count, metadata, image);
  if (status)
    etude_lua_check(
        L, etude_fail(&ctx->error, status, "%s: cannot save it: %s", name, ctx->error.message));
  return 1;
}

etude_safetensors_image *etude_lua_check_snapshot(lua_State *L, int index) {
  return luaL_checkudata(L, index, SNAPSHOT_TYPE);
}

void etude_lua_drop_snapshot(etude_context *ctx, etude_safetensors_image *image) {
  etude_free(&ctx->allocator, image->contents);
  image->contents = NULL;
}

static int snapshot_close(lua_State *L) {
  etude_safetensors_image *image = etude_lua_check_snapshot(L, 1);
  if (image->contents) etude_lua_drop_snapshot(etude_lua_context(L), image);
  return 0;
}

static int snapshot_write(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  etude_safetensors_image *image = luaL_checkudata(L, 1, SNAPSHOT_TYPE);
  luaL_argcheck(L, image->contents, 1, "it is written or closed already");
  const char *path = etude_lua_check_path(L, 2);
  const double timeout = etude_lua_check_real(L, 3);
  etude_writer **slot = etude_lua_push_owner(L, WRITER_TYPE);

  const etude_safetensors_image taken = *image;
  image->contents = NULL;
  etude_lua_check(L, etude_writer_start(&ctx->allocator, &ctx->error, taken, path, timeout, slot));
  return 1;
}

static etude_writer **check_writer(lua_State *L) {
  return (etude_writer **)luaL_checkudata(L, 1, WRITER_TYPE);
}

static int writer_is_settled(lua_State *L) {
  etude_writer *writer = *check_writer(L);
  lua_pushboolean(L, !writer || etude_writer_is_settled(writer));
  return 1;
}

/* Closes the writer, and keeps the outcome for an owner that Lua finalizes later. */
static int writer_finish(lua_State *L) {
  etude_writer **slot = check_writer(L);
  if (*slot) {
    etude_error error;
    const etude_status status = etude_writer_wait(*slot, &error);
    etude_writer_close(*slot);
    *slot = NULL;
    lua_pushstring(L, status ? error.message : NULL);
    lua_setiuservalue(L, 1, 1);
  }
  lua_getiuservalue(L, 1, 1);
  return 1;
}

void etude_lua_open_safetensors(lua_State *L) {
  static const luaL_Reg file_methods[] = {
      {"__gc", file_close},
      {"__close", file_close},
      {"verify", file_verify},
      {"metadata", file_metadata},
      {"entries", file_entries},
      {"read", file_read},
      {0},
  };
  static const luaL_Reg snapshot_methods[] = {
      {"__gc", snapshot_close},
      {"close", snapshot_close},
      {"write", snapshot_write},
      {0},
  };
  static const luaL_Reg writer_methods[] = {
      {"__gc", writer_finish},
      {"is_settled", writer_is_settled},
      {"finish", writer_finish},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"open_safetensors", open_safetensors},
      {"snapshot_tensors", snapshot_tensors},
      {0},
  };
  etude_lua_define_type(L, FILE_TYPE, file_methods);
  etude_lua_define_type(L, SNAPSHOT_TYPE, snapshot_methods);
  etude_lua_define_type(L, WRITER_TYPE, writer_methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
