/* Users' own operators, and activation checkpointing. lua/etude/operator.lua is the first's face.
 */
#include "tensor/custom.h"
#include "bindings/handle.h"
#include "tensor/recompute.h"

static const char *const REGION_GUARD_TYPE = "etude.Region";
static const char *const ANCHOR_TYPE = "etude.BackwardAnchor";

/* Anchored in the registry, with the name and the backward closure as its user values. */
typedef struct anchor {
  etude_lua *self;
  lua_State *main_thread; /* the coroutine that made it may be gone by backward */
  int reference;
  bool is_given; /* to the engine, which then releases it */
} anchor;

enum { NAME_SLOT = 1, CLOSURE_SLOT };

typedef struct backward_call {
  etude_tensor *dout;
  etude_tensor *const *saved;
  size_t saved_count;
  etude_tensor **din;
} backward_call;

static void push_temporary(lua_State *L, etude_tensor *tensor) {
  luaL_checkstack(L, LUA_MINSTACK, "too many saved tensors");
  etude_lua_finish(L, etude_detach(etude_lua_begin(L), tensor));
}

/* Upvalue 2 takes the gradient and the saved tensors, and gives a tensor or nil for each input. */
static int run_backward(lua_State *L) {
  const backward_call *call = lua_touserdata(L, 1);
  lua_pop(L, 1);
  etude_scope_open(L);
  lua_toclose(L, 1);
  lua_pushvalue(L, lua_upvalueindex(2));
  push_temporary(L, call->dout);
  for (size_t i = 0; i < call->saved_count; i++) push_temporary(L, call->saved[i]);
  lua_call(L, 1 + (int)call->saved_count, ETUDE_MAX_INPUTS);
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++)
    call->din[i] = etude_tensor_retain(etude_lua_optional_tensor(L, 2 + i));
  return 0;
}

static etude_status backward(etude_context *ctx, void *user, etude_tensor *dout,
                             etude_tensor *const *saved, size_t saved_count, etude_tensor **din) {
  const anchor *held = user;
  lua_State *L = held->main_thread;
  if (!lua_checkstack(L, 4)) return etude_out_of_memory(ctx, "the Lua stack");

  const int top = lua_gettop(L);
  lua_State *running = held->self->running;
  backward_call call = {dout, saved, saved_count, din};
  lua_rawgeti(L, LUA_REGISTRYINDEX, held->reference);
  lua_getiuservalue(L, -1, CLOSURE_SLOT);
  lua_pushlightuserdata(L, &call);
  etude_status status = ETUDE_OK;
  if (lua_pcall(L, 1, 0, 0) != LUA_OK) {
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error";
    lua_getiuservalue(L, top + 1, NAME_SLOT);
    status = etude_fail(&ctx->error, ETUDE_ERR_SCRIPT, "the backward of %s failed: %s",
                        lua_tostring(L, -1), message);
  }
  lua_settop(L, top);
  held->self->running = running;
  return status;
}

static void release(void *user) {
  const anchor *held = user;
  if (lua_checkstack(held->main_thread, 2))
    luaL_unref(held->main_thread, LUA_REGISTRYINDEX, held->reference);
}

static int close_anchor(lua_State *L) {
  anchor *held = luaL_checkudata(L, 1, ANCHOR_TYPE);
  if (!held->is_given) release(held);
  return 0;
}

/* It is released when the binding ends, unless it has been given by then. */
static anchor *push_anchor(lua_State *L, int name, int function) {
  anchor *held = lua_newuserdatauv(L, sizeof *held, CLOSURE_SLOT);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  *held = (anchor){etude_lua_self(L), lua_tothread(L, -1), LUA_NOREF, false};
  lua_pop(L, 1);
  luaL_setmetatable(L, ANCHOR_TYPE);
  lua_toclose(L, -1);
  lua_pushvalue(L, name);
  lua_setiuservalue(L, -2, NAME_SLOT);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, function);
  lua_pushcclosure(L, run_backward, 2);
  lua_setiuservalue(L, -2, CLOSURE_SLOT);
  lua_pushvalue(L, -1);
  held->reference = luaL_ref(L, LUA_REGISTRYINDEX);
  return held;
}

static int link_custom(lua_State *L) {
  enum { NAME = 1, BACKWARD, RESULT, INPUTS, FIRST_SAVED };
  etude_custom_call call = {
      .name = luaL_checkstring(L, NAME), .backward = backward, .release = release};
  etude_tensor *result = etude_lua_check_tensor(L, RESULT);
  luaL_checktype(L, INPUTS, LUA_TTABLE);
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, INPUTS, i + 1);
    call.in[i] = etude_lua_to_tensor(L, -1);
  }

  call.saved_count = (size_t)(lua_gettop(L) - INPUTS);
  etude_tensor **saved = lua_newuserdatauv(L, call.saved_count * sizeof(etude_tensor *), 0);
  for (size_t i = 0; i < call.saved_count; i++)
    saved[i] = etude_lua_check_tensor(L, FIRST_SAVED + (int)i);
  call.saved = saved;
  anchor *held = call.user = push_anchor(L, NAME, BACKWARD);
  etude_context *ctx = etude_lua_begin(L);
  held->is_given = true;
  return etude_lua_finish(L, etude_link_custom(ctx, &call, result));
}

static int close_region(lua_State *L) {
  etude_region_close(etude_lua_context(L));
  return 0;
}

/* The scope frees what the function made on the way, which is the point of it all. */
static int call_in_scope(lua_State *L, int guards) {
  etude_scope_open(L);
  lua_toclose(L, 1);
  if (guards) {
    etude_lua_check(L, etude_region_open(etude_lua_context(L)));
    lua_toclose(L, 2);
  }
  lua_call(L, lua_gettop(L) - guards - 2, LUA_MULTRET);
  etude_scope_keep_results(L, guards + 2);
  return lua_gettop(L) - guards - 1;
}

static int checkpoint(lua_State *L) {
  const etude_context *ctx = etude_lua_context(L);
  if (!lua_isfunction(L, 1) && !lua_istable(L, 1))
    etude_lua_wrong_type(L, 1, "a function or a module");
  if (!ctx->grad_enabled || ctx->region) return call_in_scope(L, 0);
  lua_newuserdatauv(L, 0, 0);
  luaL_setmetatable(L, REGION_GUARD_TYPE);
  lua_insert(L, 1);
  return call_in_scope(L, 1);
}

void etude_lua_open_custom(lua_State *L) {
  etude_lua_define_type(L, ANCHOR_TYPE, (const luaL_Reg[]){{"__close", close_anchor}, {0}});
  etude_lua_define_type(L, REGION_GUARD_TYPE, (const luaL_Reg[]){{"__close", close_region}, {0}});
  etude_lua_register_with(L, ETUDE_NATIVE, "link_custom", link_custom, NULL);
  etude_lua_register_with(L, ETUDE_NATIVE, "checkpoint", checkpoint, NULL);
}
