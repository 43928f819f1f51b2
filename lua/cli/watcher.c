#include "watcher.h"

#include "process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 2, READ_END = 0, WRITE_END = 1, CHUNK_BYTES = 4096, SIGNALLED = 128 };

static const int REQUESTS[] = {SIGTERM, SIGINT, SIGUSR1};

/* Returns false at the end of the input. */
static bool relay(int from, FILE *to, const char *rank, bool *is_in_line) {
  char chunk[CHUNK_BYTES];
  const ssize_t count = read(from, chunk, sizeof chunk);
  for (ssize_t i = 0; i < count; i++) {
    if (!*is_in_line) (void)fprintf(to, "[rank %s] ", rank);
    (void)putc(chunk[i], to);
    *is_in_line = chunk[i] != '\n';
  }
  if (count == 0 && *is_in_line) (void)putc('\n', to);
  return count > 0 || (count < 0 && errno == EINTR);
}

static void label(int pipes[STREAMS][2], const char *rank) {
  FILE *const outputs[STREAMS] = {stdout, stderr};
  struct pollfd inputs[STREAMS];
  bool is_in_line[STREAMS] = {false, false};
  for (int i = 0; i < STREAMS; i++) {
    (void)setvbuf(outputs[i], NULL, _IOLBF, BUFSIZ);
    (void)close(pipes[i][WRITE_END]);
    inputs[i] = (struct pollfd){.fd = pipes[i][READ_END], .events = POLLIN};
  }
  while ((inputs[0].fd >= 0 || inputs[1].fd >= 0) && poll(inputs, STREAMS, -1) > 0)
    for (int i = 0; i < STREAMS; i++)
      if (inputs[i].revents && !relay(inputs[i].fd, outputs[i], rank, &is_in_line[i]))
        inputs[i].fd = -1;
}

/* The launcher signals both of us. A death that it has asked for is no news. */
static _Noreturn void report(pid_t child, const char *rank) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  sigset_t pending;
  (void)sigpending(&pending);
  if (WIFSIGNALED(status) && sigismember(&pending, WTERMSIG(status)) != 1)
    (void)fprintf(stderr, "etude: rank %s was ended by signal %d\n", rank, WTERMSIG(status));
  (void)fflush(NULL);
  _exit(WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status));
}

static void write_to(int pipes[STREAMS][2]) {
  for (int i = 0; i < STREAMS; i++) {
    (void)dup2(pipes[i][WRITE_END], STDOUT_FILENO + i);
    (void)close(pipes[i][READ_END]);
    (void)close(pipes[i][WRITE_END]);
  }
  (void)setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
}

void etude_leave_watcher(const char *rank) {
  int pipes[STREAMS][2];
  const bool labels = strcmp(rank, "0") != 0 && pipe(pipes[0]) == 0 && pipe(pipes[1]) == 0;
  sigset_t requests;
  sigset_t before;
  (void)sigemptyset(&requests);
  for (size_t i = 0; i < sizeof REQUESTS / sizeof *REQUESTS; i++)
    (void)sigaddset(&requests, REQUESTS[i]);
  (void)pthread_sigmask(SIG_BLOCK, &requests, &before);

  etude_end_with_parent(SIGKILL);
  const pid_t child = fork();
  if (child > 0 && labels) label(pipes, rank);
  if (child > 0) report(child, rank);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (child < 0) return; /* the rank can do without */
  etude_end_with_parent(SIGKILL);
  if (labels) write_to(pipes);
}
