#include "bindings/binding.h"

void etude_lua_open_images(lua_State *L) {
  (void)L;
}
