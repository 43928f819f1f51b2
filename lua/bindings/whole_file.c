/* Writes a file that appears whole or not at all. */
#include "bindings/binding.h"
#include "checkpoint/folder.h"
#include "formats/output_file.h"

#include <stdlib.h>

/* The pieces have been checked, so that nothing can raise while the file is open. */
static etude_status write_pieces(lua_State *L, const char *path, int pieces, lua_Integer count) {
  etude_output_file file;
  ETUDE_TRY(etude_output_file_open(&etude_lua_context(L)->error, path, &file));
  etude_status status = ETUDE_OK;
  for (lua_Integer i = 1; i <= count && !status; i++, lua_pop(L, 1)) {
    size_t bytes = 0;
    lua_rawgeti(L, pieces, i);
    const char *data = lua_tolstring(L, -1, &bytes);
    status = etude_output_file_write(&file, data, bytes);
  }
  if (!status) return etude_output_file_commit(&file);
  etude_output_file_discard(&file);
  return status;
}

static int write_whole_file(lua_State *L) {
  enum { PATH = 1, CONTENTS };
  const char *path = etude_lua_check_path(L, PATH);
  if (lua_istable(L, CONTENTS)) {
    const lua_Integer count = (lua_Integer)lua_rawlen(L, CONTENTS);
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 1))
      luaL_argexpected(L, lua_rawgeti(L, CONTENTS, i) == LUA_TSTRING, CONTENTS, "list of strings");
    etude_lua_check(L, write_pieces(L, path, CONTENTS, count));
    return 0;
  }
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, CONTENTS, &bytes);
  etude_lua_check(L,
                  etude_output_file_write_whole(&etude_lua_context(L)->error, path, data, bytes));
  return 0;
}

static int check_writable(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  etude_lua_check(L, etude_check_writable(&etude_lua_context(L)->error, path));
  return 0;
}

static int real_path(lua_State *L) {
  char real[PATH_MAX];
  lua_pushstring(L, realpath(etude_lua_check_path(L, 1), real));
  return 1;
}

void etude_lua_open_whole_file(lua_State *L) {
  etude_lua_register_with(L, ETUDE_NATIVE, "write_whole_file", write_whole_file, NULL);
  etude_lua_register_with(L, ETUDE_NATIVE, "check_writable", check_writable, NULL);
  etude_lua_register_with(L, ETUDE_NATIVE, "real_path", real_path, NULL);
}
