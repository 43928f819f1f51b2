/* Scopes. Lua counts no references, so without them the planner could never know that a value is
 * dead, and nothing could be fused or live in the arena. */
#include "bindings/handle.h"

static const char *const GUARD_KEY = "etude.scope";

void etude_scope_adopt(etude_lua *self, etude_handle *handle) {
  self->temporaries.items[self->temporaries.count++] =
      (etude_temporary){handle->tensor, handle, self->scope_depth, false};
  handle->temporary = self->temporaries.count;
  etude_pacer_count_temporary(self, handle->tensor);
}

void etude_scope_disown(etude_lua *self, etude_handle *handle) {
  if (!handle->temporary) return;
  etude_temporary *temporary = &self->temporaries.items[handle->temporary - 1];
  temporary->tensor = NULL;
  temporary->handle = NULL;
  handle->temporary = 0;
  etude_pacer_count_kept(self, handle->tensor);
}

static void move_temporary(etude_lua *self, size_t from, size_t *to) {
  const etude_temporary temporary = self->temporaries.items[from];
  self->temporaries.items[(*to)++] = temporary;
  if (temporary.handle) temporary.handle->temporary = *to;
}

void etude_scope_drop_orphans(etude_lua *self) {
  if (!self->orphans) return;
  size_t kept = 0;
  for (size_t i = 0; i < self->temporaries.count; i++) {
    if (self->temporaries.items[i].handle)
      move_temporary(self, i, &kept);
    else
      etude_tensor_release_collected(self->ctx, self->temporaries.items[i].tensor);
  }
  self->temporaries.count = kept;
  self->orphans = 0;
}

/* The list is in order of depth, so the innermost scope's temporaries are at its end. */
static int close_scope(lua_State *L) {
  etude_lua *self = etude_lua_self(L);
  if (!self->scope_depth) return 0;
  const int depth = self->scope_depth--;
  if (self->module_scope == depth) self->module_scope = 0;

  size_t kept = self->temporaries.count;
  while (kept > 0 && self->temporaries.items[kept - 1].depth == depth) kept--;
  for (size_t i = kept; i < self->temporaries.count; i++) {
    etude_temporary *temporary = &self->temporaries.items[i];
    if (temporary->returned && temporary->handle && self->scope_depth) {
      *temporary =
          (etude_temporary){temporary->tensor, temporary->handle, self->scope_depth, false};
      move_temporary(self, i, &kept);
    } else if (temporary->returned && temporary->handle) {
      etude_scope_disown(self, temporary->handle);
    } else {
      if (temporary->handle) *temporary->handle = (etude_handle){0};
      etude_tensor_release(self->ctx, temporary->tensor);
    }
  }
  self->temporaries.count = kept;
  if (!kept) self->orphans = 0;
  return 0;
}

void etude_scope_open(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, GUARD_KEY);
  lua_insert(L, 1);
  etude_lua_self(L)->scope_depth++;
}

static void mark_returned(lua_State *L, int index) {
  const etude_handle *handle = luaL_testudata(L, index, ETUDE_TENSOR_TYPE);
  if (!handle || !handle->temporary) return;
  etude_lua *self = etude_lua_self(L);
  etude_temporary *temporary = &self->temporaries.items[handle->temporary - 1];
  if (temporary->depth == self->scope_depth) temporary->returned = true;
}

/* The table at `seen` is both a set of the tables met and, by number, the list of them. */
static void visit(lua_State *L, int index, int seen, lua_Integer *count) {
  if (!lua_istable(L, index)) {
    mark_returned(L, index);
    return;
  }
  index = lua_absindex(L, index);
  lua_pushvalue(L, index);
  const bool is_new = lua_rawget(L, seen) == LUA_TNIL;
  lua_pop(L, 1);
  if (!is_new) return;
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_rawset(L, seen);
  lua_pushvalue(L, index);
  lua_rawseti(L, seen, ++*count);
}

static void mark_in_table(lua_State *L, int index) {
  lua_newtable(L);
  const int seen = lua_gettop(L);
  lua_Integer count = 0;
  visit(L, index, seen, &count);
  for (lua_Integer next = 1; next <= count; next++) {
    lua_rawgeti(L, seen, next);
    for (lua_pushnil(L); lua_next(L, seen + 1); lua_pop(L, 1)) {
      visit(L, -2, seen, &count);
      visit(L, -1, seen, &count);
    }
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

void etude_scope_keep_results(lua_State *L, int first) {
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  const int last = lua_gettop(L);
  for (int index = first; index <= last; index++) {
    if (lua_istable(L, index))
      mark_in_table(L, index);
    else
      mark_returned(L, index);
  }
}

/* etude.scope(fn, ...) calls fn; etude.scope() is for a <close> variable. */
static int scope(lua_State *L) {
  const int arguments = lua_gettop(L);
  etude_scope_open(L);
  if (arguments == 0) return 1;
  lua_toclose(L, 1);
  lua_call(L, arguments - 1, LUA_MULTRET);
  etude_scope_keep_results(L, 2);
  return lua_gettop(L) - 1;
}

void etude_lua_open_scopes(lua_State *L) {
  etude_lua_define_type(L, "etude.Scope", (const luaL_Reg[]){{"__close", close_scope}, {0}});
  lua_newuserdatauv(L, 0, 0);
  luaL_setmetatable(L, "etude.Scope");
  lua_setfield(L, LUA_REGISTRYINDEX, GUARD_KEY);
  etude_lua_register_with(L, ETUDE_FUNCTION, "scope", scope, NULL);
}
