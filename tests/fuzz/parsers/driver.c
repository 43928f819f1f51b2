/* Joins libFuzzer to harness.lua, so that an input meets a parser as a user's file does, through
 * the checks in Lua and in C alike. scripts/fuzz runs it. */
#include "predicting.h"

#include <etude_lua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

enum { LINE_COUNTERS = 1 << 16, HARNESS = 1 /* its place on the stack */ };

static etude_context *context;
static lua_State *state;

/* libFuzzer treats this section as it does the compiler's counters, so Lua's lines guide it too. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t lines[LINE_COUNTERS];

static void count_line(lua_State *L, lua_Debug *where) {
  (void)lua_getinfo(L, "S", where);
  const size_t function = where->srclen * 7919 + (size_t)where->lastlinedefined * 104729;
  lines[(function + (size_t)where->currentline) % LINE_COUNTERS] = 1;
}

static void require_that(bool holds, const char *problem) {
  if (holds) return;
  (void)fprintf(stderr, "etude_fuzz: %s\n", problem);
  abort();
}

static void call(int arguments, int results) {
  const bool done = lua_pcall(state, arguments, results, 0) == LUA_OK;
  require_that(done, done ? "" : lua_tostring(state, -1));
}

/* Before LeakSanitizer looks. */
static void close_engine(void) {
  lua_close(state);
  etude_close(context);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc;
  (void)argv;
  const etude_options options = {
      .size = sizeof options, .threads = 1, .memory_limit = FUZZ_MEMORY_BYTES};
  require_that(etude_open(&options, &context) == ETUDE_OK, "the engine did not open");
  state = luaL_newstate();
  luaL_openlibs(state);
  require_that(etude_use_lua(context, state) == ETUDE_OK, "the engine did not take the state");
  require_that(atexit(close_engine) == 0, "atexit failed");

  require_that(luaL_loadfile(state, TESTS_FOLDER "/fuzz/parsers/harness.lua") == LUA_OK,
               "harness.lua did not load");
  lua_pushliteral(state, TESTS_FOLDER);
  lua_pushcfunction(state, fuzz_predict);
  call(2, 1);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  lua_getfield(state, HARNESS, "try");
  lua_pushlstring(state, (const char *)data, size);
  lua_sethook(state, count_line, LUA_MASKLINE, 0);
  call(1, 0);
  lua_sethook(state, NULL, 0, 0);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  lua_getfield(state, HARNESS, "mutate");
  lua_pushlstring(state, (const char *)data, size);
  lua_pushinteger(state, seed);
  call(2, 1);

  size_t new_size = 0;
  const char *mutated = lua_tolstring(state, -1, &new_size);
  if (mutated && new_size <= room)
    memcpy(data, mutated, new_size);
  else
    new_size = LLVMFuzzerMutate(data, size, room);
  lua_pop(state, 1);
  return new_size;
}
