/* The userdata that joins the C loop to a Lua workload and Lua listeners. */
#ifndef ETUDE_LUA_TRAINER_H
#define ETUDE_LUA_TRAINER_H

#include "bindings/binding.h"
#include "train/loop.h"

#define ETUDE_LOOP_TYPE "etude.Loop"

/** User values, not registry entries, so that cycles through them are collected. */
enum { ETUDE_LOOP_WORKLOAD = 1, ETUDE_LOOP_ANCHORS, ETUDE_LOOP_VALUES = 2 };

typedef struct etude_lua_loop {
  etude_loop *trainer;
  /** While the loop runs, the coroutine that runs it. The binding that is active there has this
   *  userdata at index 1. */
  lua_State *L;
} etude_lua_loop;

etude_lua_loop *etude_lua_check_loop(lua_State *L);

void etude_lua_push_workload(lua_State *L, const etude_state *state);

/** The methods that read and write the state. */
extern const luaL_Reg etude_lua_state_methods[];

/** Those that read and write the clocks, and all else of the loop that a checkpoint holds. */
extern const luaL_Reg etude_lua_progress_methods[];

/** Reads the value and the unit at `index` and after it. */
etude_time etude_lua_check_time(lua_State *L, int index);

/** Pushes the value and the unit, and returns 2. */
int etude_lua_push_time(lua_State *L, etude_time time);

#endif
