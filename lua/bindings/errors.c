/* Errors that point at the user's line and layer, however deep in our own Lua they arise. */
#include "bindings/handle.h"

#include <stdio.h>
#include <string.h>

void etude_lua_locate(lua_State *L, char *text, size_t bytes) {
  text[0] = '\0';
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline <= 0) continue;
    if (strncmp(frame.source, ETUDE_CHUNK_PREFIX, strlen(ETUDE_CHUNK_PREFIX)) == 0) continue;
    (void)snprintf(text, bytes, "%s:%d", frame.short_src, frame.currentline);
    return;
  }
}

static bool push_module_of(lua_State *L, lua_Debug *frame) {
  lua_getinfo(L, "f", frame);
  const bool is_module_call = lua_tocfunction(L, -1) == etude_lua_call_module;
  lua_pop(L, 1);
  for (int slot = 1; is_module_call && lua_getlocal(L, frame, slot); slot++) {
    if (lua_istable(L, -1)) return true;
    lua_pop(L, 1);
  }
  return false;
}

/* Pushes " (in Linear 'head')", or "". */
static void push_layer(lua_State *L) {
  const int top = lua_gettop(L);
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++)
    if (push_module_of(L, &frame) && lua_gettop(L) > top + 2) lua_remove(L, -2);
  if (lua_gettop(L) == top) {
    lua_pushliteral(L, "");
    return;
  }

  lua_getfield(L, -1, "_describe_member");
  lua_pushvalue(L, -2);      /* the outermost module */
  lua_pushvalue(L, top + 1); /* the innermost */
  const bool described = lua_pcall(L, 2, 1, 0) == LUA_OK && lua_isstring(L, -1);
  lua_pushfstring(L, described ? " (in %s)" : "", lua_tostring(L, -1));
  lua_replace(L, top + 1);
  lua_settop(L, top + 1);
}

void etude_lua_raise(lua_State *L, const char *format, ...) {
  luaL_checkstack(L, LUA_MINSTACK, "while raising an error");
  char place[LUA_IDSIZE + 16];
  etude_lua_locate(L, place, sizeof place);
  lua_pushfstring(L, place[0] ? "%s: " : "%s", place);

  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  push_layer(L);
  lua_concat(L, 3);
  lua_error(L);
  __builtin_unreachable();
}

void etude_lua_note_status(etude_lua *self, etude_status status) {
  etude_raised *raised = &self->raised;
  raised->status = status;
  (void)snprintf(raised->opening, sizeof raised->opening, "%.*s", (int)sizeof raised->opening - 1,
                 self->ctx->error.message);
}

/* A wrong argument is the script's mistake, and a script's error has been noted where it began. */
void etude_lua_check(lua_State *L, etude_status status) {
  if (!status) return;
  etude_lua *self = etude_lua_self(L);
  if (status != ETUDE_ERR_ARGUMENT && status != ETUDE_ERR_SCRIPT)
    etude_lua_note_status(self, status);
  etude_lua_raise(L, "%s", self->ctx->error.message);
}

void etude_lua_require_freedom(lua_State *L) {
  if (etude_lua_context(L)->hosting.restricted)
    etude_lua_raise(L, "a restricted recipe cannot use files, the network or plug-ins");
}

static int fail(lua_State *L) {
  etude_lua_raise(L, "%s", luaL_checkstring(L, 1));
}

void etude_lua_open_errors(lua_State *L) {
  etude_lua_register_with(L, ETUDE_NATIVE, "fail", fail, NULL);
}
