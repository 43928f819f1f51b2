#include "bindings/binding.h"

void etude_lua_open_text_files(lua_State *L) {
  (void)L;
}
