/* The Lua state that a context makes for itself: its memory, its output and its limits. */
#include "host/guest.h"

#include <dlfcn.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

enum {
  INSTRUCTIONS_BETWEEN_LOOKS = 1000,
  GRACE_INSTRUCTIONS = 2000000, /* for our own code to finish what it does, or to clean up */
};

typedef struct own_state {
  etude_context *ctx;
  int depth;
  bool was_refused;
  int64_t instructions_left;
  char warning[ETUDE_MESSAGE_BYTES]; /* its pieces so far */
} own_state;

static own_state *own_state_of(lua_State *L) {
  void *self = NULL;
  (void)lua_getallocf(L, &self);
  return self;
}

static void *reallocate(void *user, void *old, size_t old_bytes, size_t bytes) {
  own_state *self = user;
  const etude_allocator *allocator = &self->ctx->allocator;
  if (old && bytes <= old_bytes && bytes > old_bytes / 2) return old;
  void *memory = bytes ? etude_allocate_aligned(allocator, bytes, alignof(max_align_t)) : NULL;
  if (bytes && !memory) {
    self->was_refused = true;
    return NULL;
  }
  if (old && memory) memcpy(memory, old, bytes < old_bytes ? bytes : old_bytes);
  etude_free(allocator, old);
  return memory;
}

static void write_log(const own_state *self, etude_log_level level, const char *message) {
  const etude_log_sink log = self->ctx->hosting.log;
  if (log.write) log.write(level, message, log.user);
}

/* One piece alone that starts with @ is a control message for Lua. */
static void take_warning(void *user, const char *piece, int continues) {
  own_state *self = user;
  const size_t length = strlen(self->warning);
  if (!length && !continues && piece[0] == '@') return;
  (void)snprintf(self->warning + length, sizeof self->warning - length, "%s", piece);
  if (continues) return;
  write_log(self, ETUDE_LOG_WARNING, self->warning);
  self->warning[0] = '\0';
}

static int print(lua_State *L) {
  const int count = lua_gettop(L);
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  for (int i = 1; i <= count; i++) {
    if (i > 1) luaL_addchar(&line, '\t');
    luaL_tolstring(L, i, NULL);
    luaL_addvalue(&line);
  }
  luaL_pushresult(&line);
  write_log(own_state_of(L), ETUDE_LOG_INFO, lua_tostring(L, -1));
  return 0;
}

/* Once it has tripped, it looks at every instruction, so that no pcall in a loop can outlast it. */
static void look(lua_State *L, lua_Debug *frame) {
  own_state *self = own_state_of(L);
  const etude_hosting *hosting = &self->ctx->hosting;
  self->instructions_left -= lua_gethookcount(L);
  const bool is_spent = hosting->instruction_limit && self->instructions_left < 0;
  const bool has_tripped = is_spent || atomic_load(&hosting->is_cancelled);
  lua_sethook(L, look, LUA_MASKCOUNT, has_tripped ? 1 : INSTRUCTIONS_BETWEEN_LOOKS);
  if (!has_tripped) return;

  lua_getinfo(L, "Sl", frame);
  const bool is_ours = strncmp(frame->source, ETUDE_CHUNK_PREFIX, strlen(ETUDE_CHUNK_PREFIX)) == 0;
  if (is_ours && !(is_spent && self->instructions_left < -GRACE_INSTRUCTIONS)) return;
  if (!is_spent) etude_lua_raise(L, "the host has cancelled the run");
  self->instructions_left = -1;
  etude_lua_raise(L, "the recipe is past the host's limit of %I instructions",
                  (lua_Integer)hosting->instruction_limit);
}

void etude_own_state_watch(lua_State *L, bool watches) {
  const bool is_needed = watches || own_state_of(L)->ctx->hosting.instruction_limit;
  lua_sethook(L, is_needed ? look : NULL, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_LOOKS);
}

/* A coroutine inherits the hook of its maker, and may still be running when a cancel comes. */
static int make_watched_coroutine(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_insert(L, 1);
  const lua_Hook hook = lua_gethook(L);
  if (!hook) etude_own_state_watch(L, true);
  const int result = lua_pcall(L, 1, 1, 0);
  if (!hook) lua_sethook(L, NULL, 0, 0);
  return result == LUA_OK ? 1 : lua_error(L);
}

static void watch_coroutines(lua_State *L, const char *maker) {
  lua_getglobal(L, "coroutine");
  lua_getfield(L, -1, maker);
  lua_pushcclosure(L, make_watched_coroutine, 1);
  lua_setfield(L, -2, maker);
  lua_pop(L, 1);
}

void etude_own_state_enter(lua_State *L) {
  own_state *self = own_state_of(L);
  if (self->depth++ > 0) return;
  self->instructions_left = self->ctx->hosting.instruction_limit;
  self->was_refused = false;
}

void etude_own_state_leave(lua_State *L) {
  own_state_of(L)->depth--;
}

bool etude_own_state_is_running(lua_State *L) {
  return own_state_of(L)->depth > 0;
}

bool etude_own_state_was_refused(lua_State *L) {
  return own_state_of(L)->was_refused;
}

static void close_own_state(void *scripts) {
  own_state *self = own_state_of(scripts);
  etude_context *ctx = self->ctx;
  lua_close(scripts);
  ctx->hosting.scripts = NULL;
  ctx->hosting.close_scripts = NULL;
  etude_free(&ctx->allocator, self);
}

/* A program that exports its own Lua gives us that one's functions, wherever the names agree.
 * Versions before 5.4 lack the second of these. */
static bool is_lua_mixed_up(void) {
  Dl_info common = {0};
  Dl_info recent = {0};
  (void)dladdr((void *)lua_settop, &common);
  (void)dladdr((void *)lua_newuserdatauv, &recent);
  return common.dli_fbase != recent.dli_fbase || lua_version(NULL) != LUA_VERSION_NUM;
}

etude_status etude_own_state_open(etude_context *ctx) {
  if (is_lua_mixed_up())
    return etude_fail(
        &ctx->error, ETUDE_ERR_ARGUMENT,
        "this program exports the functions of another Lua, which take the place of "
        "Lua 5.4's; hide them, as with -Wl,--exclude-libs,ALL or -fvisibility=hidden");
  own_state *self = etude_allocate(&ctx->allocator, 1, sizeof *self);
  if (self) self->ctx = ctx;
  lua_State *L = self ? lua_newstate(reallocate, self) : NULL;
  if (!L) {
    etude_free(&ctx->allocator, self);
    return etude_out_of_memory(ctx, "a Lua state");
  }
  lua_setwarnf(L, take_warning, self);
  ctx->hosting.scripts = L;
  ctx->hosting.close_scripts = close_own_state;
  return ETUDE_OK;
}

int etude_own_state_furnish(lua_State *L) {
  lua_register(L, "print", print);
  watch_coroutines(L, "create");
  watch_coroutines(L, "wrap");
  const bool is_restricted = own_state_of(L)->ctx->hosting.restricted;
  etude_lua_require(L, "etude.embedding.confine");
  lua_pushboolean(L, is_restricted);
  lua_call(L, 1, 0);
  etude_own_state_watch(L, false);
  return 0;
}
