/* Values between the host and Lua. */
#include "host/guest.h"

typedef struct named_value {
  const char *name;
  etude_value value;
} named_value;

static void push_tensor(lua_State *L, etude_tensor *tensor) {
  if (tensor && tensor->storage && tensor->storage->owner != etude_lua_context(L))
    etude_lua_raise(L, "this tensor belongs to another context");
  etude_lua_push_held(L, &tensor);
}

void etude_guest_push_value(lua_State *L, etude_value value) {
  if (value.kind == ETUDE_VALUE_NIL)
    lua_pushnil(L);
  else if (value.kind == ETUDE_VALUE_BOOLEAN)
    lua_pushboolean(L, value.boolean);
  else if (value.kind == ETUDE_VALUE_INTEGER)
    lua_pushinteger(L, value.integer);
  else if (value.kind == ETUDE_VALUE_NUMBER)
    lua_pushnumber(L, value.number);
  else if (value.kind == ETUDE_VALUE_STRING)
    lua_pushstring(L, value.string);
  else if (value.kind == ETUDE_VALUE_TENSOR)
    push_tensor(L, value.tensor);
  else
    etude_lua_raise(L, "there is no kind of value %d", (int)value.kind);
}

etude_value etude_guest_to_value(lua_State *L, int index, const char *what) {
  const int type = lua_type(L, index);
  if (type == LUA_TNIL) return (etude_value){.kind = ETUDE_VALUE_NIL};
  if (type == LUA_TBOOLEAN) return etude_boolean_value(lua_toboolean(L, index));
  if (lua_isinteger(L, index)) return etude_integer_value(lua_tointeger(L, index));
  if (type == LUA_TNUMBER) return etude_number_value(lua_tonumber(L, index));
  if (type == LUA_TSTRING) return etude_string_value(lua_tostring(L, index));
  etude_tensor *tensor = etude_lua_to_tensor(L, index);
  if (tensor) return etude_tensor_value(tensor);
  etude_lua_raise(L, "%s is a %s, but the host takes only booleans, numbers, strings and tensors",
                  what, luaL_typename(L, index));
}

void etude_guest_settle_handle(lua_State *L, int index) {
  etude_handle *handle = lua_touserdata(L, index);
  index = lua_absindex(L, index);
  if (handle->tensor) {
    etude_context *ctx = etude_lua_begin(L);
    etude_lua_finish(L, handle->tensor);
    etude_tensor_store(ctx, &handle->tensor, NULL);
  } else {
    lua_pushnil(L);
  }
  lua_replace(L, index);
}

static int set(lua_State *L) {
  const named_value *given = lua_touserdata(L, 1);
  etude_guest_push_value(L, given->value);
  etude_guest_give(L, given->name);
  return 0;
}

etude_status etude_set(etude_context *context, const char *name, etude_value value) {
  ETUDE_ENTER(context, name);
  return etude_guest_call(context, set, &(named_value){name, value}, ETUDE_ERR_ARGUMENT);
}

etude_status etude_lend_buffer(etude_context *context, const char *name,
                               const etude_buffer *buffer) {
  etude_tensor *tensor = NULL;
  ETUDE_TRY(etude_tensor_borrow(context, buffer, &tensor));
  const etude_status status = etude_set(context, name, etude_tensor_value(tensor));
  etude_tensor_release(context, tensor);
  return status;
}

etude_status etude_lend(etude_context *context, const char *name, void *data, etude_dtype dtype,
                        int rank, const int64_t *shape) {
  etude_layout layout;
  ETUDE_ENTER(context, name, data);
  ETUDE_TRY(etude_check_layout(&context->error, name, dtype, rank, shape, &layout));
  etude_buffer buffer = {.size = sizeof buffer, .data = data, .dtype = dtype, .rank = rank};
  for (int axis = 0; axis < rank; axis++) buffer.shape[axis] = shape[axis];
  return etude_lend_buffer(context, name, &buffer);
}
