/* How other bindings reach a tokenizer. */
#ifndef ETUDE_LUA_TOKENIZER_H
#define ETUDE_LUA_TOKENIZER_H

#include "bindings/binding.h"
#include "tokenizer/tokenizer.h"

/** Borrows from the etude.Tokenizer at `index`, and raises for any other value. Retain the result
 *  to keep it for longer than Lua does. */
etude_tokenizer *etude_lua_check_tokenizer(lua_State *L, int index);

#endif
