/* Filling a grid with text, and converting its columns. */
#include "bindings/grid.h"

#include "bindings/fields.h"
#include "bindings/text_files.h"
#include "text/number.h"

#include <math.h>
#include <string.h>

static void check_room(lua_State *L, bool found) {
  if (found) return;
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_fail(error, ETUDE_ERR_MEMORY, "the table does not fit in memory"));
}

etude_column *etude_lua_check_column(lua_State *L, int index, bool converted) {
  etude_grid *grid = luaL_checkudata(L, 1, ETUDE_GRID_TYPE);
  const size_t place = (size_t)etude_lua_check_integer(L, index) - 1;
  if (place >= grid->width) etude_lua_wrong_type(L, index, "a column that exists");
  etude_column *column = &grid->columns[place];
  if (column->rows != grid->lines.count || (converted ? !column->values : !column->text.items))
    etude_lua_wrong_type(L, index, converted ? "a column of values" : "a column of text");
  return column;
}

size_t etude_lua_check_row(lua_State *L, int index) {
  const etude_grid *grid = lua_touserdata(L, 1);
  const size_t row = (size_t)lua_tointeger(L, index) - 1;
  if (row >= grid->lines.count) etude_lua_wrong_type(L, index, "a row that exists");
  return row;
}

static int new_grid(lua_State *L) {
  const size_t width = (size_t)etude_lua_check_count(L, 1);
  if (width > ETUDE_MAX_COLUMNS) etude_lua_wrong_type(L, 1, "fewer columns");
  const size_t bytes = sizeof(etude_grid) + width * sizeof(etude_column);
  etude_grid *grid = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  grid->width = width;
  luaL_setmetatable(L, ETUDE_GRID_TYPE);
  return 1;
}

static int grid_collect(lua_State *L) {
  etude_grid *grid = luaL_checkudata(L, 1, ETUDE_GRID_TYPE);
  const etude_allocator *allocator = &etude_lua_context(L)->allocator;
  for (size_t i = 0; i < grid->width; i++) etude_column_clear(allocator, &grid->columns[i]);
  etude_free(allocator, grid->lines.items);
  *grid = (etude_grid){0};
  return 0;
}

static int grid_length(lua_State *L) {
  const etude_grid *grid = luaL_checkudata(L, 1, ETUDE_GRID_TYPE);
  lua_pushinteger(L, (lua_Integer)grid->lines.count);
  return 1;
}

static int grid_line(lua_State *L) {
  const etude_grid *grid = luaL_checkudata(L, 1, ETUDE_GRID_TYPE);
  lua_pushinteger(L, grid->lines.items[etude_lua_check_row(L, 2)]);
  return 1;
}

/* Pushes the storage of a list's strings, which an empty span ends. They stay the list's. */
static const etude_span *push_spans(lua_State *L, int list) {
  luaL_checktype(L, list, LUA_TTABLE);
  const size_t count = lua_rawlen(L, list);
  etude_span *spans = lua_newuserdatauv(L, (count + 1) * sizeof *spans, 0);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, list, (lua_Integer)i + 1) != LUA_TSTRING)
      etude_lua_wrong_type(L, list, "a list of strings");
    spans[i].text = lua_tostring(L, -1);
    spans[i].bytes = strlen(spans[i].text);
  }
  spans[count] = (etude_span){0};
  return spans;
}

static void append_cell(lua_State *L, const etude_allocator *allocator, etude_column *column,
                        etude_span cell, const etude_span *missing) {
  for (; missing->text; missing++)
    if (missing->bytes == cell.bytes && *missing->text == *cell.text &&
        memcmp(missing->text, cell.text, cell.bytes) == 0)
      cell.bytes = 0;
  check_room(L, !column->values && etude_column_append(allocator, column, cell));
}

static void end_row(lua_State *L, const etude_allocator *allocator, etude_grid *grid,
                    int64_t line) {
  check_room(L, ETUDE_RESERVE(allocator, &grid->lines, 1));
  grid->lines.items[grid->lines.count++] = line;
}

static int grid_append(lua_State *L) {
  enum { GRID = 1, CELLS, LINE, MISSING };
  etude_grid *grid = luaL_checkudata(L, GRID, ETUDE_GRID_TYPE);
  const int64_t line = etude_lua_check_count(L, LINE);
  const etude_span *missing = push_spans(L, MISSING);
  const etude_span *cells = push_spans(L, CELLS);
  if (lua_rawlen(L, CELLS) != grid->width) etude_lua_wrong_type(L, CELLS, "a cell for each column");
  const etude_allocator *allocator = &etude_lua_context(L)->allocator;
  for (size_t i = 0; i < grid->width; i++)
    append_cell(L, allocator, &grid->columns[i], cells[i], missing);
  end_row(L, allocator, grid, line);
  return 0;
}

static int grid_load(lua_State *L) {
  enum { GRID = 1, RECORDS, PLACES, MISSING };
  etude_grid *grid = luaL_checkudata(L, GRID, ETUDE_GRID_TYPE);
  luaL_checktype(L, PLACES, LUA_TTABLE);
  const etude_span *missing = push_spans(L, MISSING);
  size_t *places = lua_newuserdatauv(L, grid->width * sizeof *places, 0);
  etude_records *records = etude_lua_check_records(L, RECORDS);
  for (size_t i = 0; i < grid->width; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, PLACES, (lua_Integer)i + 1);
    places[i] = (size_t)lua_tointeger(L, -1) - 1;
    if (places[i] >= etude_records_columns(records))
      etude_lua_wrong_type(L, PLACES, "columns that exist");
  }

  const etude_allocator *allocator = &etude_lua_context(L)->allocator;
  for (;;) {
    const etude_span *cells = NULL;
    etude_lua_check(L, etude_records_next(records, &cells));
    if (!cells) break;
    for (size_t i = 0; i < grid->width; i++)
      append_cell(L, allocator, &grid->columns[i], cells[places[i]], missing);
    end_row(L, allocator, grid, etude_records_line_number(records));
  }
  /* Lua cannot see this memory, so have it collect as if it had allocated as much. */
  etude_lua_self(L)->pacer.handle_bytes += grid->lines.count * grid->width * sizeof(double);
  return 0;
}

static int grid_survey(lua_State *L) {
  static const char *const names[ETUDE_CELL_KINDS] = {
      "missing", "text", "plain", "point", "comma", "ambiguous",
  };
  etude_cell_census census[ETUDE_CELL_KINDS];
  etude_column_survey(etude_lua_check_column(L, 2, false), census);
  lua_newtable(L);
  for (int kind = 0; kind < ETUDE_CELL_KINDS; kind++) {
    if (!census[kind].count) continue;
    lua_newtable(L);
    etude_lua_set_count(L, "count", (int64_t)census[kind].count);
    etude_lua_set_count(L, "row", (int64_t)census[kind].first_row + 1);
    etude_lua_set_text(L, "text", census[kind].first);
    lua_setfield(L, -2, names[kind]);
  }
  return 1;
}

static int grid_distinct(lua_State *L) {
  const etude_column *column = etude_lua_check_column(L, 2, false);
  int64_t room = etude_lua_check_count(L, 3);
  lua_newtable(L);
  const char *cell = column->text.items;
  for (size_t row = 0; row < column->rows; row++, cell += strlen(cell) + 1) {
    const bool is_new = lua_getfield(L, -1, cell) == LUA_TNIL && *cell;
    lua_pop(L, 1);
    if (!is_new) continue;
    if (room-- == 0) return 0;
    etude_lua_set_count(L, cell, (int64_t)row + 1);
  }
  return 1;
}

static double number_in(void *decimal, const char *cell) {
  double value = 0;
  return etude_read_number(cell, *(const char *)decimal, &value) ? value : NAN;
}

static int grid_to_numbers(lua_State *L) {
  etude_column *column = etude_lua_check_column(L, 2, false);
  char decimal = *luaL_checkstring(L, 3);
  check_room(L,
             etude_column_convert(&etude_lua_context(L)->allocator, column, number_in, &decimal));
  return 0;
}

/* May raise, since all that the conversion has allocated belongs to the column. */
static double code_of(void *state, const char *cell) {
  lua_State *L = state;
  const double code = lua_getfield(L, 3, cell) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  lua_pop(L, 1);
  return code;
}

static int grid_to_codes(lua_State *L) {
  etude_column *column = etude_lua_check_column(L, 2, false);
  luaL_checktype(L, 3, LUA_TTABLE);
  check_room(L, etude_column_convert(&etude_lua_context(L)->allocator, column, code_of, L));
  return 0;
}

void etude_lua_open_grids(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", grid_collect},      {"__len", grid_length},
      {"line", grid_line},         {"append", grid_append},
      {"load", grid_load},         {"survey", grid_survey},
      {"distinct", grid_distinct}, {"to_numbers", grid_to_numbers},
      {"to_codes", grid_to_codes}, {0},
  };
  etude_lua_define_type(L, ETUDE_GRID_TYPE, methods);
  etude_lua_define_type(L, ETUDE_GRID_TYPE, etude_lua_grid_value_methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "new_grid", new_grid, NULL);
}
