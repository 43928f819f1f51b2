/* The module `etude.native`: the state's one context, and the tables that bindings go in. */
#include "bindings/binding.h"

static const char *const STATE_KEY = "etude.state";
static const char *const OPENED_KEY = "etude.opened";

etude_lua *etude_lua_self(lua_State *L) {
  etude_lua *self = lua_touserdata(L, lua_upvalueindex(1));
  if (!self->ctx) luaL_error(L, "etude has been closed");
  self->running = L;
  return self;
}

etude_context *etude_lua_context(lua_State *L) {
  return etude_lua_self(L)->ctx;
}

void etude_lua_set_functions(lua_State *L, const luaL_Reg *functions) {
  lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  luaL_setfuncs(L, functions, 1);
}

etude_lua *etude_lua_push_binding(lua_State *L, lua_CFunction function) {
  lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  etude_lua *self = lua_touserdata(L, -1);
  lua_pushcclosure(L, function, 1);
  return self;
}

static int refuse(lua_State *L) {
  etude_lua_require_freedom(L);
  return 0;
}

/* Sets a field of one of the tables in the table at `parent`, making that if need be. */
static void set_in(lua_State *L, int parent, const char *table, const char *name, int value) {
  luaL_getsubtable(L, parent, table);
  lua_pushvalue(L, value);
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
}

void etude_lua_register_with(lua_State *L, int places, const char *name, lua_CFunction function,
                             const void *data) {
  lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  const etude_lua *self = lua_touserdata(L, -1);
  lua_pushlightuserdata(L, (void *)data);
  lua_pushcclosure(L, self->withholds ? refuse : function, 2);
  const int closure = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, ETUDE_NATIVE_KEY);
  if (places & ETUDE_NATIVE) set_in(L, LUA_REGISTRYINDEX, ETUDE_NATIVE_KEY, name, closure);
  if (places & ETUDE_FUNCTION) set_in(L, closure + 1, "functions", name, closure);
  if (places & ETUDE_METHOD) set_in(L, closure + 1, "methods", name, closure);
  if (places & ETUDE_METAMETHOD) set_in(L, LUA_REGISTRYINDEX, ETUDE_TENSOR_TYPE, name, closure);
  lua_pop(L, 2);
}

void etude_lua_register(lua_State *L, int places, const luaL_Reg *functions) {
  for (; functions->name; functions++)
    etude_lua_register_with(L, places, functions->name, functions->func, NULL);
}

void etude_lua_define_type(lua_State *L, const char *name, const luaL_Reg *metamethods) {
  luaL_newmetatable(L, name);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  etude_lua_set_functions(L, metamethods);
  lua_pop(L, 1);
}

static void write_place(void *user, char *text, size_t bytes) {
  const etude_lua *self = user;
  etude_lua_locate(self->running, text, bytes);
}

static void forget_place(void *user) {
  etude_lua *self = user;
  self->running = self->main_thread;
}

/* Lua finalizes in reverse order of making, so every handle has gone before this runs. */
static int close_state(lua_State *L) {
  etude_lua *self = lua_touserdata(L, 1);
  if (!self->ctx) return 0;
  for (size_t i = 0; i < self->temporaries.count; i++)
    etude_tensor_release(self->ctx, self->temporaries.items[i].tensor);
  etude_free(&self->ctx->allocator, self->temporaries.items);
  self->ctx->locator = (etude_locator){0};
  self->ctx->hosting.scripts = NULL;
  etude_context_close(self->ctx);
  *self = (etude_lua){0};
  return 0;
}

/* It is in the registry before it has a context, so that whatever raises, none is lost. */
static etude_lua *find_self(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY) == LUA_TNIL) {
    etude_lua *made = lua_newuserdatauv(L, sizeof *made, 0);
    *made = (etude_lua){0};
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_copy(L, -1, -2);
    lua_setfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  }
  etude_lua *self = lua_touserdata(L, -1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  self->running = self->main_thread = lua_tothread(L, -1);
  lua_pop(L, 2);
  return self;
}

static void take_context(etude_lua *self, etude_context *ctx) {
  self->ctx = ctx;
  ctx->locator = (etude_locator){write_place, forget_place, self};
  ctx->hosting.scripts = self->main_thread;
}

void etude_lua_attach(lua_State *L, etude_context *ctx) {
  etude_lua *self = find_self(L);
  if (self->ctx == ctx) return;
  if (self->ctx) luaL_error(L, "this Lua state has another context already");
  if (ctx->locator.user) luaL_error(L, "this context has another Lua state already");
  ctx->hosting.sharers++;
  take_context(self, ctx);
}

static void make_context(lua_State *L, etude_lua *self) {
  etude_error error;
  etude_context *ctx = NULL;
  if (etude_context_open(&etude_system_allocator, &(etude_settings){0}, &error, &ctx)) {
    lua_pushstring(L, error.message);
    lua_error(L);
  }
  take_context(self, ctx);
}

/* A restricted recipe gets nothing of a part that reaches outside. In the others, a path is refused
 * where it is checked. */
static const struct {
  void (*open)(lua_State *L);
  bool reaches_outside;
} PARTS[] = {
    {etude_lua_open_handles, false},
    {etude_lua_open_scopes, false},
    {etude_lua_open_calls, false},
    {etude_lua_open_errors, false},
    {etude_lua_open_runtime, false},
    {etude_lua_open_timing, false},
    {etude_lua_open_json, false},
    {etude_lua_open_paths, false},
    {etude_lua_open_whole_file, true},
    {etude_lua_open_creation, false},
    {etude_lua_open_tables, false},
    {etude_lua_open_elementwise, false},
    {etude_lua_open_shapes, false},
    {etude_lua_open_reductions, false},
    {etude_lua_open_layers, false},
    {etude_lua_open_spatial, false},
    {etude_lua_open_properties, false},
    {etude_lua_open_optimizer, false},
    {etude_lua_open_precision, false},
    {etude_lua_open_trainer, false},
    {etude_lua_open_data, false},
    {etude_lua_open_safetensors, false},
    {etude_lua_open_checkpoint_json, false},
    {etude_lua_open_checkpoint_folder, true},
    {etude_lua_open_logging, true},
    {etude_lua_open_log_formats, false},
    {etude_lua_open_attention, false},
    {etude_lua_open_norms, false},
    {etude_lua_open_order, false},
    {etude_lua_open_images, false},
    {etude_lua_open_tokenizer, false},
    {etude_lua_open_corpus, false},
    {etude_lua_open_text_files, false},
    {etude_lua_open_hub, true},
    {etude_lua_open_streaming, true},
    {etude_lua_open_programs, false},
    {etude_lua_open_custom, false},
    {etude_lua_open_ranks, false},
};

int etude_lua_open_native(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, OPENED_KEY) == LUA_TNIL) {
    etude_lua *self = find_self(L);
    if (!self->ctx) make_context(L, self);
    for (size_t i = 0; i < ETUDE_COUNT_OF(PARTS); i++) {
      self->withholds = PARTS[i].reaches_outside && self->ctx->hosting.restricted;
      PARTS[i].open(L);
    }
    self->withholds = false;
    lua_pushboolean(L, true);
    lua_setfield(L, LUA_REGISTRYINDEX, OPENED_KEY);
  }
  lua_pop(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, ETUDE_NATIVE_KEY);
  return 1;
}
