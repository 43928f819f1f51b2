#include "bindings/binding.h"

void etude_lua_open_hub(lua_State *L) {
  (void)L;
}
