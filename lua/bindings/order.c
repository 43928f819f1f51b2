#include "bindings/binding.h"

void etude_lua_open_order(lua_State *L) {
  (void)L;
}
