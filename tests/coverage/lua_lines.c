/* Marks each line of Etude's Lua that runs, in the file that ETUDE_LUA_LINES names. LuaCov would
 * miss the states that C hosts make, and the processes that the tests kill. The linker's --wrap
 * puts this into libetude, at the first call that luaopen_etude makes. */
#include <fcntl.h>
#include <lauxlib.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void __real_luaL_checkversion_(lua_State *L, lua_Number version, size_t sizes);
void __wrap_luaL_checkversion_(lua_State *L, lua_Number version, size_t sizes);
void __real_lua_sethook(lua_State *L, lua_Hook hook, int mask, int count);
void __wrap_lua_sethook(lua_State *L, lua_Hook hook, int mask, int count);
lua_Hook __wrap_lua_gethook(lua_State *L);

/* A line's mark is at a hash of its file, plus its number, as in report.lua. */
enum { MARKS = 1 << 24, HASH_FACTOR = 16777619 };

static uint8_t *marks;
static _Atomic lua_Hook etudes_hook;

__attribute__((constructor)) static void map_marks(void) {
  const char *path = getenv("ETUDE_LUA_LINES"); /* NOLINT(concurrency-mt-unsafe): before main */
  const int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
  if (file < 0) return;
  if (ftruncate(file, MARKS) == 0) {
    void *mapped = mmap(NULL, MARKS, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    marks = mapped == MAP_FAILED ? NULL : mapped;
  }
  (void)close(file);
}

static void mark_line(lua_State *L, lua_Debug *where) {
  if (where->event != LUA_HOOKLINE) {
    etudes_hook(L, where);
    return;
  }
  (void)lua_getinfo(L, "S", where);
  if (!marks || where->source[0] != '=') return;
  uint32_t hash = 0;
  for (size_t i = 0; i < where->srclen; i++)
    hash = (hash ^ (uint8_t)where->source[i]) * HASH_FACTOR;
  marks[((hash >> 8) + (uint32_t)where->currentline) % MARKS] = 1;
}

void __wrap_lua_sethook(lua_State *L, lua_Hook hook, int mask, int count) {
  if (hook) etudes_hook = hook;
  __real_lua_sethook(L, mark_line, (hook ? mask : 0) | LUA_MASKLINE, count);
}

lua_Hook __wrap_lua_gethook(lua_State *L) {
  return lua_gethookmask(L) & LUA_MASKCOUNT ? etudes_hook : NULL;
}

void __wrap_luaL_checkversion_(lua_State *L, lua_Number version, size_t sizes) {
  __real_luaL_checkversion_(L, version, sizes);
  if (!lua_gethookmask(L)) __real_lua_sethook(L, mark_line, LUA_MASKLINE, 0);
}
