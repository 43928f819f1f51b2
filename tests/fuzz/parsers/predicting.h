/* The C API reads model folders with code of its own, which Lua cannot reach. */
#ifndef FUZZ_PREDICTING_H
#define FUZZ_PREDICTING_H

#include <lua.h>

/* A file may describe a model of any size, so running out of this is no fault. */
enum { FUZZ_MEMORY_BYTES = 64 << 20 };

/** From Lua: predict(folder) loads it, uses it in every way, and says whether one of them worked.
 */
int fuzz_predict(lua_State *L);

#endif
