#include "signals.h"

#include "base/clock.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

/* `timeout` and others signal both the process and its group. That is one request, not two. */
enum { ECHO_NANOSECONDS = 250000000 };

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): a handler has no other way. */
static atomic_int held, pending;
static atomic_llong pending_since;
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

bool etude_is_echo(int64_t first_at) {
  return etude_nanoseconds_now() - first_at < ECHO_NANOSECONDS;
}

static void on_signal(int number) {
  if (atomic_load(&pending)) {
    if (etude_is_echo(atomic_load(&pending_since))) return;
  } else if (atomic_load(&held)) {
    atomic_store(&pending_since, etude_nanoseconds_now());
    atomic_store(&pending, number);
    return;
  }
  (void)signal(number, SIG_DFL);
  (void)raise(number);
}

static void on_file_too_large(int number) {
  (void)number; /* the write fails instead, and its caller explains */
}

/* A signal that whoever started us ignores stays ignored, as for a shell's background job. */
static void handle(int number, void (*handler)(int)) {
  struct sigaction action = {0};
  if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
  (void)sigfillset(&action.sa_mask);
  (void)sigaction(number, &action, NULL);
}

static int hold_signals(lua_State *L) {
  atomic_store(&held, lua_toboolean(L, 1));
  return 0;
}

static int pending_signal(lua_State *L) {
  const int number = atomic_load(&pending);
  lua_pushinteger(L, number);
  return number != 0;
}

static int heed_user_signal(lua_State *L) {
  (void)L;
  handle(SIGUSR1, on_signal);
  return 0;
}

void etude_open_signals(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"hold_signals", hold_signals},
      {"heed_user_signal", heed_user_signal},
      {"pending_signal", pending_signal},
      {0},
  };
  luaL_setfuncs(L, functions, 0);
  handle(SIGTERM, on_signal);
  handle(SIGINT, on_signal);
  handle(SIGXFSZ, on_file_too_large);
}
