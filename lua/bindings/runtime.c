/* The context as a whole: its device, its seed, its tape and its figures. */
#include "base/clock.h"
#include "bindings/binding.h"
#include "bindings/fields.h"

#include <limits.h>

static const char *optional_text(lua_State *L, int index) {
  if (lua_isnil(L, index)) return NULL;
  if (lua_type(L, index) != LUA_TSTRING) etude_lua_wrong_type(L, index, "a name");
  return lua_tostring(L, index);
}

static int configure(lua_State *L) {
  enum { DEVICE = 1, INSTRUCTION_SET, THREADS, EAGER };
  etude_lua_spread_options(L, 1,
                           (const char *[]){"device", "instruction_set", "threads", "eager", NULL});
  const int64_t threads = lua_isnil(L, THREADS) ? 0 : etude_lua_check_integer(L, THREADS);
  if (!lua_isnil(L, THREADS) && (threads < 1 || threads > INT_MAX))
    etude_lua_wrong_type(L, THREADS, "a sensible number of threads");
  const etude_settings settings = {
      .device = optional_text(L, DEVICE),
      .instruction_set = optional_text(L, INSTRUCTION_SET),
      .threads = (int)threads,
      .eager = etude_lua_optional_flag(L, EAGER, etude_lua_context(L)->eager),
  };

  /* Tensors that are merely not yet collected need not be moved. */
  etude_context *ctx = etude_lua_context(L);
  if (ctx->newest_storage) {
    etude_lua_check(L, etude_wait(ctx));
    lua_gc(L, LUA_GCCOLLECT);
  }
  etude_lua_check(L, etude_context_configure(ctx, &settings));
  return 0;
}

/* `mode` points into `modes`. */
static int set_mode(lua_State *L, const etude_modes *modes, bool *mode) {
  if (!lua_isboolean(L, 1)) etude_lua_wrong_type(L, 1, "true or false");
  *mode = lua_toboolean(L, 1);
  etude_lua_before_run(L);
  etude_lua_check(L, etude_context_set_modes(etude_lua_context(L), *modes));
  return 0;
}

static int deterministic_mode(lua_State *L) {
  etude_modes modes = etude_lua_context(L)->backend->modes;
  return set_mode(L, &modes, &modes.deterministic);
}

static int allow_tf32(lua_State *L) {
  etude_modes modes = etude_lua_context(L)->backend->modes;
  return set_mode(L, &modes, &modes.tf32);
}

static int find_gpu(lua_State *L) {
  etude_error error;
  char text[ETUDE_GPU_TEXT_BYTES];
  etude_lua_require_freedom(L);
  if (etude_gpu_find(&error, text) == ETUDE_OK) {
    lua_pushstring(L, text);
    return 1;
  }
  lua_pushnil(L);
  lua_pushstring(L, error.message);
  return 2;
}

static int info(lua_State *L) {
  const etude_context *ctx = etude_lua_context(L);
  const etude_backend *backend = ctx->backend;
  lua_newtable(L);
  etude_lua_set_text(L, "version", ETUDE_VERSION);
  etude_lua_set_text(L, "device", backend->name);
  etude_lua_set_text(L, "instruction_set", backend->instruction_set);
  etude_lua_set_text(L, "libraries", backend->libraries);
  etude_lua_set_count(L, "threads", backend->threads);
  etude_lua_set_count(L, "memory_bytes", (int64_t)backend->memory_bytes);
  etude_lua_set_flag(L, "native_bfloat16", backend->native_bfloat16);
  etude_lua_set_flag(L, "native_float16", backend->native_float16);
  etude_lua_set_flag(L, "eager", ctx->eager);
  etude_lua_set_flag(L, "deterministic_mode", backend->modes.deterministic);
  etude_lua_set_flag(L, "allow_tf32", backend->modes.tf32);

  lua_newtable(L);
  for (int i = 0; etude_cpu_instruction_set(i); i++) {
    lua_pushstring(L, etude_cpu_instruction_set(i));
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "instruction_sets");
  return 1;
}

static int stats(lua_State *L) {
  const etude_context *ctx = etude_lua_context(L);
  lua_newtable(L);
  etude_lua_set_count(L, "plans_built", (int64_t)ctx->plans.built);
  etude_lua_set_count(L, "plans_cached", (int64_t)ctx->plans.count);
  lua_pushnumber(L, ctx->plans.building_seconds);
  lua_setfield(L, -2, "planning_seconds");
  etude_lua_set_count(L, "tasks_run", (int64_t)ctx->tape.tasks_run);
  etude_lua_set_count(L, "launches", (int64_t)ctx->tape.launches);
  etude_lua_set_count(L, "arena_bytes", (int64_t)ctx->pool.arena_bytes);
  etude_lua_set_count(L, "pool_bytes", (int64_t)ctx->pool.live_bytes);
  etude_lua_set_count(L, "spare_bytes", (int64_t)ctx->pool.spare_bytes);
  etude_lua_set_count(L, "device_allocations", (int64_t)ctx->pool.device_allocations);

  const etude_traffic *traffic = &ctx->backend->traffic;
  etude_lua_set_count(L, "gpu_calls", traffic->calls);
  etude_lua_set_count(L, "gpu_submissions", traffic->submissions);
  etude_lua_set_count(L, "gpu_calls_updated", traffic->calls_updated);
  etude_lua_set_count(L, "host_waits", traffic->host_waits);
  etude_lua_set_count(L, "bytes_uploaded", traffic->bytes_uploaded);
  etude_lua_set_count(L, "bytes_downloaded", traffic->bytes_downloaded);
  return 1;
}

static int flush(lua_State *L) {
  etude_lua_before_run(L);
  etude_lua_check(L, etude_flush(etude_lua_context(L)));
  return 0;
}

static int synchronize(lua_State *L) {
  etude_lua_before_run(L);
  etude_lua_check(L, etude_wait(etude_lua_context(L)));
  return 0;
}

static int set_seed(lua_State *L) {
  etude_random_seed(etude_lua_context(L), (uint64_t)etude_lua_check_integer(L, 1));
  return 0;
}

static int get_seed(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)etude_lua_context(L)->random.seed);
  return 1;
}

static int random_key(lua_State *L) {
  etude_context *ctx = etude_lua_before_frame(L);
  const etude_frame frame = etude_frame_open(ctx);
  const uint64_t key = etude_random_key(ctx, 0);
  etude_lua_check(L, etude_frame_close(ctx, frame));
  lua_pushinteger(L, (lua_Integer)key);
  return 1;
}

static int hash(lua_State *L) {
  uint64_t key = 0;
  for (int index = 1; index <= lua_gettop(L); index++) {
    const bool is_text = lua_type(L, index) == LUA_TSTRING;
    key = etude_hash(key, is_text ? etude_hash_text(lua_tostring(L, index))
                                  : (uint64_t)luaL_checkinteger(L, index));
  }
  lua_pushinteger(L, (lua_Integer)key);
  return 1;
}

static int now(lua_State *L) {
  lua_pushnumber(L, etude_seconds_now());
  return 1;
}

void etude_lua_open_runtime(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"configure", configure},
      {"deterministic_mode", deterministic_mode},
      {"allow_tf32", allow_tf32},
      {"find_gpu", find_gpu},
      {"info", info},
      {"stats", stats},
      {"flush", flush},
      {"synchronize", synchronize},
      {"now", now},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"set_seed", set_seed},
      {"get_seed", get_seed},
      {"random_key", random_key},
      {"hash", hash},
      {0},
  };
  etude_lua_register(L, ETUDE_FUNCTION, functions);
  etude_lua_register(L, ETUDE_NATIVE, natives);
}
