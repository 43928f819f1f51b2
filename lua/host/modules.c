/* Lets `require` find the compiled-in modules, each of which is loaded on first use. */
#include "bindings/binding.h"
#include "host/embedded.h"
#include "host/etude_lua.h"

#include <lualib.h>
#include <string.h>

static const char *const INSTALLED_KEY = "etude.searcher";

static const etude_embedded_module *find_module(const char *name) {
  for (const etude_embedded_module *module = etude_embedded_modules; module->name; module++)
    if (strcmp(module->name, name) == 0) return module;
  return NULL;
}

static int load_module(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  const etude_embedded_module *module = find_module(name);
  if (!module) return luaL_error(L, "etude has no module '%s'", name);
  const char *chunk = lua_pushfstring(L, ETUDE_CHUNK_PREFIX "%s", module->path);
  if (etude_embedded_load(L, module, chunk)) return lua_error(L);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

void etude_lua_require(lua_State *L, const char *name) {
  luaL_requiref(L, name, load_module, 0);
}

/* The names directly under a prefix such as "etude.models.". */
static int list_modules(lua_State *L) {
  size_t length = 0;
  const char *prefix = luaL_checklstring(L, 1, &length);
  lua_newtable(L);
  for (const etude_embedded_module *module = etude_embedded_modules; module->name; module++) {
    if (strncmp(module->name, prefix, length) != 0 || strchr(module->name + length, '.')) continue;
    lua_pushstring(L, module->name + length);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  return 1;
}

static int open_native(lua_State *L) {
  etude_lua_open_native(L);
  etude_lua_register_with(L, ETUDE_NATIVE, "list_modules", list_modules, NULL);
  return 1;
}

static int search(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  const bool is_native = strcmp(name, "etude.native") == 0;
  if (!is_native && !find_module(name)) return 0;
  lua_pushcfunction(L, is_native ? open_native : load_module);
  return 1;
}

/* Second, after package.preload, so that no file in the user's folder can shadow ours. */
static void install_searcher(lua_State *L) {
  const int top = lua_gettop(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, INSTALLED_KEY) == LUA_TNIL) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, LUA_LOADLIBNAME) != LUA_TTABLE ||
        lua_getfield(L, -1, "searchers") != LUA_TTABLE)
      luaL_error(L, "etude needs Lua's package library");
    for (lua_Integer i = (lua_Integer)lua_rawlen(L, -1); i >= 2; i--) {
      lua_rawgeti(L, -1, i);
      lua_rawseti(L, -2, i + 1);
    }
    lua_pushcfunction(L, search);
    lua_rawseti(L, -2, 2);
    lua_pushboolean(L, true);
    lua_setfield(L, LUA_REGISTRYINDEX, INSTALLED_KEY);
  }
  lua_settop(L, top);
}

int luaopen_etude(lua_State *L) {
  luaL_checkversion(L);
  install_searcher(L);
  lua_pushcfunction(L, load_module);
  lua_pushliteral(L, "etude");
  lua_call(L, 1, 1);
  return 1;
}
