/* SIGTERM and SIGINT for the command. They end it at once, unless a run has asked to save first. */
#ifndef ETUDE_CLI_SIGNALS_H
#define ETUDE_CLI_SIGNALS_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

/** Installs the handlers, and sets hold_signals and pending_signal in the table on the stack. */
void etude_open_signals(lua_State *L);

/** Whether a signal that comes now only repeats the one that came at this etude_nanoseconds_now. */
bool etude_is_echo(int64_t first_at);

#endif
