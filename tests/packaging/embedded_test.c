/* Stripping and packing change nothing that Lua can tell: not an instruction, a name or a line. */
#include "host/embedded.h"
#include "support/cmocka.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <string.h>

/* Replaces the function on top with its bytecode, debug information included. */
static void dump(lua_State *L) {
  assert_int_equal(luaL_loadstring(L, "return string.dump(...)"), LUA_OK);
  lua_insert(L, -2);
  assert_int_equal(lua_pcall(L, 1, 1, 0), LUA_OK);
}

static void each_module_compiles_as_its_file_does(void **state) {
  (void)state;
  lua_State *L = luaL_newstate();
  assert_non_null(L);
  luaL_openlibs(L);

  bool has_root = false;
  for (const etude_embedded_module *module = etude_embedded_modules; module->name; module++) {
    const char *chunk_name = lua_pushfstring(L, "@%s/%s", SOURCE_FOLDER, module->path);
    assert_int_equal(luaL_loadfilex(L, chunk_name + 1, "t"), LUA_OK);
    dump(L);
    assert_int_equal(etude_embedded_load(L, module, chunk_name), LUA_OK);
    dump(L);
    if (!lua_rawequal(L, -1, -2)) fail_msg("%s differs from its file", module->name);
    has_root |= strcmp(module->name, "etude") == 0;
    lua_settop(L, 0);
  }
  assert_true(has_root);
  lua_close(L);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_module_compiles_as_its_file_does)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
