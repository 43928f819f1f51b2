/* The `etude` command: a Lua state, and the few things that Lua cannot ask the system for. */
#include "etude_lua.h"
#include "process.h"
#include "signals.h"
#include "watcher.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, KIBIBYTE = 1024 };

/* What `etude run` tells the processes that it starts: see launch.lua. */
static const char LAUNCH[] = "ETUDE_LAUNCH";

static int terminal_columns(lua_State *L) {
  struct winsize size = {0};
  if (!isatty(STDERR_FILENO)) {
    lua_pushnil(L);
  } else if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    lua_pushinteger(L, size.ws_col);
  } else {
    lua_pushinteger(L, USUAL_COLUMNS);
  }
  return 1;
}

static int peak_memory_bytes(lua_State *L) {
  struct rusage usage = {0};
  (void)getrusage(RUSAGE_SELF, &usage);
  lua_pushinteger(L, (lua_Integer)usage.ru_maxrss * KIBIBYTE);
  return 1;
}

static int set_variable(lua_State *L) {
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is called before any other thread starts. */
  (void)setenv(luaL_checkstring(L, 1), luaL_checkstring(L, 2), true);
  return 0;
}

static void push_host(lua_State *L, const char *command) {
  static const luaL_Reg functions[] = {
      {"terminal_columns", terminal_columns}, {"peak_memory_bytes", peak_memory_bytes},
      {"run_process", etude_run_process},     {"set_variable", set_variable},
      {"supervise", etude_supervise},         {0},
  };
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  etude_open_signals(L);
  lua_pushstring(L, command);
  lua_setfield(L, -2, "command");
  lua_pushliteral(L, ETUDE_VERSION);
  lua_setfield(L, -2, "version");
  /* NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet. */
  lua_pushstring(L, getenv(LAUNCH));
  lua_setfield(L, -2, "launch");
  (void)unsetenv(LAUNCH); /* which is not for the commands that a recipe runs */
  /* NOLINTEND(concurrency-mt-unsafe) */
}

/* Returns require("etude.cli.main")(words, host). */
static int start(lua_State *L) {
  char **argv = lua_touserdata(L, 1);
  luaL_openlibs(L);

  /* This is for the compiled-in modules, which are found even if the engine refuses its settings.
   * A command that needs the engine meets that refusal again, while --help still works. */
  lua_pushcfunction(L, luaopen_etude);
  if (lua_pcall(L, 0, 1, 0) == LUA_OK) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_insert(L, -2);
    lua_setfield(L, -2, "etude");
  }

  lua_getglobal(L, "require");
  lua_pushliteral(L, "etude.cli.main");
  lua_call(L, 1, 1);
  lua_newtable(L);
  for (int i = 1; argv[0] && argv[i]; i++) {
    lua_pushstring(L, argv[i]);
    lua_rawseti(L, -2, i);
  }
  push_host(L, argv[0]);
  lua_call(L, 2, 1);
  return 1;
}

/* Otherwise the first file that a recipe opens would take the place of a closed stream, and
 * receive what is printed. Writing to the stand-in fails, as it should. */
static void occupy_closed_streams(void) {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
    if (fcntl(stream, F_GETFD) < 0) (void)open("/dev/null", O_RDONLY);
}

/* A warning comes in pieces. One piece alone that starts with @ is a control message for Lua. */
static void print_warning(void *in_warning, const char *piece, int continues) {
  bool *begun = in_warning;
  if (!*begun && !continues && piece[0] == '@') return;
  (void)fprintf(stderr, "%s%s%s", *begun ? "" : "etude: warning: ", piece, continues ? "" : "\n");
  *begun = continues;
}

static int fail(const char *message) {
  (void)fprintf(stderr, "etude: %s\n", message ? message : "failed to start");
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  (void)argc;
  occupy_closed_streams();
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet. */
  const char *rank = getenv(LAUNCH) ? getenv("OMPI_COMM_WORLD_RANK") : NULL;
  if (rank) etude_leave_watcher(rank);
  lua_State *L = luaL_newstate();
  if (!L) return fail("out of memory");
  bool in_warning = false;
  lua_setwarnf(L, print_warning, &in_warning);

  lua_pushcfunction(L, start);
  lua_pushlightuserdata(L, argv);
  const int status =
      lua_pcall(L, 1, 1, 0) == LUA_OK ? (int)lua_tointeger(L, -1) : fail(lua_tostring(L, -1));
  lua_close(L);

  const int output_failed = fflush(stdout) != 0 || ferror(stdout);
  if (output_failed && status == EXIT_SUCCESS) return fail("could not write to standard output");
  return status;
}
