#include "process.h"

#include "base/clock.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { CANNOT_START = 127, SIGNALLED = 128, FILE_MODE = 0666 };

void etude_end_with_parent(int signal_number) {
#ifdef __linux__
  (void)prctl(PR_SET_PDEATHSIG, signal_number);
#else
  (void)signal_number;
#endif
}

static _Noreturn void become(const char **words, int log, pid_t parent) {
  etude_end_with_parent(SIGKILL); /* an orphan would slow the runs that are timed next */
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (getppid() == parent && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
      dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
    (void)execvp(words[0], (char *const *)words);
  _exit(CANNOT_START);
}

static int raise_os(lua_State *L, const char *subject, int number) {
  errno = number;
  (void)luaL_fileresult(L, 0, subject);
  lua_pop(L, 1); /* leaves the message on top */
  return lua_error(L);
}

static const char **check_words(lua_State *L, int first) {
  luaL_checkstring(L, first);
  const int count = lua_gettop(L) - first + 1;
  const char **words = lua_newuserdatauv(L, ((size_t)count + 1) * sizeof *words, 0);
  for (int i = 0; i < count; i++) words[i] = luaL_checkstring(L, first + i);
  words[count] = NULL;
  return words;
}

static void push_status(lua_State *L, int status) {
  lua_pushinteger(L, WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status));
}

int etude_run_process(lua_State *L) {
  const char *log_path = luaL_checkstring(L, 1);
  const char **words = check_words(L, 2);
  const char *program = words[0];

  const int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
  if (log < 0) return raise_os(L, log_path, errno);
  (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, the child leaves no status */
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) become(words, log, parent);
  const int fork_error = errno;
  (void)close(log);
  if (child < 0) return raise_os(L, program, fork_error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) return raise_os(L, program, errno);
  push_status(L, status);
  return 1;
}

/* Returns the first request to stop, or 0. */
static int pass_signals_on(pid_t child, const sigset_t *awaited, int *status) {
  int first = 0;
  int64_t first_at = 0;
  while (waitpid(child, status, WNOHANG) == 0) {
    const int number = sigwaitinfo(awaited, NULL);
    if (number < 0 || number == SIGCHLD) continue;
    if (first && !etude_is_echo(first_at)) (void)kill(child, SIGTERM);
    if (first) continue;
    first = number;
    first_at = etude_nanoseconds_now();
    (void)kill(child, SIGUSR1);
  }
  return first;
}

int etude_supervise(lua_State *L) {
  static const int SIGNALS[] = {SIGCHLD, SIGTERM, SIGINT, SIGUSR1};
  const char **words = check_words(L, 1);
  sigset_t awaited;
  sigset_t before;
  (void)sigemptyset(&awaited);
  for (size_t i = 0; i < sizeof SIGNALS / sizeof *SIGNALS; i++)
    (void)sigaddset(&awaited, SIGNALS[i]);
  (void)signal(SIGCHLD, SIG_DFL);
  (void)pthread_sigmask(SIG_BLOCK, &awaited, &before);

  const pid_t child = fork();
  if (child == 0) {
    (void)setsid();
    etude_end_with_parent(SIGTERM);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)execvp(words[0], (char *const *)words);
    _exit(CANNOT_START);
  }
  const int fork_error = errno;
  int status = 0;
  const int request = child > 0 ? pass_signals_on(child, &awaited, &status) : 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (child < 0) return raise_os(L, words[0], fork_error);
  push_status(L, status);
  if (!request) return 1;
  lua_pushinteger(L, request);
  return 2;
}
