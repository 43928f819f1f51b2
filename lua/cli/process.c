#include "process.h"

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

static _Noreturn void become(const char **words, int log, pid_t parent) {
#ifdef __linux__
  (void)prctl(PR_SET_PDEATHSIG, SIGKILL); /* an orphan would slow the runs that are timed next */
#endif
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

int etude_run_process(lua_State *L) {
  const char *log_path = luaL_checkstring(L, 1);
  const char *program = luaL_checkstring(L, 2);
  const int count = lua_gettop(L) - 1;
  const char **words = lua_newuserdatauv(L, ((size_t)count + 1) * sizeof *words, 0);
  for (int i = 0; i < count; i++) words[i] = luaL_checkstring(L, i + 2);
  words[count] = NULL;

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
  lua_pushinteger(L, WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status));
  return 1;
}
