#include "bindings/handle.h"

etude_tensor *etude_lua_to_tensor(lua_State *L, int index) {
  const etude_handle *handle = luaL_testudata(L, index, ETUDE_TENSOR_TYPE);
  if (!handle) return NULL;
  if (handle->closed) etude_lua_raise(L, "this tensor has been closed");
  if (!handle->tensor)
    etude_lua_raise(L, "this tensor was a temporary of a forward pass, a loss or an etude.scope "
                       "that has ended; return it from there, or call :keep() on it there");
  return handle->tensor;
}

etude_tensor *etude_lua_check_tensor(lua_State *L, int index) {
  etude_tensor *tensor = etude_lua_to_tensor(L, index);
  if (!tensor) etude_lua_wrong_type(L, index, "a tensor");
  return tensor;
}

etude_tensor *etude_lua_optional_tensor(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : etude_lua_check_tensor(L, index);
}

etude_handle *etude_handle_push(lua_State *L) {
  etude_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (etude_handle){0};
  luaL_setmetatable(L, ETUDE_TENSOR_TYPE);
  return handle;
}

etude_context *etude_lua_before_frame(lua_State *L) {
  etude_lua *self = etude_lua_self(L);
  etude_context *ctx = self->ctx;
  if (ctx->eager || etude_tape_is_full(ctx)) {
    etude_lua_before_run(L);
    etude_lua_check(L, etude_tape_run(ctx));
  } else if (!self->scope_depth) {
    etude_pacer_check(L, self);
  }
  return ctx;
}

etude_context *etude_lua_begin(lua_State *L) {
  etude_lua *self = etude_lua_self(L);
  etude_context *ctx = etude_lua_before_frame(L);
  etude_handle_push(L);
  if (self->scope_depth && !ETUDE_RESERVE(&ctx->allocator, &self->temporaries, 1))
    etude_lua_check(L, etude_out_of_memory(ctx, "a scope"));
  self->running = L;
  self->frame = etude_frame_open(ctx);
  return ctx;
}

int etude_lua_finish(lua_State *L, etude_tensor *value) {
  etude_lua *self = etude_lua_self(L);
  etude_handle *handle = lua_touserdata(L, -1);
  etude_lua_check(L, etude_frame_return(self->ctx, self->frame, value, &handle->tensor));
  if (self->scope_depth)
    etude_scope_adopt(self, handle);
  else
    etude_pacer_count_kept(self, value);
  return 1;
}

int etude_lua_finish_in_place(lua_State *L) {
  etude_lua *self = etude_lua_self(L);
  etude_lua_check(L, etude_frame_close(self->ctx, self->frame));
  lua_settop(L, 1);
  return 1;
}

void etude_lua_push_held(lua_State *L, etude_tensor *const *slot) {
  if (!*slot) {
    lua_pushnil(L);
    return;
  }
  etude_handle *handle = etude_handle_push(L);
  handle->tensor = etude_tensor_retain(*slot);
  if (handle->tensor) etude_pacer_count_kept(etude_lua_self(L), handle->tensor);
}

static int tensor_keep(lua_State *L) {
  etude_lua_check_tensor(L, 1);
  etude_scope_disown(etude_lua_self(L), lua_touserdata(L, 1));
  lua_settop(L, 1);
  return 1;
}

/* A finalizer can interrupt a binding that has borrowed the tensor, so there it is left to the
 * collector. Lua tells of a finalizer by refusing to count. */
static int tensor_close(lua_State *L) {
  etude_handle *handle = luaL_checkudata(L, 1, ETUDE_TENSOR_TYPE);
  if (lua_gc(L, LUA_GCCOUNT) < 0) return 0;
  etude_lua *self = etude_lua_self(L);
  etude_scope_disown(self, handle);
  etude_tensor_release(self->ctx, handle->tensor);
  *handle = (etude_handle){.closed = true};
  return 0;
}

/* Unlike closing, this happens at no set moment, so the planner must not notice it. */
static int tensor_collect(lua_State *L) {
  etude_handle *handle = luaL_checkudata(L, 1, ETUDE_TENSOR_TYPE);
  etude_lua *self = lua_touserdata(L, lua_upvalueindex(1));
  if (self->ctx && handle->temporary) {
    self->temporaries.items[handle->temporary - 1].handle = NULL;
    self->orphans++;
  } else if (self->ctx) {
    etude_tensor_release_collected(self->ctx, handle->tensor);
  }
  *handle = (etude_handle){.closed = true};
  return 0;
}

static int is_tensor(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, ETUDE_TENSOR_TYPE) != NULL);
  return 1;
}

void etude_lua_open_handles(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__gc", tensor_collect}, {"__close", tensor_close}, {0}};
  etude_lua_define_type(L, ETUDE_TENSOR_TYPE, metamethods);
  etude_lua_register_with(L, ETUDE_METHOD, "keep", tensor_keep, NULL);
  etude_lua_register_with(L, ETUDE_FUNCTION, "is_tensor", is_tensor, NULL);
}
