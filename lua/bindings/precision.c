/* Mixed precision for users' own loops, and the forecast of memory that fits a microbatch. */
#include "bindings/binding.h"
#include "tensor/forecast.h"

static const char *const GUARD_TYPE = "etude.Precision";

static int restore_precision(lua_State *L) {
  etude_lua_context(L)->precision = *(etude_dtype *)luaL_checkudata(L, 1, GUARD_TYPE);
  return 0;
}

/* Like etude.no_grad, it calls a function, or else returns a value for a <close> variable. */
static int autocast(lua_State *L) {
  const etude_dtype dtype =
      (etude_dtype)etude_lua_check_choice(L, 1, "type", etude_dtype_names, -1);
  if (!etude_dtype_is_float(dtype) || dtype == ETUDE_FLOAT64)
    etude_lua_wrong_type(L, 1, "bfloat16, float16 or float32");
  etude_context *ctx = etude_lua_context(L);
  etude_dtype *before = lua_newuserdatauv(L, sizeof *before, 0);
  *before = ctx->precision;
  luaL_setmetatable(L, GUARD_TYPE);
  lua_replace(L, 1);
  ctx->precision = dtype;
  return lua_gettop(L) == 1 ? 1 : etude_lua_call_guarded(L);
}

static int autocast_dtype(lua_State *L) {
  lua_pushstring(L, etude_dtype_names[etude_lua_context(L)->precision]);
  return 1;
}

static int forecast(lua_State *L) {
  etude_forecast peak = {0};
  etude_lua_check(L, etude_tape_forecast(etude_lua_context(L), &peak));
  lua_pushinteger(L, (lua_Integer)peak.bytes);
  lua_pushinteger(L, (lua_Integer)peak.lent_bytes);
  return 2;
}

void etude_lua_open_precision(lua_State *L) {
  etude_lua_define_type(L, GUARD_TYPE, (const luaL_Reg[]){{"__close", restore_precision}, {0}});
  etude_lua_register_with(L, ETUDE_FUNCTION, "autocast", autocast, NULL);
  etude_lua_register_with(L, ETUDE_FUNCTION, "autocast_dtype", autocast_dtype, NULL);
  etude_lua_register_with(L, ETUDE_NATIVE, "forecast", forecast, NULL);
}
