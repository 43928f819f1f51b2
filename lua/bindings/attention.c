#include "bindings/binding.h"

void etude_lua_open_attention(lua_State *L) {
  (void)L;
}
