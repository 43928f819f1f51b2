/* The loop's clocks and progress as tables, out and back in. */
#include "bindings/trainer.h"

#include "bindings/fields.h"

#include <math.h>

static etude_timestamp *check_clock(lua_State *L) {
  static const char *const names[] = {"timestamp", "previous_timestamp", "eval_timestamp",
                                      "predict_timestamp", NULL};
  etude_state *state = &etude_lua_check_loop(L)->trainer->state;
  etude_timestamp *clocks[] = {&state->timestamp, &state->previous_timestamp,
                               &state->eval_timestamp, &state->predict_timestamp};
  return clocks[luaL_checkoption(L, 2, NULL, names)];
}

/* These read the table on top of the stack, which comes from a file. What is absent is 0. */
static double get_real(lua_State *L, const char *name) {
  const int type = lua_getfield(L, -1, name);
  const double value = lua_tonumber(L, -1);
  if ((type != LUA_TNIL && type != LUA_TNUMBER) || !(value >= 0 && value <= 0x1p64))
    etude_lua_raise(L, "the saved %s is not a number from 0 to 2^64", name);
  lua_pop(L, 1);
  return value;
}

static int64_t get_count(lua_State *L, const char *name) {
  const double value = get_real(L, name);
  if (value > 0x1p53 || value != floor(value))
    etude_lua_raise(L, "the saved %s is not a count", name);
  return (int64_t)value;
}

static int timestamp(lua_State *L) {
  const etude_timestamp *clock = check_clock(L);
  lua_createtable(L, 0, sizeof *clock / sizeof clock->batch);
#define PUSH_COUNTER(name) etude_lua_set_count(L, #name, clock->name);
#define PUSH_WALL_CLOCK(name) etude_lua_set_real(L, #name, clock->name);
  ETUDE_COUNTER_MAP(PUSH_COUNTER)
  ETUDE_WALL_CLOCK_MAP(PUSH_WALL_CLOCK)
  return 1;
}

static int set_timestamp(lua_State *L) {
  etude_timestamp *clock = check_clock(L);
  luaL_checktype(L, 3, LUA_TTABLE);
  lua_settop(L, 3);
  etude_timestamp read;
#define READ_COUNTER(name) read.name = get_count(L, #name);
#define READ_WALL_CLOCK(name) read.name = get_real(L, #name);
  ETUDE_COUNTER_MAP(READ_COUNTER)
  ETUDE_WALL_CLOCK_MAP(READ_WALL_CLOCK)
  *clock = read;
  return 0;
}

static int progress(lua_State *L) {
  const etude_loop *trainer = etude_lua_check_loop(L)->trainer;
  lua_newtable(L);
  etude_lua_set_flag(L, "iteration_started", trainer->progress.iteration_started);
  etude_lua_set_flag(L, "epoch_started", trainer->progress.epoch_started);
  etude_lua_set_count(L, "evaluating", trainer->progress.evaluating);
  etude_lua_set_real(L, "loss_scale", trainer->progress.loss_scale);
  etude_lua_set_count(L, "clean_steps", trainer->progress.clean_steps);
  etude_lua_set_count(L, "skipped_updates", trainer->progress.skipped_updates);
  lua_newtable(L);
  for (size_t i = 0; i < trainer->evaluated_at.count; i++) {
    lua_pushinteger(L, trainer->evaluated_at.items[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "evaluated_at");
  return 1;
}

static int set_progress(lua_State *L) {
  etude_loop *trainer = etude_lua_check_loop(L)->trainer;
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 2);
  const double loss_scale = get_real(L, "loss_scale");
  trainer->progress = (etude_progress){
      .iteration_started = etude_lua_flag_field(L, 2, "iteration_started"),
      .epoch_started = etude_lua_flag_field(L, 2, "epoch_started"),
      .evaluating = get_count(L, "evaluating"),
      .loss_scale = loss_scale > 0 ? loss_scale : trainer->progress.loss_scale,
      .clean_steps = get_count(L, "clean_steps"),
      .skipped_updates = get_count(L, "skipped_updates"),
  };

  const bool listed = lua_getfield(L, 2, "evaluated_at") == LUA_TTABLE;
  for (size_t i = 0; i < trainer->evaluated_at.count; i++) {
    const bool known = listed && lua_rawgeti(L, 3, (lua_Integer)i + 1) == LUA_TNUMBER;
    trainer->evaluated_at.items[i] = known ? lua_tointeger(L, -1) : -1;
    lua_settop(L, 3);
  }
  return 0;
}

const luaL_Reg etude_lua_progress_methods[] = {
    {"timestamp", timestamp},
    {"set_timestamp", set_timestamp},
    {"progress", progress},
    {"set_progress", set_progress},
    {0},
};
