#include "bindings/binding.h"

void etude_lua_open_norms(lua_State *L) {
  (void)L;
}
