/* The state by path, which goes through the same checks as a Lua listener's reads and writes. */
#include "bindings/trainer.h"
#include "host/guest.h"
#include "tensor/transfer.h"

static const char *const BORROWED_KEY = "etude.borrowed";

typedef struct field {
  etude_state *state;
  const char *path;
  etude_value value;
} field;

etude_context *etude_state_context(const etude_state *state) {
  return state ? state->ctx : NULL;
}

static void push_errand(lua_State *L, const char *name, const field *wanted) {
  etude_guest_push_errand(L, name);
  etude_lua_push_workload(L, wanted->state);
  lua_pushstring(L, wanted->path);
}

static int get(lua_State *L) {
  field *wanted = lua_touserdata(L, 1);
  push_errand(L, "get", wanted);
  lua_call(L, 2, 1);
  wanted->value = etude_guest_to_value(L, -1, wanted->path);
  lua_setfield(L, LUA_REGISTRYINDEX, BORROWED_KEY);
  return 0;
}

etude_status etude_state_get(etude_state *state, const char *path, etude_value *out) {
  etude_context *context = etude_state_context(state);
  field wanted = {.state = state, .path = path};
  ETUDE_ENTER(context, path, out);
  ETUDE_TRY(etude_guest_call(context, get, &wanted, ETUDE_ERR_ARGUMENT));
  *out = wanted.value;
  return ETUDE_OK;
}

etude_status etude_state_get_number(etude_state *state, const char *path, double *out) {
  etude_context *context = etude_state_context(state);
  etude_value value;
  ETUDE_ENTER(context, path, out);
  ETUDE_TRY(etude_state_get(state, path, &value));
  if (value.kind == ETUDE_VALUE_TENSOR) return etude_read_real(context, value.tensor, out);
  if (value.kind != ETUDE_VALUE_NUMBER && value.kind != ETUDE_VALUE_INTEGER)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "the state has no number at '%s'", path);
  *out = value.number;
  return ETUDE_OK;
}

static int set(lua_State *L) {
  const field *wanted = lua_touserdata(L, 1);
  push_errand(L, "set", wanted);
  etude_guest_push_value(L, wanted->value);
  lua_call(L, 3, 0);
  return 0;
}

etude_status etude_state_set(etude_state *state, const char *path, etude_value value) {
  etude_context *context = etude_state_context(state);
  ETUDE_ENTER(context, path);
  return etude_guest_call(context, set, &(field){state, path, value}, ETUDE_ERR_ARGUMENT);
}

etude_status etude_state_stop_training(etude_state *state) {
  ETUDE_TRY(etude_admit(etude_state_context(state), __func__));
  etude_state_stop_here(state);
  return ETUDE_OK;
}
