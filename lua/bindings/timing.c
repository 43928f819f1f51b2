/* The times of launches, for the profiler. */
#include "base/clock.h"
#include "bindings/binding.h"

static int time_launches(lua_State *L) {
  etude_lua_context(L)->timing.clock = lua_toboolean(L, 1) ? etude_seconds_now : NULL;
  return 0;
}

/* Any push may run a finalizer that takes the launches too, so all is copied first. */
static void push_launch(lua_State *L, const etude_timing *timing, size_t index) {
  const etude_timed_launch launch = timing->launches.items[index];
  const char *names[ETUDE_MAX_GROUP];
  for (int i = 0; i < launch.operators; i++)
    names[i] = timing->names.items[launch.first_name + (size_t)i];

  lua_createtable(L, 0, 4);
  lua_pushnumber(L, launch.start);
  lua_setfield(L, -2, "start");
  lua_pushnumber(L, launch.end);
  lua_setfield(L, -2, "finish");
  if (launch.has_result) {
    lua_pushstring(L, etude_describe(&launch.result).text);
    lua_setfield(L, -2, "result");
  }

  lua_createtable(L, launch.operators, 0);
  for (int i = 0; i < launch.operators; i++) {
    lua_pushstring(L, names[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "operators");
}

static int take_launches(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  lua_createtable(L, (int)ctx->timing.launches.count, 0);
  for (size_t i = 0; i < ctx->timing.launches.count; i++) {
    push_launch(L, &ctx->timing, i);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_pushinteger(L, (lua_Integer)ctx->timing.dropped);
  etude_timing_clear(ctx);
  return 2;
}

void etude_lua_open_timing(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"time_launches", time_launches},
      {"take_launches", take_launches},
      {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
