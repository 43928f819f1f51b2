/* A host whose scripts already run in Lua 5.4. They gain `require("etude")`, under the host's caps.
 *
 *   cc own_lua.c $(pkg-config --cflags --libs etude lua5.4) && ./a.out */
#include <etude_lua.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char SCRIPT[] = "local etude = require('etude')\n"
                             "local gain = etude.zeros({ 1 }):requires_grad()\n"
                             "for volts = 1, 3 do\n"
                             "  (gain * volts - read_sensor(volts)):pow(2):sum():backward()\n"
                             "end\n"
                             "print(('the gradient is %g'):format(gain.grad:item()))\n";

/* One of the host's own bindings. */
static int read_sensor(lua_State *L) {
  lua_pushnumber(L, 1.5 * luaL_checknumber(L, 1));
  return 1;
}

static const char *run_script(etude_context *context, lua_State *L) {
  luaL_openlibs(L);
  lua_register(L, "read_sensor", read_sensor);
  if (etude_use_lua(context, L)) return etude_last_error(context);
  return luaL_dostring(L, SCRIPT) ? lua_tostring(L, -1) : NULL;
}

int main(void) {
  const etude_options options = {.size = sizeof options, .threads = 1, .memory_limit = 64 << 20};
  etude_context *context = NULL;
  lua_State *L = luaL_newstate();
  if (!L) return 1;

  const char *failure =
      etude_open(&options, &context) ? etude_last_error(NULL) : run_script(context, L);
  if (failure) (void)fprintf(stderr, "%s\n", failure);

  lua_close(L);
  etude_close(context);
  return failure != NULL;
}
