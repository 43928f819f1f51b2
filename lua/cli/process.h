#ifndef ETUDE_CLI_PROCESS_H
#define ETUDE_CLI_PROCESS_H

#include <lua.h>

/** run_process(log, program, argument...) runs a program without a shell, with no input and with
 *  both outputs in the file `log`. It returns the exit status, or 128 + the signal that ended it.
 *  On Linux the program is killed if this process ends first. */
int etude_run_process(lua_State *L);

/** supervise(program, argument...) runs a program on our streams, out of the terminal's reach. The
 *  first SIGTERM, SIGINT or SIGUSR1 that we get reaches it as SIGUSR1, and a later one as SIGTERM.
 *  It returns a status as above, and the first of those signals if there was one. */
int etude_supervise(lua_State *L);

/** On Linux, has this process sent the signal when its parent ends. */
void etude_end_with_parent(int signal_number);

#endif
