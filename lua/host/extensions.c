/* Functions, operators and algorithms that the host has written in C. */
#include "bindings/trainer.h"
#include "host/guest.h"

static const char *const EXTENSION_TYPE = "etude.Extension";

typedef struct farewell {
  etude_release_function *release;
  void *user;
} farewell;

/** A userdata, and upvalue 2 of its functions. Its user value is its name. */
typedef struct extension {
  farewell last; /* set only when it is registered */
  union {
    etude_function function;
    etude_operator operation;
    etude_algorithm algorithm; /* whose lists are the host's, and last for the call alone */
  };
} extension;

typedef struct registration {
  const char *name;
  extension given;
  void (*push)(lua_State *L, const extension *given); /* the Lua value, from the userdata at 2 */
} registration;

static int collect(lua_State *L) {
  extension *self = luaL_checkudata(L, 1, EXTENSION_TYPE);
  const farewell last = self->last;
  *self = (extension){0};
  etude_call_release(last.release, last.user);
  return 0;
}

static const extension *own_extension(lua_State *L) {
  const extension *self = lua_touserdata(L, lua_upvalueindex(2));
  if (!self->function.size) etude_lua_raise(L, "this function of the host's has been released");
  luaL_checkstack(L, LUA_MINSTACK + ETUDE_MAX_ARGUMENTS, NULL);
  return self;
}

static void check_outcome(lua_State *L, etude_status status) {
  if (!status) return;
  lua_getiuservalue(L, lua_upvalueindex(2), 1);
  etude_lua_check(L, etude_guest_blame(etude_lua_self(L), status, lua_tostring(L, -1)));
}

static void push_closure(lua_State *L, lua_CFunction function) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 2);
  lua_pushcclosure(L, function, 2);
}

static int call_function(lua_State *L) {
  const etude_function *function = &own_extension(L)->function;
  const int count = lua_gettop(L);
  if (count > ETUDE_MAX_ARGUMENTS)
    etude_lua_raise(L, "a function of the host's takes at most %d arguments", ETUDE_MAX_ARGUMENTS);
  etude_value arguments[ETUDE_MAX_ARGUMENTS];
  for (int i = 0; i < count; i++) arguments[i] = etude_guest_to_value(L, i + 1, "an argument");

  etude_context *ctx = etude_lua_before_frame(L);
  etude_handle *owner = etude_handle_push(L);
  etude_value result = {.kind = ETUDE_VALUE_NIL};
  etude_guest_clear_error(ctx);
  const etude_status status = function->call(ctx, arguments, count, &result, function->user);
  if (result.kind == ETUDE_VALUE_TENSOR) owner->tensor = result.tensor;
  check_outcome(L, status);
  if (result.kind == ETUDE_VALUE_TENSOR)
    etude_guest_settle_handle(L, -1);
  else
    etude_guest_push_value(L, result);
  return 1;
}

static void push_function(lua_State *L, const extension *given) {
  if (!given->function.call) etude_lua_raise(L, "a function needs `call`");
  push_closure(L, call_function);
}

static void check_inputs(lua_State *L, int first, int count, etude_tensor **inputs) {
  const int given = lua_gettop(L) - first + 1;
  if (given != count)
    etude_lua_raise(L, "this operator takes %d tensors, but got %d", count, given);
  for (int i = 0; i < count; i++) inputs[i] = etude_lua_check_tensor(L, first + i);
}

static int call_forward(lua_State *L) {
  const etude_operator *operation = &own_extension(L)->operation;
  etude_tensor *inputs[ETUDE_MAX_ARGUMENTS];
  check_inputs(L, 1, operation->inputs, inputs);
  etude_context *ctx = etude_lua_before_frame(L);
  etude_handle *owner = etude_handle_push(L);
  etude_guest_clear_error(ctx);
  check_outcome(L, operation->forward(ctx, inputs, &owner->tensor, operation->user));
  etude_guest_settle_handle(L, -1);
  return 1;
}

static int call_backward(lua_State *L) {
  enum { GRADIENT = 1, OUTPUT, FIRST_INPUT };
  const etude_operator *operation = &own_extension(L)->operation;
  const int count = operation->inputs;
  etude_tensor *inputs[ETUDE_MAX_ARGUMENTS];
  check_inputs(L, FIRST_INPUT, count, inputs);
  etude_tensor *gradient = etude_lua_check_tensor(L, GRADIENT);
  etude_tensor *output = etude_lua_check_tensor(L, OUTPUT);
  etude_context *ctx = etude_lua_before_frame(L);
  etude_handle *owners[ETUDE_MAX_ARGUMENTS];
  for (int i = 0; i < count; i++) owners[i] = etude_handle_push(L);

  etude_tensor *gradients[ETUDE_MAX_ARGUMENTS] = {0};
  etude_guest_clear_error(ctx);
  const etude_status status =
      operation->backward(ctx, inputs, output, gradient, gradients, operation->user);
  for (int i = 0; i < count; i++) owners[i]->tensor = gradients[i];
  check_outcome(L, status);
  for (int i = 0; i < count; i++) etude_guest_settle_handle(L, i - count);
  return count;
}

static void push_operator(lua_State *L, const extension *given) {
  const etude_operator *operation = &given->operation;
  if (!operation->forward || !operation->backward || operation->inputs < 1 ||
      operation->inputs > ETUDE_MAX_ARGUMENTS)
    etude_lua_raise(L, "an operator needs `forward`, `backward`, and from 1 to %d inputs",
                    ETUDE_MAX_ARGUMENTS);
  etude_guest_push_errand(L, "operator");
  lua_getiuservalue(L, 2, 1);
  push_closure(L, call_forward);
  push_closure(L, call_backward);
  lua_call(L, 3, 1);
}

static int call_apply(lua_State *L) {
  const etude_algorithm *algorithm = &own_extension(L)->algorithm;
  etude_state *state = &etude_lua_check_loop(L)->trainer->state;
  etude_guest_clear_error(etude_lua_context(L));
  check_outcome(L, algorithm->apply(state, state->event, algorithm->user));
  return 0;
}

static void push_algorithm(lua_State *L, const extension *given) {
  const etude_algorithm *algorithm = &given->algorithm;
  if (!algorithm->apply || !algorithm->events || !algorithm->event_count ||
      (algorithm->option_count && !algorithm->options))
    etude_lua_raise(L,
                    "an algorithm needs `apply`, an event or more, and as many options as it says");
  etude_guest_push_errand(L, "algorithm");
  lua_getiuservalue(L, 2, 1);
  push_closure(L, call_apply);
  lua_newtable(L);
  for (size_t i = 0; i < algorithm->event_count; i++) {
    const etude_event event = algorithm->events[i];
    if ((unsigned)event >= ETUDE_EVENT_COUNT)
      etude_lua_raise(L, "there is no event %d", (int)event);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, etude_event_names[event]);
  }
  lua_newtable(L);
  for (size_t i = 0; i < algorithm->option_count; i++) {
    const etude_algorithm_option *option = &algorithm->options[i];
    etude_guest_push_value(L, option->fallback);
    if (!option->name || lua_isnil(L, -1) || lua_isuserdata(L, -1))
      etude_lua_raise(L, "options[%d] needs a name, and a boolean, a number or a string", (int)i);
    lua_setfield(L, -2, option->name);
  }
  lua_pushstring(L, algorithm->phase);
  lua_call(L, 5, 1);
}

static int install(lua_State *L) {
  const registration *wanted = lua_touserdata(L, 1);
  etude_lua_define_type(L, EXTENSION_TYPE, (const luaL_Reg[]){{"__gc", collect}, {0}});
  extension *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = wanted->given;
  self->last = (farewell){0};
  luaL_setmetatable(L, EXTENSION_TYPE);
  lua_pushstring(L, wanted->name);
  lua_setiuservalue(L, 2, 1);

  wanted->push(L, self);
  etude_guest_give(L, wanted->name);
  self->last = wanted->given.last;
  return 0;
}

static etude_status try_to_install(etude_context *context, const char *name, registration *wanted) {
  ETUDE_ENTER(context, name);
  wanted->name = name;
  return etude_guest_call(context, install, wanted, ETUDE_ERR_ARGUMENT);
}

/* `status` is that of reading the host's struct. */
static etude_status finish(etude_context *context, const char *name, registration *wanted,
                           etude_status status) {
  if (!status) status = try_to_install(context, name, wanted);
  if (status) etude_call_release(wanted->given.last.release, wanted->given.last.user);
  return status;
}

etude_status etude_register_function(etude_context *context, const char *name,
                                     const etude_function *function) {
  registration wanted = {.push = push_function};
  etude_function *own = &wanted.given.function;
  const etude_status status =
      ETUDE_READ_SIZED(etude_error_for(context), etude_function, function, own);
  wanted.given.last = (farewell){own->release, own->user};
  return finish(context, name, &wanted, status);
}

etude_status etude_register_operator(etude_context *context, const char *name,
                                     const etude_operator *definition) {
  registration wanted = {.push = push_operator};
  etude_operator *own = &wanted.given.operation;
  const etude_status status =
      ETUDE_READ_SIZED(etude_error_for(context), etude_operator, definition, own);
  wanted.given.last = (farewell){own->release, own->user};
  return finish(context, name, &wanted, status);
}

etude_status etude_register_algorithm(etude_context *context, const char *name,
                                      const etude_algorithm *definition) {
  registration wanted = {.push = push_algorithm};
  etude_algorithm *own = &wanted.given.algorithm;
  const etude_status status =
      ETUDE_READ_SIZED(etude_error_for(context), etude_algorithm, definition, own);
  wanted.given.last = (farewell){own->release, own->user};
  return finish(context, name, &wanted, status);
}
