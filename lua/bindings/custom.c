#include "bindings/binding.h"

void etude_lua_open_custom(lua_State *L) {
  (void)L;
}
