/* Between tensors and Lua's own values. */
#include "bindings/binding.h"
#include "tensor/transfer.h"

typedef struct source {
  etude_layout layout;
  void *elements; /* NULL on the first pass, which checks the shape and finds the type */
  int64_t next;
} source;

static void read_element(lua_State *L, source *from) {
  const int type = lua_type(L, -1);
  if (type != LUA_TNUMBER && type != LUA_TBOOLEAN)
    etude_lua_wrong_type(L, -1, "numbers or booleans, all at one depth");
  const bool is_real = type == LUA_TNUMBER && !lua_isinteger(L, -1);
  const etude_dtype dtype = from->layout.dtype;
  if (!from->elements) {
    const etude_dtype own = is_real ? ETUDE_FLOAT32 : ETUDE_INT64;
    if (type == LUA_TNUMBER && own > dtype) from->layout.dtype = own;
    return;
  }

  const int64_t at = from->next++;
  if (is_real && etude_dtype_is_float(dtype)) {
    etude_store_real(dtype, from->elements, at, lua_tonumber(L, -1));
    return;
  }
  int is_whole = 1;
  const int64_t value =
      type == LUA_TBOOLEAN ? lua_toboolean(L, -1) : lua_tointegerx(L, -1, &is_whole);
  etude_store_integer(dtype, from->elements, at, value);
  if (etude_dtype_is_float(dtype)) return;
  if (!is_whole || etude_load_integer(dtype, from->elements, at) != value)
    etude_lua_raise(L, "tensor: %s cannot hold %s", etude_dtype_names[dtype],
                    luaL_tolstring(L, -1, NULL));
}

/* Reads the value on top of the stack. */
static void read_nested(lua_State *L, source *from, int axis) {
  if (axis == from->layout.rank) {
    read_element(L, from);
    return;
  }
  const lua_Integer size = from->layout.shape[axis];
  if (!lua_istable(L, -1) || (lua_Integer)lua_rawlen(L, -1) != size)
    etude_lua_raise(L,
                    "tensor: the rows are ragged; each at depth %d must be a list of %I values, "
                    "like the first",
                    axis + 1, size);
  for (lua_Integer i = 1; i <= size; i++) {
    lua_rawgeti(L, -1, i);
    read_nested(L, from, axis + 1);
    lua_pop(L, 1);
  }
}

static etude_layout shape_of_first_rows(lua_State *L) {
  int64_t shape[ETUDE_MAX_RANK];
  int rank = 0;
  for (lua_pushvalue(L, 1); lua_istable(L, -1); lua_rawgeti(L, -1, 1), lua_remove(L, -2)) {
    if (rank == ETUDE_MAX_RANK) etude_lua_raise(L, "a tensor has at most %d axes", ETUDE_MAX_RANK);
    shape[rank++] = (int64_t)lua_rawlen(L, -1);
  }
  lua_pop(L, 1);
  return etude_row_major(ETUDE_BOOL, rank, shape);
}

static void check_room(lua_State *L, const etude_layout *layout) {
  etude_context *ctx = etude_lua_before_frame(L);
  const etude_frame frame = etude_frame_open(ctx);
  etude_require_room(ctx, layout);
  etude_lua_check(L, etude_frame_close(ctx, frame));
}

static int tensor(lua_State *L) {
  lua_settop(L, 2);
  source from = {.layout = shape_of_first_rows(L)};
  check_room(L, &from.layout);
  lua_pushvalue(L, 1);
  if (lua_isnil(L, 2)) read_nested(L, &from, 0);
  const int64_t count = etude_numel(&from.layout);
  from.layout.dtype = etude_lua_optional_dtype(L, 2, count ? from.layout.dtype : ETUDE_FLOAT32);
  check_room(L, &from.layout);

  from.elements = lua_newuserdatauv(L, (size_t)count * etude_dtype_bytes(from.layout.dtype), 0);
  lua_pushvalue(L, 1);
  read_nested(L, &from, 0);
  return etude_lua_finish(L, etude_from_host(etude_lua_begin(L), from.layout, from.elements));
}

void etude_lua_push_element(lua_State *L, etude_dtype dtype, const void *elements, int64_t at) {
  if (dtype == ETUDE_BOOL)
    lua_pushboolean(L, (int)etude_load_integer(dtype, elements, at));
  else if (etude_dtype_is_float(dtype))
    lua_pushnumber(L, etude_load_real(dtype, elements, at));
  else
    lua_pushinteger(L, etude_load_integer(dtype, elements, at));
}

static void push_nested(lua_State *L, source *from, int axis) {
  if (axis == from->layout.rank) {
    etude_lua_push_element(L, from->layout.dtype, from->elements, from->next++);
    return;
  }
  const int64_t size = from->layout.shape[axis];
  lua_createtable(L, size < INT32_MAX ? (int)size : 0, 0);
  for (int64_t i = 1; i <= size; i++) {
    push_nested(L, from, axis + 1);
    lua_rawseti(L, -2, i);
  }
}

void etude_lua_download(lua_State *L, etude_tensor *x, void *elements) {
  etude_lua_before_run(L);
  etude_lua_check(L, etude_to_host(etude_lua_context(L), x, elements));
}

static int totable(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  source from = {x->layout, lua_newuserdatauv(L, etude_tensor_bytes(x), 0), 0};
  etude_lua_download(L, x, from.elements);
  push_nested(L, &from, 0);
  return 1;
}

static int item(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  if (etude_numel(&x->layout) != 1) etude_lua_wrong_type(L, 1, "a tensor of one element");
  _Alignas(double) char element[sizeof(double)];
  etude_lua_download(L, x, element);
  etude_lua_push_element(L, x->layout.dtype, element, 0);
  return 1;
}

void etude_lua_open_tables(lua_State *L) {
  etude_lua_register_with(L, ETUDE_FUNCTION, "tensor", tensor, NULL);
  etude_lua_register(L, ETUDE_METHOD,
                     (const luaL_Reg[]){{"totable", totable}, {"item", item}, {0}});
}
