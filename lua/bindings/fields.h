/* Fields of tables, by name. */
#ifndef ETUDE_LUA_FIELDS_H
#define ETUDE_LUA_FIELDS_H

#include "bindings/binding.h"

/* These set one in the table on top of the stack. */
void etude_lua_set_count(lua_State *L, const char *name, int64_t value);
void etude_lua_set_real(lua_State *L, const char *name, double value);
void etude_lua_set_flag(lua_State *L, const char *name, bool value);
/** NULL sets nil. */
void etude_lua_set_text(lua_State *L, const char *name, const char *value);

/* These read one from the table at `index`. */
/** The table must keep the string alive. Nil gives NULL. */
const char *etude_lua_text_field(lua_State *L, int index, const char *name);
int64_t etude_lua_integer_field(lua_State *L, int index, const char *name, int64_t fallback);
bool etude_lua_flag_field(lua_State *L, int index, const char *name);
/** What is no number gives 0. */
double etude_lua_real_field(lua_State *L, int index, const char *name);

#endif
