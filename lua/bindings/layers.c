/* Products, embedding, dropout, softmax and the losses. */
#include "bindings/binding.h"

static int matmul(lua_State *L) {
  etude_tensor *a = etude_lua_check_tensor(L, 1);
  etude_tensor *b = etude_lua_check_tensor(L, 2);
  return etude_lua_finish(L, etude_matmul(etude_lua_begin(L), a, b));
}

static int linear(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_tensor *weight = etude_lua_check_tensor(L, 2);
  etude_tensor *bias = etude_lua_optional_tensor(L, 3);
  return etude_lua_finish(L, etude_linear(etude_lua_begin(L), x, weight, bias));
}

static int embedding(lua_State *L) {
  etude_tensor *ids = etude_lua_check_tensor(L, 1);
  etude_tensor *weight = etude_lua_check_tensor(L, 2);
  if (!lua_isnoneornil(L, 3)) etude_lua_wrong_type(L, 3, "no more than ids and a weight");
  return etude_lua_finish(L, etude_embedding(etude_lua_begin(L), ids, weight));
}

static int dropout(lua_State *L) {
  enum { X = 1, P, TRAINING, STREAM };
  etude_lua_spread_options(L, TRAINING, (const char *[]){"training", "stream", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const double p =
      etude_lua_optional_flag(L, TRAINING, true) ? etude_lua_optional_real(L, P, 0.5) : 0;
  const uint64_t stream = lua_isnil(L, STREAM) ? 0 : (uint64_t)etude_lua_check_integer(L, STREAM);
  return etude_lua_finish(L, etude_dropout(etude_lua_begin(L), x, p, stream));
}

static int push_softmax(lua_State *L, bool logarithm) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const int axis = etude_lua_check_axis(L, 2, x, 0);
  return etude_lua_finish(L, etude_softmax(etude_lua_begin(L), x, axis, logarithm));
}

static int softmax(lua_State *L) {
  return push_softmax(L, false);
}

static int log_softmax(lua_State *L) {
  return push_softmax(L, true);
}

enum { PREDICTION = 1, TARGET, REDUCTION, CLASS_WEIGHT, IGNORE_INDEX };

static etude_loss_reduction check_reduction(lua_State *L) {
  static const char *const names[] = {"mean", "sum", "none", NULL};
  return (etude_loss_reduction)etude_lua_check_choice(L, REDUCTION, "reduction", names,
                                                      ETUDE_LOSS_MEAN);
}

static int cross_entropy(lua_State *L) {
  etude_lua_spread_options(L, REDUCTION,
                           (const char *[]){"reduction", "weight", "ignore_index", NULL});
  etude_tensor *logits = etude_lua_check_tensor(L, PREDICTION);
  etude_tensor *target = etude_lua_check_tensor(L, TARGET);
  etude_tensor *weight = etude_lua_optional_tensor(L, CLASS_WEIGHT);
  const int64_t ignored =
      lua_isnil(L, IGNORE_INDEX) ? -100 : etude_lua_check_integer(L, IGNORE_INDEX);
  const etude_loss_reduction reduction = check_reduction(L);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_cross_entropy(ctx, logits, target, weight, ignored, reduction));
}

static int mse_loss(lua_State *L) {
  etude_lua_spread_options(L, REDUCTION, (const char *[]){"reduction", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, PREDICTION);
  etude_tensor *target = etude_lua_check_tensor(L, TARGET);
  const etude_loss_reduction reduction = check_reduction(L);
  return etude_lua_finish(L, etude_mse_loss(etude_lua_begin(L), x, target, reduction));
}

void etude_lua_open_layers(lua_State *L) {
  static const luaL_Reg operators[] = {
      {"matmul", matmul},
      {"softmax", softmax},
      {"log_softmax", log_softmax},
      {0},
  };
  static const luaL_Reg functions[] = {
      {"linear", linear},     {"embedding", embedding},
      {"dropout", dropout},   {"cross_entropy", cross_entropy},
      {"mse_loss", mse_loss}, {0},
  };
  etude_lua_register(L, ETUDE_OPERATOR, operators);
  etude_lua_register(L, ETUDE_FUNCTION, functions);
}
