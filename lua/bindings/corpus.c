#include "bindings/binding.h"

void etude_lua_open_corpus(lua_State *L) {
  (void)L;
}
