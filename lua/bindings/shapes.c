/* Views, copies, joins and indexing. */
#include "bindings/binding.h"

#include <limits.h>

typedef etude_tensor *shaping(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape);

static int push_shaped(lua_State *L, shaping *apply) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  int64_t shape[ETUDE_MAX_RANK];
  const int rank = etude_lua_check_sizes(L, 2, shape);
  return etude_lua_finish(L, apply(etude_lua_begin(L), x, rank, shape));
}

static int reshape(lua_State *L) {
  return push_shaped(L, etude_reshape);
}

static int view(lua_State *L) {
  return push_shaped(L, etude_view);
}

static int expand(lua_State *L) {
  return push_shaped(L, etude_expand);
}

static int flatten(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_layout *own = &x->layout;
  const int first = lua_isnoneornil(L, 2) ? 0 : etude_lua_check_axis(L, 2, x, 0);
  const int last = lua_isnoneornil(L, 3) ? own->rank - 1 : etude_lua_check_axis(L, 3, x, 0);
  if (own->rank && last < first)
    etude_lua_raise(L, "flatten: the last axis comes before the first");

  int64_t shape[ETUDE_MAX_RANK] = {1};
  int rank = own->rank ? 0 : 1;
  for (int axis = 0; axis < own->rank; axis++) {
    if (axis > first && axis <= last)
      shape[rank - 1] *= own->shape[axis];
    else
      shape[rank++] = own->shape[axis];
  }
  return etude_lua_finish(L, etude_reshape(etude_lua_begin(L), x, rank, shape));
}

static int permute(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  int64_t given[ETUDE_MAX_RANK];
  const int count = etude_lua_check_sizes(L, 2, given);
  if (count != x->layout.rank)
    etude_lua_raise(L, "permute: %s needs %d axes, but got %d", etude_describe(&x->layout).text,
                    x->layout.rank, count);
  int axes[ETUDE_MAX_RANK];
  for (int i = 0; i < count; i++) {
    lua_pushinteger(L, given[i]);
    axes[i] = etude_lua_check_axis(L, -1, x, 0);
    lua_pop(L, 1);
  }
  return etude_lua_finish(L, etude_permute_axes(etude_lua_begin(L), x, axes));
}

static int push_reordered(lua_State *L,
                          etude_tensor *(*apply)(etude_context *, etude_tensor *, int, int)) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int first = etude_lua_check_axis(L, 2, x, 0);
  const int second = etude_lua_check_axis(L, 3, x, 0);
  return etude_lua_finish(L, apply(etude_lua_begin(L), x, first, second));
}

static int transpose(lua_State *L) {
  return push_reordered(L, etude_transpose);
}

static int movedim(lua_State *L) {
  return push_reordered(L, etude_move_axis);
}

static int unsqueeze(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 1);
  return etude_lua_finish(L, etude_unsqueeze(etude_lua_begin(L), x, axis));
}

static int squeeze(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  unsigned axes = 0;
  for (int axis = 0; axis < x->layout.rank; axis++)
    if (x->layout.shape[axis] == 1) axes |= 1U << axis;
  if (!lua_isnoneornil(L, 2)) axes = 1U << etude_lua_check_axis(L, 2, x, 0);
  return etude_lua_finish(L, etude_squeeze(etude_lua_begin(L), x, axes));
}

/* An empty part may start just past the end. */
static int64_t check_start(lua_State *L, int index, const etude_tensor *x, int axis) {
  const int64_t size = x->layout.shape[axis];
  if (etude_lua_check_integer(L, index) == size + 1) return size;
  return etude_lua_check_position(L, index, x, axis);
}

static int narrow(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  const int64_t start = check_start(L, 3, x, axis);
  const int64_t count = etude_lua_check_count(L, 4);
  if (count > x->layout.shape[axis] - start)
    etude_lua_raise(L, "narrow: %I positions from %I run past the end of axis %d of %s",
                    (lua_Integer)count, (lua_Integer)start + 1, axis + 1,
                    etude_describe(&x->layout).text);
  return etude_lua_finish(L, etude_slice(etude_lua_begin(L), x, axis, start, count, 1));
}

/* x:slice(axis, first, last, step) includes both ends, like string.sub. */
static int slice(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  const int64_t start = check_start(L, 3, x, axis);
  int64_t end = x->layout.shape[axis];
  if (!lua_isnoneornil(L, 4))
    end = etude_lua_check_integer(L, 4) ? etude_lua_check_position(L, 4, x, axis) + 1 : 0;
  const int64_t step = lua_isnoneornil(L, 5) ? 1 : etude_lua_check_integer(L, 5);
  if (step < 1) etude_lua_wrong_type(L, 5, "a step of 1 or more");
  const int64_t count = end > start ? (end - start - 1) / step + 1 : 0;
  return etude_lua_finish(L, etude_slice(etude_lua_begin(L), x, axis, start, count, step));
}

static int select_position(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  const int64_t position = etude_lua_check_position(L, 3, x, axis);
  return etude_lua_finish(L, etude_select(etude_lua_begin(L), x, axis, position));
}

static int push_indexed(lua_State *L, etude_tensor *(*apply)(etude_context *, etude_tensor *, int,
                                                             etude_tensor *)) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  etude_tensor *index = etude_lua_check_tensor(L, 3);
  return etude_lua_finish(L, apply(etude_lua_begin(L), x, axis, index));
}

static int gather(lua_State *L) {
  return push_indexed(L, etude_gather);
}

static int index_select(lua_State *L) {
  return push_indexed(L, etude_index_select);
}

static int one_hot(lua_State *L) {
  etude_tensor *labels = etude_lua_check_tensor(L, 1);
  const int64_t classes = etude_lua_check_count(L, 2);
  const etude_dtype dtype = etude_lua_optional_dtype(L, 3, ETUDE_INT64);
  return etude_lua_finish(L, etude_one_hot(etude_lua_begin(L), labels, classes, dtype));
}

static int count_labels(lua_State *L) {
  etude_tensor *labels = etude_lua_check_tensor(L, 1);
  const int64_t classes = etude_lua_check_count(L, 2);
  const int64_t ignored = etude_lua_check_integer(L, 3);
  const char *owner = luaL_checkstring(L, 4);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_count_labels(ctx, labels, classes, ignored, owner));
}

static int push_joined(lua_State *L, bool adds_axis) {
  lua_settop(L, 2);
  const size_t count = lua_istable(L, 1) ? lua_rawlen(L, 1) : 0;
  if (count == 0 || count > INT_MAX) etude_lua_wrong_type(L, 1, "a list of one or more tensors");
  etude_tensor **pieces = lua_newuserdatauv(L, count * sizeof(etude_tensor *), 0);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, 1, (lua_Integer)i + 1);
    pieces[i] = etude_lua_check_tensor(L, -1);
    lua_pop(L, 1);
  }
  if (lua_isnil(L, 2)) {
    lua_pushinteger(L, 1);
    lua_replace(L, 2);
  }
  const int axis = etude_lua_check_axis(L, 2, pieces[0], adds_axis);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, (adds_axis ? etude_stack : etude_cat)(ctx, pieces, count, axis));
}

static int cat(lua_State *L) {
  return push_joined(L, false);
}

static int stack(lua_State *L) {
  return push_joined(L, true);
}

void etude_lua_open_shapes(lua_State *L) {
  static const luaL_Reg operators[] = {
      {"reshape", reshape}, {"view", view},
      {"expand", expand},   {"flatten", flatten},
      {"permute", permute}, {"transpose", transpose},
      {"movedim", movedim}, {"unsqueeze", unsqueeze},
      {"squeeze", squeeze}, {"narrow", narrow},
      {"slice", slice},     {"select", select_position},
      {"gather", gather},   {"index_select", index_select},
      {"one_hot", one_hot}, {0},
  };
  etude_lua_register(L, ETUDE_OPERATOR, operators);
  etude_lua_register(L, ETUDE_FUNCTION, (const luaL_Reg[]){{"cat", cat}, {"stack", stack}, {0}});
  etude_lua_register_with(L, ETUDE_NATIVE, "count_labels", count_labels, NULL);
}
