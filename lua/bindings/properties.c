/* What a tensor is: its shape, its order in memory, its gradient, and how Lua indexes it. */
#include "bindings/handle.h"

#include <string.h>

static const char *const memory_formats[] = {"row_major", "channels_last", NULL};

static int shape(lua_State *L) {
  const etude_layout *layout = &etude_lua_check_tensor(L, 1)->layout;
  lua_createtable(L, layout->rank, 0);
  for (int axis = 0; axis < layout->rank; axis++) {
    lua_pushinteger(L, layout->shape[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  return 1;
}

static int size(lua_State *L) {
  const etude_tensor *x = etude_lua_check_tensor(L, 1);
  if (lua_isnoneornil(L, 2)) return shape(L);
  lua_pushinteger(L, x->layout.shape[etude_lua_check_axis(L, 2, x, 0)]);
  return 1;
}

static int length(lua_State *L) {
  const etude_tensor *x = etude_lua_check_tensor(L, 1);
  if (x->layout.rank == 0) etude_lua_raise(L, "a tensor without axes has no length");
  lua_pushinteger(L, x->layout.shape[0]);
  return 1;
}

static int dim(lua_State *L) {
  lua_pushinteger(L, etude_lua_check_tensor(L, 1)->layout.rank);
  return 1;
}

static int numel(lua_State *L) {
  lua_pushinteger(L, etude_numel(&etude_lua_check_tensor(L, 1)->layout));
  return 1;
}

static int dtype(lua_State *L) {
  lua_pushstring(L, etude_dtype_names[etude_lua_check_tensor(L, 1)->layout.dtype]);
  return 1;
}

static int is_floating_point(lua_State *L) {
  lua_pushboolean(L, etude_dtype_is_float(etude_lua_check_tensor(L, 1)->layout.dtype));
  return 1;
}

static int describe(lua_State *L) {
  lua_pushstring(L, etude_describe(&etude_lua_check_tensor(L, 1)->layout).text);
  return 1;
}

static etude_layout check_format(lua_State *L, int index, const etude_layout *own) {
  const bool channels_last = etude_lua_check_choice(L, index, "memory format", memory_formats, 0);
  return (channels_last ? etude_channels_last : etude_row_major)(own->dtype, own->rank, own->shape);
}

static int is_contiguous(lua_State *L) {
  const etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_layout layout = check_format(L, 2, &x->layout);
  lua_pushboolean(L, etude_same_placement(&x->layout, &layout));
  return 1;
}

static int contiguous(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_layout layout = check_format(L, 2, &x->layout);
  return etude_lua_finish(L, etude_as_layout(etude_lua_begin(L), x, layout));
}

static int contiguous_in_place(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_layout layout = check_format(L, 2, &x->layout);
  etude_rearrange(etude_lua_begin(L), x, layout);
  return etude_lua_finish_in_place(L);
}

static int cast_in_place(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_dtype type = (etude_dtype)etude_lua_check_choice(L, 2, "type", etude_dtype_names, -1);
  etude_rearrange(etude_lua_begin(L), x, etude_dense_like(&x->layout, type, x->layout.shape));
  return etude_lua_finish_in_place(L);
}

static int clone_tensor(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  return etude_lua_finish(L, etude_clone(etude_lua_begin(L), x));
}

static int detach(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  return etude_lua_finish(L, etude_detach(etude_lua_begin(L), x));
}

static int requires_grad(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const bool wanted = etude_lua_optional_flag(L, 2, true);
  etude_lua_check(L, etude_set_requires_grad(etude_lua_context(L), x, wanted));
  lua_settop(L, 1);
  return 1;
}

static int needs_grad(lua_State *L) {
  lua_pushboolean(L, etude_lua_check_tensor(L, 1)->requires_grad);
  return 1;
}

/* A module's fields can hold expired temporaries, so those are no error here. */
static int is_trainable_leaf(lua_State *L) {
  const etude_handle *handle = luaL_testudata(L, 1, ETUDE_TENSOR_TYPE);
  lua_pushboolean(L, handle && handle->tensor && etude_is_leaf(handle->tensor));
  return 1;
}

static int backward(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_tensor *seed = etude_lua_optional_tensor(L, 2);
  etude_lua_check(L, etude_backward(etude_lua_before_frame(L), x, seed));
  return 0;
}

/* Handles made at different times can stand for one tensor. */
static int same_tensor(lua_State *L) {
  const etude_handle *a = luaL_testudata(L, 1, ETUDE_TENSOR_TYPE);
  const etude_handle *b = luaL_testudata(L, 2, ETUDE_TENSOR_TYPE);
  lua_pushboolean(L, a && b && a->tensor && a->tensor == b->tensor);
  return 1;
}

static int identity(lua_State *L) {
  lua_pushlightuserdata(L, etude_lua_check_tensor(L, 1));
  return 1;
}

static int refuse_order(lua_State *L) {
  etude_lua_raise(L, "Lua's < and > cannot compare tensors; call :lt() or :gt() for a bool tensor, "
                     "or :item() for a number");
}

static bool is_key(lua_State *L, const char *name) {
  return lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), name) == 0;
}

static int64_t check_row(lua_State *L, const etude_tensor *x) {
  if (x->layout.rank == 0) etude_lua_raise(L, "a tensor without axes has no rows; call :item()");
  return etude_lua_check_position(L, 2, x, 0);
}

/* Upvalue 2 holds the methods. x[2] is a row, and x[positions] picks rows by a tensor. */
static int get(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
    if (is_key(L, "grad")) etude_lua_push_held(L, &etude_lua_check_tensor(L, 1)->grad);
    if (is_key(L, "count")) etude_lua_push_held(L, &etude_lua_check_tensor(L, 1)->count);
    return 1;
  }

  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_tensor *positions = x->layout.rank ? etude_lua_to_tensor(L, 2) : NULL;
  if (positions) return etude_lua_finish(L, etude_pick_rows(etude_lua_begin(L), x, positions));
  const int64_t row = check_row(L, x);
  return etude_lua_finish(L, etude_select(etude_lua_begin(L), x, 0, row));
}

static int set_count(lua_State *L, etude_tensor *loss) {
  etude_lua_check_operand(L, 3);
  etude_context *ctx = etude_lua_begin(L);
  etude_tensor *count = etude_lua_operand(L, ctx, 3);
  if (etude_numel(&count->layout) != 1)
    etude_reject(ctx, "a loss's count is one number, but got %s",
                 etude_describe(&count->layout).text);
  if (!etude_is_number(count)) count = etude_reshape(ctx, etude_detach(ctx, count), 0, NULL);
  count = etude_copy_as(ctx, count, etude_row_major(ETUDE_FLOAT32, 0, NULL));
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &loss->count, count);
  return etude_lua_finish_in_place(L);
}

static int set(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  if (is_key(L, "count")) return set_count(L, x);
  if (is_key(L, "grad")) {
    etude_tensor *value = etude_lua_optional_tensor(L, 3);
    etude_lua_check(L, etude_set_grad(etude_lua_before_frame(L), x, value));
    return 0;
  }
  if (lua_type(L, 2) != LUA_TNUMBER)
    etude_lua_raise(L, "only a tensor's grad, its count and its rows by number can be assigned");

  const int64_t row = check_row(L, x);
  etude_lua_check_operand(L, 3);
  etude_context *ctx = etude_lua_begin(L);
  etude_assign(ctx, etude_select(ctx, x, 0, row), etude_lua_operand(L, ctx, 3));
  return etude_lua_finish_in_place(L);
}

/* Debuggers and test reports print expired tensors too, so that is no error. */
static int to_text(lua_State *L) {
  const etude_handle *handle = luaL_checkudata(L, 1, ETUDE_TENSOR_TYPE);
  if (!handle->tensor) {
    lua_pushstring(L, handle->closed ? "tensor (closed)" : "tensor (an expired temporary)");
    return 1;
  }
  etude_lua_require(L, "etude.printing");
  lua_getfield(L, -1, "format");
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

void etude_lua_open_properties(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"shape", shape},
      {"size", size},
      {"dim", dim},
      {"numel", numel},
      {"dtype", dtype},
      {"is_floating_point", is_floating_point},
      {"describe", describe},
      {"is_contiguous", is_contiguous},
      {"contiguous", contiguous},
      {"contiguous_", contiguous_in_place},
      {"to_", cast_in_place},
      {"clone", clone_tensor},
      {"detach", detach},
      {"requires_grad", requires_grad},
      {"needs_grad", needs_grad},
      {"backward", backward},
      {0},
  };
  static const luaL_Reg metamethods[] = {
      {"__len", length},
      {"__eq", same_tensor},
      {"__lt", refuse_order},
      {"__le", refuse_order},
      {"__newindex", set},
      {"__tostring", to_text},
      {0},
  };
  etude_lua_register(L, ETUDE_METHOD, methods);
  etude_lua_register(L, ETUDE_METAMETHOD, metamethods);
  etude_lua_register_with(L, ETUDE_NATIVE, "identity", identity, NULL);
  etude_lua_register_with(L, ETUDE_NATIVE, "is_trainable_leaf", is_trainable_leaf, NULL);

  /* The same closure as any binding's, but with the table of methods as its second upvalue. */
  etude_lua_register_with(L, ETUDE_METAMETHOD, "__index", get, NULL);
  luaL_getmetatable(L, ETUDE_TENSOR_TYPE);
  lua_getfield(L, -1, "__index");
  lua_getfield(L, LUA_REGISTRYINDEX, ETUDE_NATIVE_KEY);
  lua_getfield(L, -1, "methods");
  lua_setupvalue(L, -3, 2);
  lua_pop(L, 3);
}
