/* Writes a file that appears whole or not at all. */
#include "bindings/data.h"
#include "formats/output_file.h"

static int write_whole_file(lua_State *L) {
  const char *path = etude_lua_check_path(L, 1);
  size_t bytes = 0;
  const char *data = luaL_checklstring(L, 2, &bytes);
  etude_lua_check(L,
                  etude_output_file_write_whole(&etude_lua_context(L)->error, path, data, bytes));
  return 0;
}

void etude_lua_open_whole_file(lua_State *L) {
  etude_lua_register_with(L, ETUDE_NATIVE, "write_whole_file", write_whole_file, NULL);
}
