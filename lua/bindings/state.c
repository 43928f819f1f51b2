/* The loop's state, for etude/trainer/state.lua to present. */
#include "bindings/trainer.h"

static etude_state *check_state(lua_State *L) {
  return &etude_lua_check_loop(L)->trainer->state;
}

etude_time etude_lua_check_time(lua_State *L, int index) {
  return (etude_time){luaL_checknumber(L, index),
                      (etude_unit)luaL_checkoption(L, index + 1, NULL, etude_unit_names)};
}

int etude_lua_push_time(lua_State *L, etude_time time) {
  if (time.unit == ETUDE_DURATION)
    lua_pushnumber(L, time.value);
  else
    lua_pushinteger(L, (lua_Integer)time.value);
  lua_pushstring(L, etude_unit_names[time.unit]);
  return 2;
}

static int position(lua_State *L) {
  const etude_state *state = check_state(L);
  lua_pushinteger(L, state->timestamp.epoch);
  lua_pushinteger(L, state->timestamp.batch_in_epoch);
  lua_pushinteger(L, state->timestamp.batch);
  return 3;
}

static int event(lua_State *L) {
  lua_pushstring(L, etude_event_names[check_state(L)->event]);
  return 1;
}

static int check_write(lua_State *L) {
  const int field = luaL_checkoption(L, 2, NULL, etude_state_field_names);
  etude_lua_check(L, etude_state_check_write(check_state(L), (etude_state_field)field));
  return 0;
}

static int loss(lua_State *L) {
  etude_lua_push_held(L, &check_state(L)->loss);
  return 1;
}

static int set_loss(lua_State *L) {
  etude_lua_check(L, etude_state_set_loss(check_state(L), etude_lua_check_tensor(L, 2), true));
  return 0;
}

static int max_duration(lua_State *L) {
  const etude_state *state = check_state(L);
  return state->has_max_duration ? etude_lua_push_time(L, state->max_duration) : 0;
}

static int set_max_duration(lua_State *L) {
  etude_lua_check(L, etude_state_set_max_duration(check_state(L), etude_lua_check_time(L, 2)));
  return 0;
}

static int set_batches_per_epoch(lua_State *L) {
  check_state(L)->batches_per_epoch = luaL_optinteger(L, 2, ETUDE_UNKNOWN_LENGTH);
  return 0;
}

static int stop_training(lua_State *L) {
  etude_state_stop_here(check_state(L));
  return 0;
}

static int elapsed_duration(lua_State *L) {
  const etude_state *state = check_state(L);
  if (!state->has_max_duration) return 0;
  lua_pushnumber(L, etude_state_elapsed(state));
  return 1;
}

static int is_finished(lua_State *L) {
  const etude_state *state = check_state(L);
  lua_pushboolean(L, state->has_max_duration && etude_state_is_finished(state));
  return 1;
}

static int is_due(lua_State *L) {
  bool due = false;
  etude_lua_check(L, etude_state_is_due(check_state(L), etude_lua_check_time(L, 2), &due));
  lua_pushboolean(L, due);
  return 1;
}

static int replay(lua_State *L) {
  lua_pushinteger(L, check_state(L)->replay);
  return 1;
}

static int replay_batch(lua_State *L) {
  etude_lua_check(L, etude_state_replay_batch(check_state(L)));
  return 0;
}

static int set_precision(lua_State *L) {
  check_state(L)->precision = (etude_dtype)luaL_checkoption(L, 2, NULL, etude_dtype_names);
  return 0;
}

static int set_iteration_length(lua_State *L) {
  etude_lua_check_loop(L)->trainer->iteration_length = etude_lua_check_time(L, 2);
  return 0;
}

static int set_parallelism(lua_State *L) {
  enum { SHARDING = 2, IN_BFLOAT16, POSTPONES };
  static const char *const STRATEGIES[] = {"NO_SHARD", "SHARD_GRAD_OP", "FULL_SHARD", NULL};
  etude_lua_check_loop(L)->trainer->parallelism = (etude_parallelism){
      .sharding = (etude_sharding)luaL_checkoption(L, SHARDING, NULL, STRATEGIES),
      .in_bfloat16 = lua_toboolean(L, IN_BFLOAT16),
      .postpones = lua_toboolean(L, POSTPONES),
  };
  return 0;
}

const luaL_Reg etude_lua_state_methods[] = {
    {"set_parallelism", set_parallelism},
    {"is_finished", is_finished},
    {"is_due", is_due},
    {"replay", replay},
    {"replay_batch", replay_batch},
    {"set_precision", set_precision},
    {"set_iteration_length", set_iteration_length},
    {"position", position},
    {"event", event},
    {"check_write", check_write},
    {"loss", loss},
    {"set_loss", set_loss},
    {"max_duration", max_duration},
    {"set_max_duration", set_max_duration},
    {"set_batches_per_epoch", set_batches_per_epoch},
    {"stop_training", stop_training},
    {"elapsed_duration", elapsed_duration},
    {0},
};
