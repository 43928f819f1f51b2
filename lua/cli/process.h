#ifndef ETUDE_CLI_PROCESS_H
#define ETUDE_CLI_PROCESS_H

#include <lua.h>

/** run_process(log, program, argument...) runs a program without a shell, with no input and with
 *  both outputs in the file `log`. It returns the exit status, or 128 + the signal that ended it.
 *  On Linux the program is killed if this process ends first. */
int etude_run_process(lua_State *L);

#endif
