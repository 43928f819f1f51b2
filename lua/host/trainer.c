/* Running recipes, and the trainers that they return. */
#include "bindings/trainer.h"
#include "host/guest.h"

#include <limits.h>
#include <string.h>

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

typedef struct recipe_source {
  const char *source, *path; /* one of them */
  etude_trainer *trainer;
} recipe_source;

typedef struct host_listener {
  etude_trainer *trainer;
  etude_event event;
  etude_handler *handler;
  void *user;
} host_listener;

void etude_guest_push_trainer_errand(lua_State *L, const etude_trainer *trainer, const char *name) {
  etude_guest_push_errand(L, name);
  lua_rawgeti(L, LUA_REGISTRYINDEX, trainer->anchor);
  lua_getiuservalue(L, -1, ETUDE_TRAINER_OBJECT);
  lua_remove(L, -2);
}

/* Text only, since Lua does not check bytecode. */
static void push_chunk(lua_State *L, const recipe_source *given) {
  const size_t mark = sizeof BYTE_ORDER_MARK - 1;
  const char *source = given->source;
  if (source && strncmp(source, BYTE_ORDER_MARK, mark) == 0) source += mark;
  const int result = source ? luaL_loadbufferx(L, source, strlen(source), "=recipe", "t")
                            : luaL_loadfilex(L, given->path, "t");
  if (result == LUA_ERRFILE)
    etude_lua_check(
        L, etude_fail(&etude_lua_context(L)->error, ETUDE_ERR_IO, "%s", lua_tostring(L, -1)));
  if (result != LUA_OK) lua_error(L);
}

/* The host's loop must not be held up by an evaluation that is no longer wanted. */
static etude_status stop_if_cancelled(etude_state *state, etude_event event, void *user) {
  (void)event, (void)user;
  if (!atomic_load(&state->ctx->hosting.is_cancelled)) return ETUDE_OK;
  return etude_fail(&state->ctx->error, ETUDE_ERR_CANCELLED, "the host has cancelled the run");
}

static int run_recipe(lua_State *L) {
  enum { LOOP = 1, OBJECT, TRAINER };
  recipe_source *given = lua_touserdata(L, 1);
  etude_lua *self = etude_lua_self(L);
  const bool may_search = self->ctx->hosting.close_scripts && !self->ctx->hosting.restricted;
  lua_settop(L, 0);
  etude_guest_push_errand(L, "run_recipe");
  push_chunk(L, given);
  lua_pushstring(L, may_search ? given->path : NULL);
  lua_call(L, 2, 2);

  etude_loop *loop = etude_lua_check_loop(L)->trainer;
  const etude_listener listener = {.name = "cancelling",
                                   .role = ETUDE_CALLBACK,
                                   .handlers[ETUDE_EVENT_EVAL_BATCH_START] = stop_if_cancelled};
  etude_lua_check(L, etude_listeners_add(&loop->listeners, &loop->state, &listener));

  etude_trainer *trainer = lua_newuserdatauv(L, sizeof *trainer, ETUDE_TRAINER_VALUES);
  lua_pushvalue(L, OBJECT);
  lua_setiuservalue(L, TRAINER, ETUDE_TRAINER_OBJECT);
  lua_newtable(L);
  lua_pushvalue(L, LOOP);
  lua_rawseti(L, -2, 1); /* whatever a recipe does to its Trainer, the loop must last */
  lua_setiuservalue(L, TRAINER, ETUDE_TRAINER_LISTENERS);
  *trainer = (etude_trainer){.lua = self, .ctx = self->ctx, .loop = loop, .references = 1};
  trainer->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
  given->trainer = trainer;
  return 0;
}

static etude_status open_trainer(etude_context *context, recipe_source given, etude_trainer **out) {
  ETUDE_TRY(etude_guest_call(context, run_recipe, &given, ETUDE_ERR_SCRIPT));
  *out = given.trainer;
  return ETUDE_OK;
}

etude_status etude_trainer_from_string(etude_context *context, const char *recipe,
                                       etude_trainer **out) {
  ETUDE_ENTER(context, recipe, out);
  return open_trainer(context, (recipe_source){.source = recipe}, out);
}

etude_status etude_trainer_from_file(etude_context *context, const char *path,
                                     etude_trainer **out) {
  ETUDE_ENTER(context, path, out);
  return open_trainer(context, (recipe_source){.path = path}, out);
}

static int close_trainer(lua_State *L) {
  etude_guest_push_trainer_errand(L, lua_touserdata(L, 1), "close");
  lua_call(L, 1, 0);
  return 0;
}

/* If closing fails for want of memory, the collector tries again. */
void etude_trainer_release(etude_trainer *trainer) {
  if (!trainer || etude_admit(trainer->ctx, __func__) || --trainer->references) return;
  etude_context *ctx = trainer->ctx;
  const etude_error kept = ctx->error;
  (void)etude_guest_call(ctx, close_trainer, trainer, ETUDE_ERR_SCRIPT);
  etude_listeners_close(&trainer->loop->listeners, ctx);

  lua_State *L = ctx->hosting.scripts;
  if (lua_checkstack(L, 2)) luaL_unref(L, LUA_REGISTRYINDEX, trainer->anchor);
  if (ctx->hosting.close_scripts) lua_gc(L, LUA_GCCOLLECT);
  ctx->error = kept;
}

static etude_status hear(etude_state *state, etude_event event, void *user) {
  const host_listener *listener = user;
  etude_guest_clear_error(state->ctx);
  const etude_status status = listener->handler(state, event, listener->user);
  return etude_guest_blame(listener->trainer->lua, status, etude_event_names[event]);
}

static int add_listener(lua_State *L) {
  const host_listener *given = lua_touserdata(L, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, given->trainer->anchor);
  lua_getiuservalue(L, -1, ETUDE_TRAINER_LISTENERS);
  host_listener *kept = lua_newuserdatauv(L, sizeof *kept, 0);
  *kept = *given;
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);

  etude_loop *loop = given->trainer->loop;
  etude_listener listener = {
      .name = "host", .role = ETUDE_CALLBACK, .phase = INT_MAX, .user = kept};
  listener.handlers[given->event] = hear;
  etude_lua_check(L, etude_listeners_add(&loop->listeners, &loop->state, &listener));
  return 0;
}

etude_status etude_trainer_on(etude_trainer *trainer, etude_event event, etude_handler *handler,
                              void *user) {
  etude_context *context = etude_context_of(trainer);
  ETUDE_ENTER(context, handler);
  if ((unsigned)event >= ETUDE_EVENT_COUNT)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "there is no event %d", (int)event);
  return etude_guest_call(context, add_listener, &(host_listener){trainer, event, handler, user},
                          ETUDE_ERR_ARGUMENT);
}

static int step(lua_State *L) {
  etude_trainer *trainer = lua_touserdata(L, 1);
  etude_guest_push_trainer_errand(L, trainer, "step");
  lua_call(L, 1, 1);
  if (!lua_isnil(L, -1)) trainer->lacking = etude_guest_check_queue(L, -1);
  return 0;
}

bool etude_trainer_done(const etude_trainer *trainer) {
  if (!trainer || etude_admit(trainer->ctx, __func__)) return false;
  const etude_loop *loop = trainer->loop;
  return !loop->fitting && loop->state.has_max_duration && etude_state_is_finished(&loop->state);
}

etude_status etude_trainer_step(etude_trainer *trainer) {
  ETUDE_TRY(etude_admit(etude_context_of(trainer), __func__));
  trainer->lacking = NULL;
  if (etude_trainer_done(trainer)) return ETUDE_OK;
  ETUDE_TRY(etude_guest_call(trainer->ctx, step, trainer, ETUDE_ERR_SCRIPT));
  if (!trainer->lacking) return ETUDE_OK;
  return etude_fail(&trainer->ctx->error, ETUDE_ERR_EMPTY,
                    "the queue has too few samples for a batch");
}

etude_status etude_trainer_fit(etude_trainer *trainer) {
  do {
    ETUDE_TRY(etude_trainer_step(trainer));
  } while (!etude_trainer_done(trainer));
  return ETUDE_OK;
}

static int evaluate(lua_State *L) {
  etude_guest_push_trainer_errand(L, lua_touserdata(L, 1), "eval");
  lua_call(L, 1, 0);
  return 0;
}

etude_status etude_trainer_eval(etude_trainer *trainer) {
  ETUDE_TRY(etude_admit(etude_context_of(trainer), __func__));
  return etude_guest_call(trainer->ctx, evaluate, trainer, ETUDE_ERR_SCRIPT);
}

etude_state *etude_trainer_state(etude_trainer *trainer) {
  return trainer ? &trainer->loop->state : NULL;
}
