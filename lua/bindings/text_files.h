/* What the bindings of text files share. */
#ifndef ETUDE_LUA_TEXT_FILES_H
#define ETUDE_LUA_TEXT_FILES_H

#include "bindings/binding.h"
#include "text/records.h"

/** One of etude_encoding_names, or nil. */
etude_encoding etude_lua_check_encoding(lua_State *L, int index);

/** Reads an etude.RecordsOptions, or nil. The result borrows from that table. */
etude_records_options etude_lua_check_records_options(lua_State *L, int index);

etude_records *etude_lua_check_records(lua_State *L, int index);

#endif
