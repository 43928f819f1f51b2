/* Between Jansson's values and Lua's. */
#ifndef ETUDE_BINDINGS_JSON_H
#define ETUDE_BINDINGS_JSON_H

#include "bindings/binding.h"
#include "formats/bounded_json.h"

enum { ETUDE_LUA_MAX_JSON_VALUES = 1 << 23 };

/** Owns what Jansson has made, while Lua may raise. */
typedef struct etude_lua_json {
  json_t *root;
  char *text;
} etude_lua_json;

/** Pushes an empty owner, which is closed when the calling function ends. */
etude_lua_json *etude_lua_push_json_owner(lua_State *L);

/** Null becomes the light userdata NULL if `keeps_null`, and otherwise nil. */
void etude_lua_push_json(lua_State *L, json_t *value, bool keeps_null);

#endif
