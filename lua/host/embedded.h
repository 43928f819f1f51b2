/* Our Lua source, compiled in without its comments. embed/main.lua writes the tables.
 *
 * A module is a run of symbols. One below 256 is that byte, and any other stands for two earlier
 * symbols, in all at most 256 bytes. */
#ifndef ETUDE_LUA_EMBEDDED_H
#define ETUDE_LUA_EMBEDDED_H

#include <lua.h>
#include <stdint.h>

typedef struct etude_embedded_module {
  const char *name;      /* for `require`; NULL after the last */
  const char *path;      /* in the project, for tracebacks */
  uint32_t first, count; /* of etude_embedded_symbols */
} etude_embedded_module;

extern const etude_embedded_module etude_embedded_modules[];
extern const uint16_t etude_embedded_symbols[];
extern const uint16_t etude_embedded_pairs[][2]; /* for the symbols from 256 on */

/** Compiles the module, with the results of lua_load. */
int etude_embedded_load(lua_State *L, const etude_embedded_module *module, const char *chunk_name);

#endif
