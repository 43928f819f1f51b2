/* The engine's half of etude.dist. */
#include "bindings/binding.h"
#include "distributed/collectives.h"
#include "distributed/shards.h"
#include "tensor/pool.h"
#include "tensor/transfer.h"

#include <string.h>

enum { SHORT_BYTES = ETUDE_EXCHANGE_BYTES - sizeof(size_t) };

/** A short string needs no collective beyond the exchange. */
typedef struct announcement {
  size_t bytes;
  char opening[SHORT_BYTES];
} announcement;

static int join_ranks(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  etude_world *world = NULL;
  if (ctx->ranks.world) return 0;
  etude_lua_require_freedom(L);
  etude_lua_check(L, etude_mpi_open(&ctx->error, NULL, &world));
  etude_lua_check(L, etude_ranks_join(ctx, world));
  return 0;
}

static int place(lua_State *L) {
  const etude_ranks *ranks = &etude_lua_context(L)->ranks;
  const int values[] = {ranks->rank,       ranks->size, ranks->local_rank,
                        ranks->local_size, ranks->node, ranks->nodes};
  for (size_t i = 0; i < ETUDE_COUNT_OF(values); i++) lua_pushinteger(L, values[i]);
  return ETUDE_COUNT_OF(values);
}

static int configure_ranks(lua_State *L) {
  etude_ranks *ranks = &etude_lua_context(L)->ranks;
  ranks->timeout = etude_lua_optional_real(L, 1, ranks->timeout);
  if (!lua_isnoneornil(L, 2)) ranks->least_sharded = etude_lua_check_count(L, 2);
  return 0;
}

static int bytes_communicated(lua_State *L) {
  const etude_ranks *ranks = &etude_lua_context(L)->ranks;
  for (size_t i = 0; i < ETUDE_COUNT_OF(ranks->bytes_of); i++)
    lua_pushinteger(L, ranks->bytes_of[i]);
  return ETUDE_COUNT_OF(ranks->bytes_of);
}

static const announcement *announced(const etude_context *ctx, int rank) {
  return etude_ranks_exchanged(ctx, rank);
}

/* Returns the length of the longest. */
static size_t announce(lua_State *L, const char *occasion, const char *text, size_t bytes) {
  etude_context *ctx = etude_lua_context(L);
  announcement own = {.bytes = bytes};
  memcpy(own.opening, text, bytes < SHORT_BYTES ? bytes : SHORT_BYTES);
  luaL_argcheck(L, ctx->ranks.world, 1, "there are no other ranks");
  if (ctx->tape.has_collectives) etude_lua_before_run(L);
  etude_lua_check(L, etude_ranks_exchange(ctx, occasion, &own, sizeof own));
  size_t longest = 0;
  for (int rank = 0; rank < ctx->ranks.size; rank++)
    if (announced(ctx, rank)->bytes > longest) longest = announced(ctx, rank)->bytes;
  return longest;
}

static int gather_strings(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  const char *occasion = luaL_checkstring(L, 1);
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 2, &bytes);
  const size_t longest = announce(L, occasion, text, bytes);

  char *padded = NULL;
  if (longest > SHORT_BYTES) {
    padded = lua_newuserdatauv(L, longest * ((size_t)ctx->ranks.size + 1), 0);
    memset(padded, 0, longest);
    memcpy(padded, text, bytes);
    const etude_collective gather = {ETUDE_ALL_GATHER, .dtype = ETUDE_UINT8, .count = longest,
                                     .in = padded, .out = padded + longest};
    etude_lua_check(L, etude_ranks_run(ctx, occasion, &gather));
  }
  lua_createtable(L, ctx->ranks.size, 0);
  for (int rank = 0; rank < ctx->ranks.size; rank++) {
    const announcement *other = announced(ctx, rank);
    lua_pushlstring(L, padded ? padded + longest * ((size_t)rank + 1) : other->opening,
                    other->bytes);
    lua_rawseti(L, -2, rank + 1);
  }
  return 1;
}

static int check_rank(lua_State *L, int index) {
  const int64_t rank = etude_lua_check_count(L, index);
  luaL_argcheck(L, rank < etude_lua_context(L)->ranks.size, index, "no such rank");
  return (int)rank;
}

/* All ranks but the root give an empty string. */
static int broadcast_string(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  const char *occasion = luaL_checkstring(L, 1);
  size_t own_bytes = 0;
  const char *text = luaL_checklstring(L, 2, &own_bytes);
  const int root = check_rank(L, 3);
  const size_t bytes = announce(L, occasion, text, own_bytes);
  if (bytes <= SHORT_BYTES) {
    lua_pushlstring(L, announced(ctx, root)->opening, bytes);
    return 1;
  }
  char *room = lua_newuserdatauv(L, bytes, 0);
  memcpy(room, text, own_bytes);
  const etude_collective broadcast = {ETUDE_BROADCAST, .root = root, .dtype = ETUDE_UINT8,
                                      .count = bytes, .out = room};
  etude_lua_check(L, etude_ranks_run(ctx, occasion, &broadcast));
  lua_pushlstring(L, room, bytes);
  return 1;
}

static int all_reduce(lua_State *L) {
  static const char *const NAMES[] = {"sum", "max", "min", NULL};
  static const etude_reduction REDUCTIONS[] = {ETUDE_REDUCE_SUM, ETUDE_REDUCE_MAX,
                                               ETUDE_REDUCE_MIN};
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const etude_reduction reduction = REDUCTIONS[luaL_checkoption(L, 2, NULL, NAMES)];
  return etude_lua_finish(L, etude_all_reduce(etude_lua_begin(L), x, reduction));
}

static int broadcast_in_place(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_broadcast(etude_lua_begin(L), x, 0);
  return etude_lua_finish_in_place(L);
}

static int shard(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_shard(etude_lua_begin(L), x);
  return etude_lua_finish_in_place(L);
}

/* Idle memory is given back first, so that it does not lie beside the whole weights. */
static int unshard(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_context *ctx = etude_lua_begin(L);
  etude_pool_trim(ctx);
  etude_unshard(ctx, x);
  return etude_lua_finish_in_place(L);
}

static int gathered(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  etude_context *ctx = etude_lua_begin(L);
  return etude_lua_finish(L, etude_gathered(ctx, etude_detach(ctx, x)));
}

static int is_sharded(lua_State *L) {
  lua_pushboolean(L, etude_is_sharded(etude_lua_check_tensor(L, 1)));
  return 1;
}

static int tensor_to_string(lua_State *L) {
  etude_tensor *x = etude_lua_check_tensor(L, 1);
  const size_t bytes = etude_tensor_bytes(x);
  char *room = lua_newuserdatauv(L, sizeof x->layout + bytes, 0);
  const etude_layout layout = etude_row_major(x->layout.dtype, x->layout.rank, x->layout.shape);
  memcpy(room, &layout, sizeof layout);
  etude_lua_download(L, x, room + sizeof layout);
  lua_pushlstring(L, room, sizeof layout + bytes);
  return 1;
}

static int tensor_from_string(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  etude_layout layout;
  luaL_argcheck(L, bytes >= sizeof layout, 1, "not a tensor");
  memcpy(&layout, text, sizeof layout);
  luaL_argcheck(
      L,
      (unsigned)layout.dtype < ETUDE_DTYPE_COUNT && (unsigned)layout.rank <= ETUDE_MAX_RANK &&
          bytes - sizeof layout == (size_t)etude_numel(&layout) * etude_dtype_bytes(layout.dtype),
      1, "not a tensor");
  return etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, text + sizeof layout));
}

static int is_run_broken(lua_State *L) {
  lua_pushboolean(L, etude_lua_context(L)->ranks.is_broken);
  return 1;
}

static int break_run(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  etude_explain(&ctx->error, "%s", luaL_checkstring(L, 1));
  (void)etude_ranks_break(ctx, ETUDE_ERR_SCRIPT);
  lua_pushboolean(L, !ctx->ranks.world || etude_ranks_claim_failure(ctx));
  return 1;
}

void etude_lua_open_ranks(lua_State *L) {
  static const luaL_Reg natives[] = {
      {"join_ranks", join_ranks},
      {"place", place},
      {"configure_ranks", configure_ranks},
      {"bytes_communicated", bytes_communicated},
      {"gather_strings", gather_strings},
      {"broadcast_string", broadcast_string},
      {"all_reduce", all_reduce},
      {"broadcast_in_place", broadcast_in_place},
      {"shard", shard},
      {"unshard", unshard},
      {"gathered", gathered},
      {"is_sharded", is_sharded},
      {"tensor_to_string", tensor_to_string},
      {"tensor_from_string", tensor_from_string},
      {"is_run_broken", is_run_broken},
      {"break_run", break_run},
      {0},
  };
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
