#include "bindings/binding.h"

void etude_lua_open_programs(lua_State *L) {
  (void)L;
}
