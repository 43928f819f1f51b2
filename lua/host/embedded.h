/* Our Lua source, compiled in. The build writes the table. */
#ifndef ETUDE_LUA_EMBEDDED_H
#define ETUDE_LUA_EMBEDDED_H

#include <stddef.h>

typedef struct etude_embedded_module {
  const char *name; /* for `require`; NULL after the last */
  const char *path; /* in the project, for tracebacks */
  const unsigned char *source;
  size_t bytes;
} etude_embedded_module;

extern const etude_embedded_module etude_embedded_modules[];

#endif
