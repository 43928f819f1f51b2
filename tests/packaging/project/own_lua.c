/* own_lua SCRIPT.lua: runs a script in a Lua state of the host's. */
#include <etude_lua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

int main(int argc, char **argv) {
  lua_State *L = argc == 2 ? luaL_newstate() : NULL;
  if (!L) return 2;
  luaL_openlibs(L);
  luaL_requiref(L, "etude", luaopen_etude, 0);

  const int failed = luaL_dofile(L, argv[1]);
  if (failed) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
