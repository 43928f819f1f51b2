/* The cells of a table in memory. Lua decides what they mean, and C does what touches each one. */
#ifndef ETUDE_LUA_GRID_H
#define ETUDE_LUA_GRID_H

#include "bindings/binding.h"
#include "text/column.h"

#define ETUDE_GRID_TYPE "etude.Grid"

typedef struct etude_grid {
  ETUDE_LIST(int64_t) lines; /* of each row in its file */
  size_t width;
  etude_column columns[];
} etude_grid;

/** The column of the grid at index 1 whose number is at `index`: one that has been converted to
 *  values, or one that has not. */
etude_column *etude_lua_check_column(lua_State *L, int index, bool converted);

/** The row from 0 of that grid, whose number from 1 is at `index`. */
size_t etude_lua_check_row(lua_State *L, int index);

void etude_lua_open_grids(lua_State *L);

/** The methods that read converted columns. */
extern const luaL_Reg etude_lua_grid_value_methods[];

#endif
