/* Attention, and the slopes that give it a sense of position. */
#include "bindings/binding.h"
#include "tensor/transfer.h"

#include <math.h>

/* Far above any real model's. */
enum { MAX_HEADS = 1 << 16 };

static double default_scale(const etude_tensor *query) {
  const int rank = query->layout.rank;
  return rank ? 1 / sqrt((double)query->layout.shape[rank - 1]) : 1;
}

static int attention(lua_State *L) {
  enum { QUERY = 1, KEY, VALUE, CAUSAL, MASK, ALIBI, SCALE, DROPOUT, TRAINING, STREAM };
  etude_lua_spread_options(
      L, CAUSAL,
      (const char *[]){"causal", "mask", "alibi", "scale", "dropout", "training", "stream", NULL});
  etude_tensor *query = etude_lua_check_tensor(L, QUERY);
  etude_tensor *key = etude_lua_check_tensor(L, KEY);
  etude_tensor *value = etude_lua_check_tensor(L, VALUE);
  const bool drops = etude_lua_optional_flag(L, TRAINING, true) && !lua_isnil(L, DROPOUT);
  const etude_attention_options options = {
      .mask = etude_lua_optional_tensor(L, MASK),
      .slopes = etude_lua_optional_tensor(L, ALIBI),
      .causal = etude_lua_optional_flag(L, CAUSAL, false),
      .scale = lua_isnil(L, SCALE) ? default_scale(query) : etude_lua_check_real(L, SCALE),
      .dropout = drops ? etude_lua_check_real(L, DROPOUT) : 0,
      .stream = lua_isnil(L, STREAM) ? 0 : (uint64_t)etude_lua_check_integer(L, STREAM),
  };
  return etude_lua_finish(L, etude_attention(etude_lua_begin(L), query, key, value, &options));
}

/* A power of two of heads gets a geometric series down to 2^-8. Any further heads take the slopes
 * halfway between those (Press et al., 2021). */
static int alibi_slopes(lua_State *L) {
  const int64_t heads = etude_lua_check_integer(L, 1);
  if (heads < 1 || heads > MAX_HEADS) etude_lua_wrong_type(L, 1, "a count of heads from 1 to 2^16");
  int64_t series = 1;
  while (2 * series <= heads) series *= 2;

  float *slopes = lua_newuserdatauv(L, (size_t)heads * sizeof *slopes, 0);
  for (int64_t head = 0; head < heads; head++) {
    const double step = head < series ? (double)(head + 1) : (double)(head - series) + 0.5;
    slopes[head] = (float)exp2(-8 * step / (double)series);
  }
  const etude_layout layout = etude_row_major(ETUDE_FLOAT32, 1, &heads);
  return etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, slopes));
}

void etude_lua_open_attention(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"attention", attention},
      {"alibi_slopes", alibi_slopes},
      {0},
  };
  etude_lua_register(L, ETUDE_FUNCTION, functions);
}
