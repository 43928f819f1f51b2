/* Reads JSON into Lua values, through Jansson. Null is the light userdata NULL. */
#include "bindings/binding.h"

#include <jansson.h>

#define DOCUMENT_TYPE "etude.JsonDocument"

/** Owns what Jansson has made, while Lua may raise. */
typedef struct document {
  json_t *root;
} document;

static int close_document(lua_State *L) {
  document *owner = luaL_checkudata(L, 1, DOCUMENT_TYPE);
  json_decref(owner->root);
  owner->root = NULL;
  return 0;
}

static document *push_document(lua_State *L) {
  document *owner = lua_newuserdatauv(L, sizeof *owner, 0);
  owner->root = NULL;
  luaL_setmetatable(L, DOCUMENT_TYPE);
  lua_toclose(L, -1);
  return owner;
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth of what it reads
static void push_value(lua_State *L, json_t *value) {
  luaL_checkstack(L, 3, "JSON");
  if (json_is_object(value)) {
    lua_createtable(L, 0, (int)json_object_size(value));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
      push_value(L, json_object_iter_value(at));
      lua_setfield(L, -2, json_object_iter_key(at));
    }
  } else if (json_is_array(value)) {
    lua_createtable(L, (int)json_array_size(value), 0);
    for (size_t i = 0; i < json_array_size(value); i++) {
      push_value(L, json_array_get(value, i));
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
  } else {
    lua_pushlightuserdata(L, NULL);
  }
}

static int decode(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  document *owner = push_document(L);
  json_error_t error;
  const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
  owner->root = json_loadb(text, bytes, flags, &error);
  if (!owner->root) {
    lua_pushnil(L);
    lua_pushstring(L, error.text);
    return 2;
  }
  push_value(L, owner->root);
  return 1;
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
