// The headers are C++ too, and name the library's functions with C's linkage.
#include <etude/etude.h>
#include <etude_lua.h>

#include <memory>

int main() {
  etude_options options{};
  options.size = sizeof options;
  etude_context *opened = nullptr;
  if (etude_open(&options, &opened) != ETUDE_OK) return 1;
  const std::unique_ptr<etude_context, decltype(&etude_close)> context(opened, etude_close);
  const std::unique_ptr<lua_State, decltype(&lua_close)> lua(luaL_newstate(), lua_close);
  luaL_openlibs(lua.get());

  etude_function answer{};
  answer.size = sizeof answer;
  answer.call = [](etude_context *, const etude_value *, int, etude_value *result, void *) {
    *result = etude_integer_value(42);
    return ETUDE_OK;
  };
  return etude_use_lua(opened, lua.get()) || etude_register_function(opened, "answer", &answer) ||
         luaL_dostring(lua.get(), "assert(require('etude').host.answer() == 42)");
}
