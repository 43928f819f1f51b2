/* Reads JSON into Lua values, through Jansson. */
#include "bindings/json.h"

#define DOCUMENT_TYPE "etude.JsonDocument"

static int close_document(lua_State *L) {
  etude_lua_json *owner = luaL_checkudata(L, 1, DOCUMENT_TYPE);
  json_decref(owner->root);
  etude_json_free_text(owner->text);
  *owner = (etude_lua_json){0};
  return 0;
}

etude_lua_json *etude_lua_push_json_owner(lua_State *L) {
  etude_lua_json *owner = lua_newuserdatauv(L, sizeof *owner, 0);
  *owner = (etude_lua_json){0};
  luaL_setmetatable(L, DOCUMENT_TYPE);
  lua_toclose(L, -1);
  return owner;
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth of what it reads
void etude_lua_push_json(lua_State *L, json_t *value, bool keeps_null) {
  luaL_checkstack(L, 3, "JSON");
  if (json_is_object(value)) {
    lua_createtable(L, 0, (int)json_object_size(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
      etude_lua_push_json(L, json_object_iter_value(at), keeps_null);
      lua_setfield(L, -2, json_object_iter_key(at));
    }
  } else if (json_is_array(value)) {
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      etude_lua_push_json(L, json_array_get(value, i), keeps_null);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (json_is_string(value)) {
    lua_pushlstring(L, json_string_value(value), json_string_length(value));
  } else if (json_is_integer(value)) {
    lua_pushinteger(L, json_integer_value(value));
  } else if (json_is_real(value)) {
    lua_pushnumber(L, json_real_value(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else if (keeps_null) {
    lua_pushlightuserdata(L, NULL);
  } else {
    lua_pushnil(L);
  }
}

static int give_problem(lua_State *L) {
  lua_pushnil(L);
  lua_insert(L, -2);
  return 2;
}

static int decode(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  const size_t most_values = (size_t)luaL_optinteger(L, 2, ETUDE_LUA_MAX_JSON_VALUES);
  etude_error excess;
  if (etude_json_check_values(&excess, text, bytes, most_values)) {
    lua_pushfstring(L, "it %s", excess.message);
    return give_problem(L);
  }

  etude_lua_json *owner = etude_lua_push_json_owner(L);
  json_error_t error = {0};
  const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
  owner->root = json_loadb(text, bytes, flags, &error);
  if (owner->root) {
    etude_lua_push_json(L, owner->root, true);
    return 1;
  }
  if (json_error_code(&error) == json_error_stack_overflow)
    lua_pushfstring(L, "it is nested more than %d deep", ETUDE_MAX_JSON_DEPTH);
  else
    lua_pushstring(L, error.text);
  return give_problem(L);
}

void etude_lua_open_json(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__close", close_document},
      {"__gc", close_document},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"decode_json", decode},
      {0},
  };
  etude_lua_define_type(L, DOCUMENT_TYPE, metamethods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
