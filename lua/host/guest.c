/* The one door from a host's call into Lua. */
#include "host/guest.h"

#include "host/etude_lua.h"

#include <locale.h>
#include <lualib.h>
#include <string.h>

typedef struct visit {
  lua_CFunction body;
  void *data;
  etude_lua *self; /* once it is known */
} visit;

static int describe_error(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  return 1;
}

static int add_traceback(lua_State *L) {
  const char *message = luaL_tolstring(L, 1, NULL);
  if (!strstr(message, "\nstack traceback:")) luaL_traceback(L, L, message, 1);
  return 1;
}

static int run_body(lua_State *L) {
  visit *call = lua_touserdata(L, 1);
  call->self = etude_lua_push_binding(L, call->body);
  lua_pushlightuserdata(L, call->data);
  lua_call(L, 1, 0);
  return 0;
}

/* A failure keeps only its words when Lua passes it on as a value, or adds a place to it. Lua's own
 * words are a common enough phrase, so they count only if the allocator has refused. */
static bool lacks_memory(const etude_context *ctx) {
  const etude_hosting *hosting = &ctx->hosting;
  if (strstr(ctx->error.message, "out of memory")) return true;
  if (!strstr(ctx->error.message, "not enough memory")) return false;
  return !hosting->close_scripts || etude_own_state_was_refused(hosting->scripts);
}

static etude_status status_of(const etude_context *ctx, const etude_lua *self, etude_status usual) {
  const char *message = ctx->error.message;
  if (atomic_load(&ctx->hosting.is_cancelled)) return ETUDE_ERR_CANCELLED;
  if (self && self->raised.status && strstr(message, self->raised.opening))
    return self->raised.status;
  return lacks_memory(ctx) ? ETUDE_ERR_MEMORY : usual;
}

/* Lua writes numbers by the thread's locale, which for this while is a plain one. */
static etude_status protect(etude_context *ctx, lua_State *L, lua_CFunction function, visit *call,
                            etude_status usual) {
  locale_t plain = lua_checkstack(L, 3) ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
  if (!plain) return etude_out_of_memory(ctx, "the Lua stack");
  locale_t hosts = uselocale(plain);
  const int top = lua_gettop(L);
  lua_pushcfunction(L, usual == ETUDE_ERR_SCRIPT ? add_traceback : describe_error);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, call);

  etude_status status = ETUDE_OK;
  if (lua_pcall(L, 1, 0, top + 1) != LUA_OK) {
    etude_explain(&ctx->error, "%s",
                  lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error");
    status = status_of(ctx, call->self, usual);
  }
  lua_settop(L, top);
  (void)uselocale(hosts);
  freelocale(plain);
  return status;
}

static int prepare_own_state(lua_State *L) {
  const visit *call = lua_touserdata(L, 1);
  luaL_openlibs(L);
  etude_lua_attach(L, call->data);
  luaL_requiref(L, "etude", luaopen_etude, 0);
  return etude_own_state_furnish(L);
}

static etude_status open_own_state(etude_context *ctx) {
  etude_hosting *hosting = &ctx->hosting;
  ETUDE_TRY(etude_own_state_open(ctx));
  const etude_status status =
      protect(ctx, hosting->scripts, prepare_own_state, &(visit){.data = ctx}, ETUDE_ERR_SCRIPT);
  if (status) hosting->close_scripts(hosting->scripts);
  return status;
}

etude_status etude_guest_call(etude_context *ctx, lua_CFunction body, void *data,
                              etude_status usual) {
  if (!ctx->hosting.scripts) ETUDE_TRY(open_own_state(ctx));
  lua_State *L = ctx->hosting.scripts;
  const bool is_own = ctx->hosting.close_scripts != NULL;
  if (is_own) etude_own_state_enter(L);
  const etude_status status = protect(ctx, L, run_body, &(visit){body, data, NULL}, usual);
  if (is_own) etude_own_state_leave(L);
  return status;
}

void etude_guest_make_room(etude_context *ctx) {
  const etude_hosting *hosting = &ctx->hosting;
  if (hosting->memory_limit && hosting->close_scripts) lua_gc(hosting->scripts, LUA_GCCOLLECT);
}

static int prepare_hosts_state(lua_State *L) {
  const visit *call = lua_touserdata(L, 1);
  etude_lua_attach(L, call->data);
  luaL_requiref(L, "etude", luaopen_etude, 0);
  return 0;
}

etude_status etude_use_lua(etude_context *context, lua_State *L) {
  ETUDE_ENTER(context, L);
  const etude_hosting *hosting = &context->hosting;
  if (hosting->close_scripts)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "etude_use_lua comes too late: the context has made a Lua state of its own");
  if (hosting->restricted || hosting->instruction_limit)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "Etude can restrict only a Lua state of its own, and not the host's");
  return protect(context, L, prepare_hosts_state, &(visit){.data = context}, ETUDE_ERR_ARGUMENT);
}

void etude_guest_push_errand(lua_State *L, const char *name) {
  etude_lua_require(L, "etude.embedding");
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

void etude_guest_give(lua_State *L, const char *name) {
  etude_lua_require(L, "etude.embedding.host");
  lua_pushstring(L, name);
  lua_rotate(L, -3, -1);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

etude_status etude_guest_blame(etude_lua *self, etude_status status, const char *who) {
  etude_error *error = &self->ctx->error;
  if (!status) return ETUDE_OK;
  if (!error->message[0]) etude_explain(error, "the host's %s failed, with status %d", who, status);
  etude_lua_note_status(self, status);
  return status;
}
