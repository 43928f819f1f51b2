/* Writes a file that appears whole or not at all. */
#include "bindings/data.h"
#include "formats/output_file.h"

static etude_status write_whole(etude_error *error, const char *path, const char *data,
                                size_t bytes) {
  etude_output_file file;
  ETUDE_TRY(etude_output_file_open(error, path, &file));
  const etude_status status = etude_output_file_write(&file, data, bytes);
  if (!status) return etude_output_file_commit(&file);
  etude_output_file_discard(&file);
  return status;
}

static int write_whole_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 2, &bytes);
  etude_lua_check(L, write_whole(&etude_lua_context(L)->error, path, data, bytes));
  return 0;
}

void etude_lua_open_whole_file(lua_State *L) {
  etude_lua_register_with(L, ETUDE_NATIVE, "write_whole_file", write_whole_file, NULL);
}
