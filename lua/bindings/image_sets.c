/* Sets of images, and the checks of their files. */
#include "bindings/images.h"
#include "bindings/owner.h"

#include "images/image_file.h"

#include <sys/stat.h>

static const char *const SET_TYPE = "etude.ImageSet";
static const char *const SCRATCH_TYPE = "etude.ImageScratch";

static int scratch_close(lua_State *L) {
  etude_scratch_release(luaL_checkudata(L, 1, SCRATCH_TYPE));
  return 0;
}

etude_scratch *etude_lua_push_scratch(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  etude_scratch *scratch = lua_newuserdatauv(L, sizeof *scratch, 0);
  *scratch = (etude_scratch){.allocator = &ctx->allocator, .error = &ctx->error};
  luaL_setmetatable(L, SCRATCH_TYPE);
  lua_toclose(L, -1);
  return scratch;
}

etude_image_set *etude_lua_check_image_set(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, SET_TYPE, "data set");
}

int64_t etude_lua_check_entry(lua_State *L, int index, int64_t count) {
  const int64_t number = etude_lua_check_integer(L, index);
  if (number < 1 || number > count) etude_lua_wrong_type(L, index, "an image that exists");
  return number - 1;
}

static int new_image_set(lua_State *L) {
  enum { CHANNELS = 1, IGNORE_INDEX, CLASSES };
  const int channels = etude_lua_check_integer(L, CHANNELS) == 1 ? 1 : 3;
  const int32_t ignore_index = (int32_t)luaL_optinteger(L, IGNORE_INDEX, ETUDE_MASK_IGNORED);
  const int32_t classes = (int32_t)luaL_optinteger(L, CLASSES, 0);
  etude_image_set **slot = etude_lua_push_owner(L, SET_TYPE);
  *slot = etude_image_set_new(&etude_lua_context(L)->allocator, channels);
  if (*slot) {
    (*slot)->ignore_index = ignore_index;
    (*slot)->classes = classes;
  } else {
    etude_lua_check(L, etude_out_of_memory(etude_lua_context(L), "a data set of images"));
  }
  return 1;
}

static int set_collect(lua_State *L) {
  etude_image_set_release(etude_lua_disown(L, SET_TYPE));
  return 0;
}

static int set_add_file(lua_State *L) {
  etude_image_set *set = etude_lua_check_image_set(L, 1);
  const char *path = etude_lua_check_path(L, 2);
  const char *mask_path = etude_lua_optional_path(L, 3);
  etude_lua_check(L, etude_image_set_add_file(set, &etude_lua_context(L)->error, path, mask_path));
  lua_pushinteger(L, (lua_Integer)set->entries.count);
  return 1;
}

static int set_add_cifar(lua_State *L) {
  etude_image_set *set = etude_lua_check_image_set(L, 1);
  const char *path = etude_lua_check_path(L, 2);
  const int classes = (int)etude_lua_check_count(L, 3);
  const int label_bytes = classes == 10 ? 1 : 2;
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_image_set_add_cifar(set, error, path, label_bytes, classes));
  return 0;
}

static int set_add_idx(lua_State *L) {
  etude_image_set *set = etude_lua_check_image_set(L, 1);
  const char *images_path = etude_lua_check_path(L, 2);
  const char *labels_path = etude_lua_check_path(L, 3);
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_image_set_add_idx(set, error, images_path, labels_path));
  return 0;
}

static int set_labels(lua_State *L) {
  const etude_image_set *set = etude_lua_check_image_set(L, 1);
  etude_lua_self(L)->pacer.handle_bytes += set->levels.count; /* which Lua cannot see */
  lua_newtable(L);
  for (size_t i = 0; i < set->entries.count; i++) {
    lua_pushinteger(L, set->entries.items[i].label);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static void open_entry(lua_State *L, etude_picture *picture) {
  const etude_image_set *set = etude_lua_check_image_set(L, 1);
  const int64_t entry = etude_lua_check_entry(L, 2, (int64_t)set->entries.count);
  etude_lua_check(L, etude_image_set_open(set, entry, etude_lua_push_scratch(L), picture));
}

static int set_size_of(lua_State *L) {
  etude_picture picture;
  open_entry(L, &picture);
  lua_pushinteger(L, etude_picture_height(&picture));
  lua_pushinteger(L, etude_picture_width(&picture));
  return 2;
}

static int set_count_mask(lua_State *L) {
  enum { COUNTS = 3 };
  luaL_checktype(L, COUNTS, LUA_TTABLE);
  etude_picture picture;
  open_entry(L, &picture);
  for (int y = 0; y < picture.mask.height; y++) {
    const int32_t *row = etude_mask_row(&picture.mask, y);
    for (int start = 0, end = 0; start < picture.mask.width; start = end) {
      while (end < picture.mask.width && row[end] == row[start]) end++;
      if (row[start] == ETUDE_MASK_IGNORED) continue;
      lua_rawgeti(L, COUNTS, row[start] + 1);
      lua_pushinteger(L, lua_tointeger(L, -1) + end - start);
      lua_rawseti(L, COUNTS, row[start] + 1);
      lua_pop(L, 1);
    }
  }
  return 0;
}

static int image_file_fault(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  const bool thorough = lua_toboolean(L, 2);
  etude_scratch *scratch = etude_lua_push_scratch(L);
  bool is_other = false;
  const etude_status status = etude_check_image_file(scratch, path, thorough, &is_other);
  if (!status) return 0;
  if (status != ETUDE_ERR_DATA && status != ETUDE_ERR_IO) etude_lua_check(L, status);
  lua_pushstring(L, scratch->error->message);
  lua_pushboolean(L, is_other);
  return 2;
}

static int folder_identity(lua_State *L) {
  struct stat facts;
  if (stat(etude_lua_check_path(L, 1), &facts) != 0 || !S_ISDIR(facts.st_mode)) return 0;
  lua_pushfstring(L, "%I:%I", (lua_Integer)facts.st_dev, (lua_Integer)facts.st_ino);
  return 1;
}

void etude_lua_open_image_sets(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", set_collect},          {"add_file", set_add_file},
      {"add_cifar", set_add_cifar},   {"add_idx", set_add_idx},
      {"labels", set_labels},         {"size_of", set_size_of},
      {"count_mask", set_count_mask}, {0},
  };
  static const luaL_Reg natives[] = {
      {"new_image_set", new_image_set},
      {"image_file_fault", image_file_fault},
      {"folder_identity", folder_identity},
      {0},
  };
  etude_lua_define_type(L, SET_TYPE, methods);
  etude_lua_define_type(
      L, SCRATCH_TYPE,
      (const luaL_Reg[]){{"__close", scratch_close}, {"__gc", scratch_close}, {0}});
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
