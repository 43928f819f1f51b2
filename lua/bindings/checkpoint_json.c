/* The JSON in a checkpoint, as Lua tables. etude/checkpoints/tree.lua makes any state fit it. */
#include "bindings/json.h"

/* For the value on top of the stack. A table gives an empty array or object. */
static json_t *new_value(lua_State *L) {
  switch (lua_type(L, -1)) {
  case LUA_TBOOLEAN:
    return json_boolean(lua_toboolean(L, -1));
  case LUA_TSTRING:
    return json_string(lua_tostring(L, -1));
  case LUA_TTABLE:
    return lua_rawlen(L, -1) ? json_array() : json_object();
  case LUA_TNUMBER:
    return lua_isinteger(L, -1) ? json_integer(lua_tointeger(L, -1))
                                : json_real(lua_tonumber(L, -1));
  default:
    return NULL;
  }
}

/* Each value joins its parent before it is filled, so that the root owns all if Lua raises. */
static void fill(lua_State *L, json_t *parent, int depth) {
  if (depth > ETUDE_MAX_JSON_DEPTH)
    luaL_error(L, "a value contains itself, or is nested more than %d deep", ETUDE_MAX_JSON_DEPTH);
  luaL_checkstack(L, 4, "in a checkpoint");
  if (json_is_array(parent)) {
    const lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
    for (lua_Integer i = 1; i <= count; i++, lua_pop(L, 1)) {
      lua_rawgeti(L, -1, i);
      json_t *child = new_value(L);
      if (json_array_append_new(parent, child)) luaL_error(L, "cannot write a value as JSON");
      fill(L, child, depth + 1);
    }
  } else if (json_is_object(parent)) {
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
      const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : NULL;
      json_t *child = new_value(L);
      if (json_object_set_new(parent, key, child)) luaL_error(L, "cannot write a value as JSON");
      fill(L, child, depth + 1);
    }
  }
}

/* Raises, with the status that a host tells a lack of memory by. */
static void check_memory(lua_State *L, etude_status status, const char *subject) {
  if (status != ETUDE_ERR_MEMORY) return;
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_fail(error, status, "%s does not fit in memory", subject));
}

static int write_checkpoint_json(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  etude_lua_json *self = etude_lua_push_json_owner(L);
  lua_pushvalue(L, 1);
  self->root = new_value(L);
  fill(L, self->root, 1);

  etude_error error;
  const etude_status status =
      etude_json_write(&error, self->root, JSON_SORT_KEYS, ETUDE_LUA_MAX_JSON_VALUES, &self->text);
  check_memory(L, status, "cannot save the run: its state");
  if (status)
    etude_lua_raise(L, "cannot save the run: its state %s; keep large data in tensors",
                    error.message);
  lua_pushstring(L, self->text);
  return 1;
}

static int parse_checkpoint_json(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  etude_lua_json *self = etude_lua_push_json_owner(L);
  etude_error error;
  const etude_status status =
      etude_json_parse(&error, text, bytes, ETUDE_LUA_MAX_JSON_VALUES, &self->root);
  check_memory(L, status, "the checkpoint's state");
  if (status) {
    lua_pushnil(L);
    lua_pushstring(L, error.message);
    return 2;
  }
  etude_lua_push_json(L, self->root, false);
  return 1;
}

void etude_lua_open_checkpoint_json(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"write_checkpoint_json", write_checkpoint_json},
      {"parse_checkpoint_json", parse_checkpoint_json},
      {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
