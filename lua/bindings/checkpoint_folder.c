/* What Lua's own library lacks for looking after a folder of checkpoints. */
#include "bindings/binding.h"
#include "checkpoint/folder.h"
#include "formats/os_error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const HANDLE_TYPE = "etude.FolderHandle";

typedef struct handle {
  DIR *listing;
  int lock;
} handle;

static int handle_close(lua_State *L) {
  handle *self = luaL_checkudata(L, 1, HANDLE_TYPE);
  if (self->listing) (void)closedir(self->listing);
  if (self->lock >= 0) (void)close(self->lock);
  *self = (handle){.lock = -1};
  return 0;
}

static handle *push_handle(lua_State *L) {
  handle *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (handle){.lock = -1};
  luaL_setmetatable(L, HANDLE_TYPE);
  return self;
}

static int raise_os(lua_State *L, const char *action, const char *path) {
  etude_error error;
  etude_explain_os(&error, action, path);
  etude_lua_raise(L, "%s", error.message);
}

static const char *kind_of(mode_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "folder";
  return S_ISLNK(mode) ? "link" : "other";
}

static int folder_entries(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  handle *self = push_handle(L);
  lua_toclose(L, -1);
  self->listing = opendir(path);
  if (!self->listing) return raise_os(L, "list this folder", path);

  lua_newtable(L);
  for (;;) {
    errno = 0;
    const struct dirent *entry = readdir(self->listing); /* NOLINT(concurrency-mt-unsafe): ours */
    if (!entry) return errno ? raise_os(L, "list this folder", path) : 1;
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    struct stat facts;
    if (fstatat(dirfd(self->listing), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0) continue;
    lua_pushstring(L, kind_of(facts.st_mode));
    lua_setfield(L, -2, entry->d_name);
  }
}

static int prepare_lock(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_error error;
  if (etude_check_writable(&error, path))
    etude_lua_raise(L, "checkpoints cannot be saved in this folder: %s", error.message);

  char real[PATH_MAX];
  const char *folder = etude_lua_check_path(L, 2);
  if (!realpath(folder, real)) return raise_os(L, "find this folder", folder);
  lua_pushstring(L, real);
  return 1;
}

static int lock_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  handle *self = push_handle(L);
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_lock_file(error, path, &self->lock));
  if (self->lock == ETUDE_LOCK_IS_TAKEN) return 0;
  lua_pushstring(L, self->lock == ETUDE_LOCK_IS_UNAVAILABLE ? error->message : NULL);
  return 2;
}

static int replace_link(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  const char *target = etude_lua_check_path(L, 2);
  etude_error error;
  lua_pushstring(L, etude_replace_link(&error, path, target) ? error.message : NULL);
  return 1;
}

void etude_lua_open_checkpoint_folder(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", handle_close},
      {"__close", handle_close},
      {"close", handle_close},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"folder_entries", folder_entries},
      {"prepare_lock", prepare_lock},
      {"lock_file", lock_file},
      {"replace_link", replace_link},
      {0},
  };
  etude_lua_define_type(L, HANDLE_TYPE, methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
