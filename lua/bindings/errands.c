/* Writes to stores, in the background. An errand has the methods of a checkpoint's writer. */
#include "bindings/streaming.h"

#include "base/clock.h"
#include "bindings/safetensors.h"
#include "stores/errand.h"

static const char *const ERRAND_TYPE = "etude.Errand";

typedef struct errand_handle {
  etude_errand *errand; /* NULL once it is finished, when the user value is its failure */
  bool has_started;
  double deadline;
} errand_handle;

static void add_step(lua_State *L, etude_errand *errand, int step_at) {
  etude_errand_step step = {.name = etude_lua_text_field(L, step_at, "name"),
                            .path = etude_lua_text_field(L, step_at, "path")};
  if (lua_getfield(L, step_at, "data") == LUA_TSTRING)
    step.data = lua_tolstring(L, -1, &step.bytes);
  if (lua_getfield(L, step_at, "snapshot") != LUA_TNIL)
    step.image = etude_lua_check_snapshot(L, -1);
  if (!step.name || (step.image && !step.image->contents))
    etude_lua_raise(L, "a step of an upload lacks its name or its contents");
  etude_lua_check(L, etude_errand_add(errand, &etude_lua_context(L)->error, &step));
}

static int start_errand(lua_State *L) {
  enum { STORE = 1, STEPS, EARLIER, TIMEOUT, ERRAND, ITEM };
  etude_store *store = etude_lua_check_store(L, STORE);
  luaL_checktype(L, STEPS, LUA_TTABLE);
  luaL_checktype(L, EARLIER, LUA_TTABLE);
  const double deadline = etude_seconds_now() + etude_lua_check_real(L, TIMEOUT);
  lua_settop(L, TIMEOUT);
  errand_handle *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = (errand_handle){.deadline = deadline};
  luaL_setmetatable(L, ERRAND_TYPE);

  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_errand_open(store, error, &self->errand));
  for (int i = 1; lua_rawgeti(L, STEPS, i) == LUA_TTABLE; i++, lua_settop(L, ERRAND))
    add_step(L, self->errand, ITEM);
  lua_settop(L, ERRAND);
  for (int i = 1; lua_rawgeti(L, EARLIER, i) != LUA_TNIL; i++, lua_settop(L, ERRAND)) {
    const errand_handle *earlier = luaL_checkudata(L, ITEM, ERRAND_TYPE);
    if (earlier->errand)
      etude_lua_check(L, etude_errand_follow(self->errand, error, earlier->errand));
  }
  lua_settop(L, ERRAND);
  etude_lua_check(L, etude_errand_start(self->errand, error));
  self->has_started = true;
  return 1;
}

static int errand_is_settled(lua_State *L) {
  const errand_handle *self = luaL_checkudata(L, 1, ERRAND_TYPE);
  const double left = self->deadline - etude_seconds_now();
  const double seconds = etude_lua_optional_real(L, 2, 0);
  lua_pushboolean(L, !self->errand || etude_errand_wait(self->errand, fmin(seconds, left)) ||
                         seconds >= left);
  return 1;
}

static int errand_finish(lua_State *L) {
  errand_handle *self = luaL_checkudata(L, 1, ERRAND_TYPE);
  if (self->errand) {
    etude_error error = {""};
    if (self->has_started &&
        etude_errand_wait(self->errand, self->deadline - etude_seconds_now())) {
      const char *failure = etude_errand_failure(self->errand);
      etude_explain(&error, "%s", failure ? failure : "");
    } else {
      etude_explain(&error, "%s: the upload did not end in time",
                    etude_errand_address(self->errand));
    }
    etude_errand_close(self->errand);
    self->errand = NULL;
    lua_pushstring(L, *error.message ? error.message : NULL);
    lua_setiuservalue(L, 1, 1);
  }
  lua_getiuservalue(L, 1, 1);
  return 1;
}

static int errand_cancel(lua_State *L) {
  ((errand_handle *)luaL_checkudata(L, 1, ERRAND_TYPE))->deadline = 0;
  return errand_finish(L);
}

void etude_lua_open_errands(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", errand_finish},
      {"is_settled", errand_is_settled},
      {"finish", errand_finish},
      {"cancel", errand_cancel},
      {0},
  };
  etude_lua_define_type(L, ERRAND_TYPE, methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "start_errand", start_errand, NULL);
}
