/* Batch, layer, RMS and group norm. */
#include "bindings/binding.h"

#include <float.h>

static const double DEFAULT_EPS = 1e-5;

static int batch_norm(lua_State *L) {
  enum { X = 1, WEIGHT, BIAS, MEAN, VARIANCE, TRACKED, TRAINING, MOMENTUM, EPS, SYNC };
  etude_lua_spread_options(L, WEIGHT,
                           (const char *[]){"weight", "bias", "running_mean", "running_var",
                                            "num_batches_tracked", "training", "momentum", "eps",
                                            "sync", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const etude_batch_norm_options options = {
      .weight = etude_lua_optional_tensor(L, WEIGHT),
      .bias = etude_lua_optional_tensor(L, BIAS),
      .running_mean = etude_lua_optional_tensor(L, MEAN),
      .running_var = etude_lua_optional_tensor(L, VARIANCE),
      .batches_tracked = etude_lua_optional_tensor(L, TRACKED),
      .training = etude_lua_optional_flag(L, TRAINING, false),
      .synchronized = etude_lua_optional_flag(L, SYNC, false),
      .momentum = etude_lua_optional_real(L, MOMENTUM, 0.1),
      .eps = etude_lua_optional_real(L, EPS, DEFAULT_EPS),
  };
  return etude_lua_finish(L, etude_batch_norm(etude_lua_begin(L), x, &options));
}

static int layer_norm(lua_State *L) {
  enum { X = 1, WEIGHT, BIAS, EPS };
  etude_lua_spread_options(L, WEIGHT, (const char *[]){"weight", "bias", "eps", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  etude_tensor *weight = etude_lua_optional_tensor(L, WEIGHT);
  etude_tensor *bias = etude_lua_optional_tensor(L, BIAS);
  const double eps = etude_lua_optional_real(L, EPS, DEFAULT_EPS);
  return etude_lua_finish(L, etude_layer_norm(etude_lua_begin(L), x, weight, bias, eps, false));
}

/* As in PyTorch, eps is by default the precision of the type that it computes in. */
static int rms_norm(lua_State *L) {
  enum { X = 1, WEIGHT, EPS };
  etude_lua_spread_options(L, WEIGHT, (const char *[]){"weight", "eps", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  etude_tensor *weight = etude_lua_optional_tensor(L, WEIGHT);
  const double precision = x->layout.dtype == ETUDE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
  const double eps = etude_lua_optional_real(L, EPS, precision);
  return etude_lua_finish(L, etude_layer_norm(etude_lua_begin(L), x, weight, NULL, eps, true));
}

static int group_norm(lua_State *L) {
  enum { X = 1, GROUPS, WEIGHT, BIAS, EPS };
  etude_lua_spread_options(L, WEIGHT, (const char *[]){"weight", "bias", "eps", NULL});
  etude_tensor *x = etude_lua_check_tensor(L, X);
  const int64_t groups = etude_lua_check_integer(L, GROUPS);
  if (groups < 1 || groups > INT32_MAX) etude_lua_wrong_type(L, GROUPS, "a number of groups");
  etude_tensor *weight = etude_lua_optional_tensor(L, WEIGHT);
  etude_tensor *bias = etude_lua_optional_tensor(L, BIAS);
  const double eps = etude_lua_optional_real(L, EPS, DEFAULT_EPS);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_group_norm(ctx, x, (int32_t)groups, weight, bias, eps));
}

void etude_lua_open_norms(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"batch_norm", batch_norm},
      {"layer_norm", layer_norm},
      {"rms_norm", rms_norm},
      {"group_norm", group_norm},
      {0},
  };
  etude_lua_register(L, ETUDE_FUNCTION, functions);
}
