/* Calls from C into Lua functions: modules, no_grad, and plain wrappers.
 *
 * Lua drops a frame that ends in `return f(x)`, unless f is a C function. Going through C keeps the
 * user's line on the stack for error messages. */
#include "bindings/handle.h"

static const char *const GRAD_GUARD_TYPE = "etude.GradMode";
static const char *const PLACE_GUARD_TYPE = "etude.RandomPlace";

/* The module stays on the stack as the first table there, for errors to find. */
int etude_lua_call_module(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  const int arguments = lua_gettop(L);
  etude_lua *self = etude_lua_self(L);
  const bool outermost = !self->module_scope;

  lua_pushliteral(L, "_hooks");
  const bool hooked = lua_rawget(L, 1) != LUA_TNIL;
  lua_pop(L, 1);
  lua_pushvalue(L, 1);
  lua_getfield(L, 1, hooked ? "_forward_with_hooks" : "forward");
  lua_rotate(L, 1, 2);
  if (outermost) {
    etude_scope_open(L);
    self->module_scope = self->scope_depth;
    lua_toclose(L, 1);
  }

  const int below_results = outermost ? 2 : 1;
  lua_call(L, arguments, LUA_MULTRET);
  if (outermost) etude_scope_keep_results(L, below_results + 1);
  return lua_gettop(L) - below_results;
}

int etude_lua_call_guarded(lua_State *L) {
  lua_toclose(L, 1);
  lua_call(L, lua_gettop(L) - 2, LUA_MULTRET);
  return lua_gettop(L) - 1;
}

static int restore_grad_mode(lua_State *L) {
  etude_lua_context(L)->grad_enabled = *(bool *)luaL_checkudata(L, 1, GRAD_GUARD_TYPE);
  return 0;
}

/* Like etude.scope, it calls a function, or else returns a value for a <close> variable. */
static int set_grad_mode(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  bool *before = lua_newuserdatauv(L, sizeof *before, 0);
  *before = ctx->grad_enabled;
  luaL_setmetatable(L, GRAD_GUARD_TYPE);
  lua_insert(L, 1);
  ctx->grad_enabled = *(const bool *)lua_touserdata(L, lua_upvalueindex(2));
  return lua_gettop(L) == 1 ? 1 : etude_lua_call_guarded(L);
}

static int is_grad_enabled(lua_State *L) {
  lua_pushboolean(L, etude_lua_context(L)->grad_enabled);
  return 1;
}

static int leave_random_place(lua_State *L) {
  const etude_random_place *outer = luaL_checkudata(L, 1, PLACE_GUARD_TYPE);
  etude_random_leave(etude_lua_context(L), *outer);
  return 0;
}

static int with_random_place(lua_State *L) {
  const uint64_t key = (uint64_t)luaL_checkinteger(L, 1);
  luaL_checkany(L, 2);
  etude_random_place *outer = lua_newuserdatauv(L, sizeof *outer, 0);
  luaL_setmetatable(L, PLACE_GUARD_TYPE);
  lua_replace(L, 1);
  *outer = etude_random_enter(etude_lua_context(L), key, 0);
  return etude_lua_call_guarded(L);
}

static int call_wrapped(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

static int keeping_caller(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lua_pushcclosure(L, call_wrapped, 1);
  return 1;
}

void etude_lua_open_calls(lua_State *L) {
  static const bool off = false;
  static const bool on = true;
  static const luaL_Reg natives[] = {
      {"call_module", etude_lua_call_module},
      {"with_random_place", with_random_place},
      {"keeping_caller", keeping_caller},
      {0},
  };
  etude_lua_define_type(L, GRAD_GUARD_TYPE,
                        (const luaL_Reg[]){{"__close", restore_grad_mode}, {0}});
  etude_lua_define_type(L, PLACE_GUARD_TYPE,
                        (const luaL_Reg[]){{"__close", leave_random_place}, {0}});
  etude_lua_register(L, ETUDE_NATIVE, natives);
  etude_lua_register_with(L, ETUDE_FUNCTION, "no_grad", set_grad_mode, &off);
  etude_lua_register_with(L, ETUDE_FUNCTION, "enable_grad", set_grad_mode, &on);
  etude_lua_register_with(L, ETUDE_FUNCTION, "is_grad_enabled", is_grad_enabled, NULL);
  etude_lua_register_with(L, ETUDE_FUNCTION, "with_random_key", with_random_place, NULL);
}
