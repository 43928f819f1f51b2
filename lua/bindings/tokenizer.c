#include "bindings/binding.h"

void etude_lua_open_tokenizer(lua_State *L) {
  (void)L;
}
