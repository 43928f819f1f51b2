/* What the bindings of text files share. */
#ifndef ETUDE_LUA_TEXT_FILES_H
#define ETUDE_LUA_TEXT_FILES_H

#include "bindings/binding.h"
#include "text/records.h"

etude_records *etude_lua_check_records(lua_State *L, int index);

#endif
