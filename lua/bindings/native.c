/* The module `etude.native`: the state's one context, and the tables that bindings go in. */
#include "bindings/binding.h"

static const char *const STATE_KEY = "etude.state";
static const char *const NATIVE_KEY = "etude.native";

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
  lua_pushlightuserdata(L, (void *)data);
  lua_pushcclosure(L, function, 2);
  const int closure = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, NATIVE_KEY);
  if (places & ETUDE_NATIVE) set_in(L, LUA_REGISTRYINDEX, NATIVE_KEY, name, closure);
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

/* Lua finalizes in reverse order of making, so every handle has gone before this runs. */
static int close_state(lua_State *L) {
  etude_lua *self = lua_touserdata(L, 1);
  if (!self->ctx) return 0;
  for (size_t i = 0; i < self->temporaries.count; i++)
    etude_tensor_release(self->ctx, self->temporaries.items[i].tensor);
  etude_free(&self->ctx->allocator, self->temporaries.items);
  etude_context_close(self->ctx);
  *self = (etude_lua){0};
  return 0;
}

static void open_state(lua_State *L) {
  etude_lua *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (etude_lua){.running = L};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);

  etude_error error;
  if (etude_context_open(&etude_system_allocator, &(etude_settings){0}, &error, &self->ctx)) {
    lua_pushstring(L, error.message);
    lua_error(L);
  }
  self->ctx->locator = (etude_locator){write_place, self};
  lua_setfield(L, LUA_REGISTRYINDEX, STATE_KEY);
}

int etude_lua_open_native(lua_State *L) {
  const bool is_open = lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY) != LUA_TNIL;
  lua_pop(L, 1);
  if (!is_open) {
    open_state(L);
    etude_lua_open_handles(L);
    etude_lua_open_scopes(L);
    etude_lua_open_calls(L);
    etude_lua_open_errors(L);
    etude_lua_open_runtime(L);
    etude_lua_open_timing(L);
    etude_lua_open_json(L);
    etude_lua_open_whole_file(L);
    etude_lua_open_creation(L);
    etude_lua_open_tables(L);
    etude_lua_open_elementwise(L);
    etude_lua_open_shapes(L);
    etude_lua_open_reductions(L);
    etude_lua_open_layers(L);
    etude_lua_open_spatial(L);
    etude_lua_open_properties(L);
    etude_lua_open_optimizer(L);
    etude_lua_open_precision(L);
    etude_lua_open_trainer(L);
    etude_lua_open_data(L);
    etude_lua_open_safetensors(L);
    etude_lua_open_checkpoint_json(L);
    etude_lua_open_checkpoint_folder(L);
    etude_lua_open_logging(L);
    etude_lua_open_log_formats(L);
    etude_lua_open_attention(L);
    etude_lua_open_norms(L);
    etude_lua_open_order(L);
    etude_lua_open_images(L);
    etude_lua_open_tokenizer(L);
    etude_lua_open_corpus(L);
    etude_lua_open_text_files(L);
    etude_lua_open_hub(L);
    etude_lua_open_programs(L);
    etude_lua_open_custom(L);
  }
  lua_getfield(L, LUA_REGISTRYINDEX, NATIVE_KEY);
  return 1;
}
