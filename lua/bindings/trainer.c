#include "bindings/trainer.h"

#include "bindings/optimizer.h"

#include <string.h>

typedef struct lua_listener {
  etude_lua_loop *loop;
  lua_Integer anchor; /* where the listener's table is among the anchors */
} lua_listener;

/** What the loop wants of Lua. */
typedef struct errand {
  const lua_listener *listener; /* NULL for the workload */
  int which;                    /* the event or the action */
  int64_t index;
  etude_answer *answer;
} errand;

/* The stack of a binding that runs the loop. The functions are made first, as that can raise. */
enum { LOOP = 1, MESSAGE_HANDLER, RUN_ERRAND, FIRST_ERROR };

/* A table of the loops by the addresses of their states, which keeps none alive. */
static const char *const LOOPS_KEY = "etude.loops";

void etude_lua_push_workload(lua_State *L, const etude_state *state) {
  lua_getfield(L, LUA_REGISTRYINDEX, LOOPS_KEY);
  if (lua_rawgetp(L, -1, state) == LUA_TNIL) etude_lua_raise(L, "this trainer has been closed");
  lua_getiuservalue(L, -1, ETUDE_LOOP_WORKLOAD);
  lua_replace(L, -3);
  lua_pop(L, 1);
}

etude_lua_loop *etude_lua_check_loop(lua_State *L) {
  etude_lua_loop *loop = luaL_checkudata(L, LOOP, ETUDE_LOOP_TYPE);
  if (!loop->trainer) etude_lua_raise(L, "this trainer has been closed");
  return loop;
}

/* The stack is gone by the time that fit raises the error again, so a message takes it along. */
static int add_traceback(lua_State *L) {
  const char *message = lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : NULL;
  if (message && !strstr(message, "\nstack traceback:")) luaL_traceback(L, L, message, 1);
  return 1;
}

static void take_results(lua_State *L, etude_loop *trainer, const errand *task) {
  if (task->which == ETUDE_ACTION_LOSS)
    etude_lua_check(L, etude_state_set_loss(&trainer->state, etude_lua_check_tensor(L, -3), false));
  else
    *task->answer = (etude_answer){lua_toboolean(L, -3), lua_tointeger(L, -3), lua_tointeger(L, -2),
                                   lua_tointeger(L, -1)};
}

/* Calls workload:ACTION(index + 1), or workload:notify(listener, event). */
static int run_errand(lua_State *L) {
  const etude_lua_loop *loop = lua_touserdata(L, LOOP);
  const errand *task = lua_touserdata(L, 2);
  lua_getiuservalue(L, LOOP, ETUDE_LOOP_WORKLOAD);
  lua_getfield(L, -1, task->listener ? "notify" : etude_action_names[task->which]);
  lua_insert(L, -2);
  if (task->listener) {
    lua_getiuservalue(L, LOOP, ETUDE_LOOP_ANCHORS);
    lua_rawgeti(L, -1, task->listener->anchor);
    lua_remove(L, -2);
    lua_pushstring(L, etude_event_names[task->which]);
    lua_call(L, 3, 0);
  } else {
    lua_pushinteger(L, task->index + 1);
    lua_call(L, 2, 3);
    take_results(L, loop->trainer, task);
    /* The last batch's outputs are garbage now, and the coming run can reuse their room. */
    if (task->which == ETUDE_ACTION_MEASURE) etude_lua_before_run(L);
  }
  etude_lua_self(L); /* a coroutine that the errand ran may be gone */
  return 0;
}

/* The one door through which the loop enters Lua. No error passes it. */
static etude_status protect(const etude_lua_loop *loop, errand task) {
  lua_State *L = loop->L;
  lua_pushvalue(L, RUN_ERRAND);
  lua_pushvalue(L, LOOP);
  lua_pushlightuserdata(L, &task);
  if (lua_pcall(L, 2, 0, MESSAGE_HANDLER) == LUA_OK) return ETUDE_OK;

  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error";
  etude_explain(&loop->trainer->state.ctx->error, "%s", message);
  lua_settop(L, FIRST_ERROR);
  return ETUDE_ERR_SCRIPT;
}

static etude_status act(etude_state *state, etude_action action, int64_t index,
                        etude_answer *answer, void *loop) {
  (void)state;
  return protect(loop, (errand){NULL, (int)action, index, answer});
}

static etude_status notify(etude_state *state, etude_event event, void *user) {
  (void)state;
  const lua_listener *listener = user;
  return protect(listener->loop, (errand){listener, (int)event, 0, NULL});
}

/* Returns the coroutine that was running the loop before, if any. */
static lua_State *enter(lua_State *L, etude_lua_loop *loop) {
  etude_lua_before_run(L);
  etude_lua_check(L, etude_flush(etude_lua_context(L)));
  lua_settop(L, LOOP);
  lua_pushcfunction(L, add_traceback);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushcclosure(L, run_errand, 1);
  lua_State *outer = loop->L;
  loop->L = L;
  return outer;
}

/* A Lua error goes on as the very value that was raised. */
static int leave(lua_State *L, etude_lua_loop *loop, lua_State *outer, etude_status status) {
  loop->L = outer;
  if (status == ETUDE_ERR_SCRIPT && lua_gettop(L) == FIRST_ERROR) return lua_error(L);
  etude_lua_check(L, status);
  return 0;
}

static int loop_raise(lua_State *L) {
  etude_lua_loop *loop = etude_lua_check_loop(L);
  const etude_event event = (etude_event)luaL_checkoption(L, 2, NULL, etude_event_names);
  lua_State *outer = enter(L, loop);
  return leave(L, loop, outer, etude_loop_raise(loop->trainer, event));
}

static int run_loop(lua_State *L, etude_status (*run)(etude_loop *)) {
  etude_lua_loop *loop = etude_lua_check_loop(L);
  lua_State *outer = enter(L, loop);
  return leave(L, loop, outer, run(loop->trainer));
}

static int loop_predict(lua_State *L) {
  return run_loop(L, etude_loop_predict);
}

static int loop_fit(lua_State *L) {
  return run_loop(L, etude_loop_fit);
}

static int loop_step(lua_State *L) {
  return run_loop(L, etude_loop_step);
}

static int loop_interrupt(lua_State *L) {
  return run_loop(L, etude_loop_interrupt);
}

static int loop_is_fitting(lua_State *L) {
  lua_pushboolean(L, etude_lua_check_loop(L)->trainer->fitting);
  return 1;
}

static int loop_eval(lua_State *L) {
  etude_lua_loop *loop = etude_lua_check_loop(L);
  const int first = (int)luaL_checkinteger(L, 2) - 1;
  const int count = (int)luaL_checkinteger(L, 3);
  lua_State *outer = enter(L, loop);
  return leave(L, loop, outer, etude_loop_eval(loop->trainer, first, count));
}

/* Pops a value and keeps it for as long as the loop lives. */
static lua_Integer anchor(lua_State *L) {
  lua_getiuservalue(L, LOOP, ETUDE_LOOP_ANCHORS);
  lua_insert(L, -2);
  const lua_Integer position = (lua_Integer)lua_rawlen(L, -2) + 1;
  lua_rawseti(L, -2, position);
  lua_pop(L, 1);
  return position;
}

static int loop_add_listener(lua_State *L) {
  enum { OBJECT = 2, NAME, ROLE, PHASE, HEARD };
  static const char *const roles[] = {"algorithm", "callback", "logger", NULL};
  etude_lua_loop *loop = etude_lua_check_loop(L);
  luaL_checktype(L, OBJECT, LUA_TTABLE);
  etude_listener listener = {
      .name = luaL_checkstring(L, NAME),
      .role = (etude_role)luaL_checkoption(L, ROLE, NULL, roles),
      .phase = (int)luaL_checkinteger(L, PHASE),
  };
  luaL_checktype(L, HEARD, LUA_TTABLE);
  for (int event = 0; event < ETUDE_EVENT_COUNT; event++) {
    if (lua_getfield(L, HEARD, etude_event_names[event]) != LUA_TNIL)
      listener.handlers[event] = notify;
    lua_pop(L, 1);
  }

  lua_listener *bound = listener.user = lua_newuserdatauv(L, sizeof *bound, 0);
  anchor(L);
  lua_pushvalue(L, OBJECT);
  *bound = (lua_listener){loop, anchor(L)};
  etude_loop *trainer = loop->trainer;
  etude_lua_check(L, etude_listeners_add(&trainer->listeners, &trainer->state, &listener));
  return 0;
}

static int loop_add_optimizer(lua_State *L) {
  const etude_lua_loop *loop = etude_lua_check_loop(L);
  etude_optimizer *optimizer = etude_lua_check_optimizer(L, 2);
  lua_settop(L, 2);
  anchor(L);
  etude_lua_check(L, etude_loop_add_optimizer(loop->trainer, optimizer));
  return 0;
}

/* Without an interval, the workload is asked. */
static int loop_add_evaluator(lua_State *L) {
  const etude_lua_loop *loop = etude_lua_check_loop(L);
  etude_evaluator evaluator = {.asks = lua_isnoneornil(L, 2)};
  if (!evaluator.asks) evaluator.interval = etude_lua_check_time(L, 2);
  etude_lua_check(L, etude_loop_add_evaluator(loop->trainer, evaluator));
  return 0;
}

static int loop_clear_evaluators(lua_State *L) {
  etude_loop_clear_evaluators(etude_lua_check_loop(L)->trainer);
  return 0;
}

static int loop_open(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  etude_lua_loop *loop = lua_newuserdatauv(L, sizeof *loop, ETUDE_LOOP_VALUES);
  *loop = (etude_lua_loop){0};
  luaL_setmetatable(L, ETUDE_LOOP_TYPE);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, ETUDE_LOOP_WORKLOAD);
  lua_newtable(L);
  lua_setiuservalue(L, -2, ETUDE_LOOP_ANCHORS);
  const etude_workload workload = {act, loop};
  etude_lua_check(L, etude_loop_open(etude_lua_context(L), workload, &loop->trainer));
  lua_getfield(L, LUA_REGISTRYINDEX, LOOPS_KEY);
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, &loop->trainer->state);
  lua_pop(L, 1);
  return 1;
}

static int loop_collect(lua_State *L) {
  etude_lua_loop *loop = luaL_checkudata(L, LOOP, ETUDE_LOOP_TYPE);
  etude_loop_close(loop->trainer);
  loop->trainer = NULL;
  return 0;
}

static int event_names(lua_State *L) {
  lua_createtable(L, ETUDE_EVENT_COUNT, 0);
  for (int event = 0; event < ETUDE_EVENT_COUNT; event++) {
    lua_pushstring(L, etude_event_names[event]);
    lua_rawseti(L, -2, event + 1);
  }
  return 1;
}

static int parse_time(lua_State *L) {
  etude_error error;
  etude_time time;
  if (etude_time_parse(&error, luaL_checkstring(L, 1), &time)) {
    lua_pushnil(L);
    lua_pushstring(L, error.message);
    return 2;
  }
  return etude_lua_push_time(L, time);
}

void etude_lua_open_trainer(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", loop_collect},
      {"raise", loop_raise},
      {"predict", loop_predict},
      {"clear_evaluators", loop_clear_evaluators},
      {"fit", loop_fit},
      {"step", loop_step},
      {"interrupt", loop_interrupt},
      {"is_fitting", loop_is_fitting},
      {"eval", loop_eval},
      {"add_listener", loop_add_listener},
      {"add_optimizer", loop_add_optimizer},
      {"add_evaluator", loop_add_evaluator},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"loop", loop_open},
      {"event_names", event_names},
      {"parse_time", parse_time},
      {0},
  };
  etude_lua_define_type(L, ETUDE_LOOP_TYPE, methods);
  etude_lua_define_type(L, ETUDE_LOOP_TYPE, etude_lua_state_methods);
  etude_lua_define_type(L, ETUDE_LOOP_TYPE, etude_lua_progress_methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);

  luaL_getsubtable(L, LUA_REGISTRYINDEX, LOOPS_KEY);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
}
