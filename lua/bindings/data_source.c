/* Native data sets, and the prefetchers that read them. */
#include "bindings/data.h"
#include "bindings/owner.h"

#include "data/idx_source.h"
#include "data/prefetcher.h"
#include "tensor/transfer.h"

static const char *const SOURCE_TYPE = "etude.Source";
static const char *const PREFETCHER_TYPE = "etude.Prefetcher";

typedef struct prefetcher_handle {
  etude_prefetcher *prefetcher;
  etude_source *source;
} prefetcher_handle;

etude_source *etude_lua_check_source(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, SOURCE_TYPE, "data set");
}

etude_source **etude_lua_push_source(lua_State *L) {
  return etude_lua_push_owner(L, SOURCE_TYPE);
}

static int open_idx(lua_State *L) {
  const char *images_path = etude_lua_check_path(L, 1);
  const char *labels_path = etude_lua_check_path(L, 2);
  etude_context *ctx = etude_lua_context(L);
  etude_source **slot = etude_lua_push_source(L);
  etude_lua_check(
      L, etude_idx_source_open(&ctx->allocator, &ctx->error, images_path, labels_path, slot));
  const etude_source *source = *slot;

  /* Lua cannot see this memory, so have it collect as if it had allocated as much. */
  size_t sample_bytes = 0;
  for (int field = 0; field < source->field_count; field++)
    sample_bytes += etude_field_bytes(&source->fields[field]);
  etude_lua_self(L)->pacer.handle_bytes += sample_bytes * (size_t)source->samples;
  return 1;
}

static int source_collect(lua_State *L) {
  etude_source_release(etude_lua_disown(L, SOURCE_TYPE));
  return 0;
}

static int source_length(lua_State *L) {
  lua_pushinteger(L, etude_lua_check_source(L, 1)->samples);
  return 1;
}

static void push_sample_field(lua_State *L, const etude_layout *layout, const void *elements) {
  if (layout->rank > 0)
    etude_lua_finish(L, etude_from_host(etude_lua_begin(L), *layout, elements));
  else
    etude_lua_push_element(L, layout->dtype, elements, 0);
}

/* It gives the sample as epoch 0 would. */
static int source_get(lua_State *L) {
  const etude_source *source = etude_lua_check_source(L, 1);
  const int64_t number = etude_lua_check_integer(L, 2);
  if (number < 1 || number > source->samples) etude_lua_wrong_type(L, 2, "a sample that exists");

  void *fields[ETUDE_MAX_FIELDS] = {0};
  luaL_checkstack(L, ETUDE_MAX_FIELDS + LUA_MINSTACK, "for the fields of a sample");
  for (int field = 0; field < source->field_count; field++)
    fields[field] = lua_newuserdatauv(L, etude_field_bytes(&source->fields[field]), 0);
  etude_context *ctx = etude_lua_context(L);
  const etude_epoch first = {.seed = ctx->random.seed};
  etude_lua_check(L, etude_source_read(source, &first, number - 1, fields, &ctx->error));

  lua_createtable(L, 0, source->field_count);
  for (int field = 0; field < source->field_count; field++) {
    push_sample_field(L, &source->fields[field].sample, fields[field]);
    lua_setfield(L, -2, source->fields[field].name);
  }
  return 1;
}

static int source_prefetch(lua_State *L) {
  etude_source *source = etude_lua_check_source(L, 1);
  const etude_cursor *cursor = luaL_checkudata(L, 2, ETUDE_CURSOR_TYPE);
  const int64_t threads = etude_lua_check_count(L, 3);
  if (threads > ETUDE_MAX_LOADER_THREADS) etude_lua_wrong_type(L, 3, "fewer threads");
  const etude_prefetch_options options = {
      .first_batch = cursor->next_batch,
      .threads =
          source->stays_on_thread ? 0 : etude_spare_threads(etude_lua_context(L), (int)threads),
      .timeout_seconds = etude_lua_check_real(L, 4),
  };

  etude_context *ctx = etude_lua_context(L);
  prefetcher_handle *handle = lua_newuserdatauv(L, sizeof *handle, 0);
  *handle = (prefetcher_handle){.source = source}; /* which the prefetcher retains */
  luaL_setmetatable(L, PREFETCHER_TYPE);
  etude_lua_check(L, etude_prefetcher_open(&ctx->allocator, &ctx->error, source, &cursor->epoch,
                                           &options, &handle->prefetcher));
  return 1;
}

/* Serves as both __close and __gc, so it may run twice. */
static int prefetcher_close(lua_State *L) {
  prefetcher_handle *handle = luaL_checkudata(L, 1, PREFETCHER_TYPE);
  etude_prefetcher_close(handle->prefetcher);
  *handle = (prefetcher_handle){0};
  return 0;
}

static int prefetcher_next(lua_State *L) {
  const prefetcher_handle *handle = luaL_checkudata(L, 1, PREFETCHER_TYPE);
  if (!handle->prefetcher) return 0;
  const etude_host_batch *batch = NULL;
  etude_error *error = &etude_lua_context(L)->error;
  etude_lua_check(L, etude_prefetcher_next(handle->prefetcher, error, &batch));
  if (!batch) return prefetcher_close(L);

  const etude_source *source = handle->source;
  lua_createtable(L, 0, source->field_count);
  for (int field = 0; field < source->field_count; field++) {
    const etude_layout layout = etude_field_batch(&source->fields[field], batch->rows);
    etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, batch->fields[field]));
    lua_setfield(L, -2, source->fields[field].name);
  }
  return 1;
}

void etude_lua_open_sources(lua_State *L) {
  static const luaL_Reg source_methods[] = {
      {"__gc", source_collect},
      {"__len", source_length},
      {"get", source_get},
      {"prefetch", source_prefetch},
      {0},
  };
  static const luaL_Reg prefetcher_methods[] = {
      {"__gc", prefetcher_close},
      {"__close", prefetcher_close},
      {"next", prefetcher_next},
      {0},
  };
  etude_lua_define_type(L, SOURCE_TYPE, source_methods);
  etude_lua_define_type(L, PREFETCHER_TYPE, prefetcher_methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "open_idx", open_idx, NULL);
}
