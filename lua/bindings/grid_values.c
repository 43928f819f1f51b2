/* Reading the converted columns of a grid: as lists, in a shuffled order, and as features. */
#include "base/random.h"
#include "bindings/fields.h"
#include "bindings/grid.h"
#include "tensor/transfer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Pushes the storage of a list's rows, counted from 0. */
static const size_t *push_rows(lua_State *L, int list, size_t *count) {
  luaL_checkudata(L, 1, ETUDE_GRID_TYPE);
  luaL_checktype(L, list, LUA_TTABLE);
  *count = lua_rawlen(L, list);
  size_t *rows = lua_newuserdatauv(L, *count * sizeof *rows, 0);
  for (size_t i = 0; i < *count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, list, (lua_Integer)i + 1);
    rows[i] = etude_lua_check_row(L, -1);
  }
  return rows;
}

static int grid_values(lua_State *L) {
  const double *values = etude_lua_check_column(L, 2, true)->values;
  size_t count = 0;
  const size_t *rows = push_rows(L, 3, &count);
  lua_createtable(L, count < INT32_MAX ? (int)count : 0, 0);
  for (size_t i = 0; i < count; i++) {
    if (isnan(values[rows[i]]))
      lua_pushboolean(L, false);
    else
      lua_pushnumber(L, values[rows[i]]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

typedef struct hashed_row {
  uint64_t hash;
  size_t index;
} hashed_row;

static int compare_hashes(const void *first, const void *second) {
  const hashed_row *a = first;
  const hashed_row *b = second;
  if (a->hash != b->hash) return a->hash < b->hash ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static void push_groups(lua_State *L, const hashed_row *sorted, size_t count) {
  lua_createtable(L, count < INT32_MAX ? (int)count : 0, 0);
  lua_newtable(L);
  lua_Integer groups = 0;
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, (lua_Integer)sorted[i].index + 1);
    lua_rawseti(L, -3, (lua_Integer)i + 1);
    if (i + 1 < count && sorted[i + 1].hash == sorted[i].hash) continue;
    lua_pushinteger(L, (lua_Integer)i + 1);
    lua_rawseti(L, -2, ++groups);
  }
}

static int grid_shuffle(lua_State *L) {
  enum { GRID = 1, COLUMNS, ROWS, SEED };
  const uint64_t seed = (uint64_t)etude_lua_check_integer(L, SEED);
  size_t count = 0;
  const size_t *rows = push_rows(L, ROWS, &count);
  luaL_checktype(L, COLUMNS, LUA_TTABLE);
  hashed_row *hashed = lua_newuserdatauv(L, count * sizeof *hashed, 0);
  const bool by_position = lua_rawlen(L, COLUMNS) == 0;
  for (size_t i = 0; i < count; i++)
    hashed[i] = (hashed_row){etude_hash(seed, by_position ? rows[i] : 0), i};

  for (lua_Integer place = 1; lua_rawgeti(L, COLUMNS, place); place++, lua_pop(L, 1)) {
    const double *values = etude_lua_check_column(L, -1, true)->values;
    for (size_t i = 0; i < count; i++) {
      const double value = values[rows[i]] + 0.0; /* which makes -0 into 0 */
      uint64_t bits = 0;
      memcpy(&bits, &value, sizeof bits);
      hashed[i].hash = etude_hash(hashed[i].hash, bits);
    }
  }
  qsort(hashed, count, sizeof *hashed, compare_hashes);
  push_groups(L, hashed, count);
  return 2;
}

/* Two passes, so that a large mean costs the deviation no digits. */
static int grid_moments(lua_State *L) {
  const double *values = etude_lua_check_column(L, 2, true)->values;
  size_t count = 0;
  const size_t *rows = push_rows(L, 3, &count);
  lua_Integer present = 0;
  double origin = 0;
  double sum = 0;
  for (size_t i = 0; i < count; i++) {
    if (isnan(values[rows[i]])) continue;
    if (!present++) origin = values[rows[i]]; /* so that a constant column has no deviation */
    sum += values[rows[i]] - origin;
  }
  const double mean = present ? origin + sum / (double)present : 0;
  double squares = 0;
  for (size_t i = 0; i < count; i++)
    if (!isnan(values[rows[i]])) squares += (values[rows[i]] - mean) * (values[rows[i]] - mean);
  lua_pushinteger(L, present);
  lua_pushnumber(L, mean);
  lua_pushnumber(L, present ? sqrt(squares / (double)present) : 0);
  return 3;
}

typedef struct features {
  const size_t *rows;
  size_t count, width;
  float *elements;
} features;

/* A feature that is not among 1 to the width means none. */
static void set_feature(const features *out, size_t row, double feature, double value) {
  if (feature >= 1 && feature <= (double)out->width)
    out->elements[row * out->width + (size_t)feature - 1] = (float)value;
}

static void encode_column(lua_State *L, int step, const features *out) {
  lua_getfield(L, step, "column");
  const double *values = etude_lua_check_column(L, -1, true)->values;
  const double feature = etude_lua_real_field(L, step, "feature");
  const double indicator = etude_lua_real_field(L, step, "indicator");
  const double mean = etude_lua_real_field(L, step, "mean");
  const double scale = etude_lua_real_field(L, step, "scale");
  const bool one_hot = lua_getfield(L, step, "feature_of") == LUA_TTABLE;
  for (size_t i = 0; i < out->count; i++) {
    const double value = values[out->rows[i]];
    if (isnan(value)) {
      set_feature(out, i, indicator, 1);
    } else if (one_hot) {
      lua_pushnumber(L, value);
      lua_rawget(L, -2);
      set_feature(out, i, lua_tonumber(L, -1), 1);
      lua_pop(L, 1);
    } else {
      set_feature(out, i, feature, (value - mean) / scale);
    }
  }
}

static int grid_encode(lua_State *L) {
  enum { GRID = 1, PLAN, ROWS };
  luaL_checktype(L, PLAN, LUA_TTABLE);
  features out = {0};
  out.rows = push_rows(L, ROWS, &out.count);
  lua_getfield(L, PLAN, "width");
  out.width = (size_t)etude_lua_check_count(L, -1);
  if (out.width > INT32_MAX) etude_lua_wrong_type(L, -1, "fewer features");
  const size_t bytes = out.count * out.width * sizeof(float);
  out.elements = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);

  const int top = lua_gettop(L);
  for (lua_Integer step = 1; lua_rawgeti(L, PLAN, step) == LUA_TTABLE; step++, lua_settop(L, top))
    encode_column(L, top + 1, &out);
  const int64_t shape[] = {(int64_t)out.count, (int64_t)out.width};
  const etude_layout layout = etude_row_major(ETUDE_FLOAT32, 2, shape);
  return etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, out.elements));
}

const luaL_Reg etude_lua_grid_value_methods[] = {
    {"values", grid_values},
    {"shuffle", grid_shuffle},
    {"moments", grid_moments},
    {"encode", grid_encode},
    {0},
};
