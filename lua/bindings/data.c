#include "bindings/binding.h"

void etude_lua_open_data(lua_State *L) {
  (void)L;
}
