/* The batches of one epoch of a streaming data set. */
#include "bindings/streaming.h"

#include "data/prefetcher.h"
#include "streaming/stream_source.h"
#include "tensor/transfer.h"

static const char *const READER_TYPE = "etude.StreamReader";

typedef struct reader {
  etude_source *source;
  etude_prefetcher *prefetcher;
  etude_epoch epoch;
  const etude_samples *batch; /* that is lent */
} reader;

static int open_stream_reader(lua_State *L) {
  enum { SET = 1, CURSOR, THREADS, TIMEOUT };
  etude_stream_set *set = etude_lua_check_stream_set(L, SET);
  const etude_cursor *cursor = luaL_checkudata(L, CURSOR, ETUDE_CURSOR_TYPE);
  const etude_prefetch_options options = {
      cursor->next_batch, etude_lua_stream_threads(L, etude_lua_check_count(L, THREADS)),
      etude_lua_check_real(L, TIMEOUT)};
  reader *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (reader){.epoch = cursor->epoch};
  luaL_setmetatable(L, READER_TYPE);

  etude_context *ctx = etude_lua_context(L);
  etude_lua_check(L, etude_stream_source_open(set, &ctx->error, &self->epoch, self->epoch.share,
                                              cursor->next_batch, &self->source));
  etude_lua_check(L, etude_prefetcher_open(&ctx->allocator, &ctx->error, self->source, &self->epoch,
                                           &options, &self->prefetcher));
  return 1;
}

/* Serves as both __close and __gc, so it may run twice. */
static int reader_close(lua_State *L) {
  reader *self = luaL_checkudata(L, 1, READER_TYPE);
  etude_prefetcher_close(self->prefetcher);
  etude_source_release(self->source);
  *self = (reader){0};
  return 0;
}

static int reader_wait(lua_State *L) {
  reader *self = luaL_checkudata(L, 1, READER_TYPE);
  const double seconds = etude_lua_check_real(L, 2);
  self->batch = NULL;
  lua_pushboolean(L, !self->prefetcher || etude_prefetcher_wait(self->prefetcher, seconds));
  return 1;
}

static int reader_progress(lua_State *L) {
  const reader *self = luaL_checkudata(L, 1, READER_TYPE);
  luaL_argcheck(L, self->source, 1, "it has been closed");
  const etude_supply_progress progress = etude_stream_source_progress(self->source);
  lua_pushinteger(L, progress.arrived_bytes);
  lua_pushinteger(L, progress.bytes);
  lua_pushinteger(L, progress.shards);
  if (!progress.awaited) return 3;
  lua_pushfstring(L, "%s/%s", progress.awaited->stream->index->store->address,
                  etude_mds_stored_file(progress.awaited->entry)->name);
  return 4;
}

static int reader_next(lua_State *L) {
  reader *self = luaL_checkudata(L, 1, READER_TYPE);
  const etude_host_batch *batch = NULL;
  self->batch = NULL;
  if (self->prefetcher)
    etude_lua_check(L,
                    etude_prefetcher_next(self->prefetcher, &etude_lua_context(L)->error, &batch));
  if (!batch || !((const etude_samples *)batch->whole)->rows) return reader_close(L);
  self->batch = batch->whole;
  lua_pushboolean(L, true);
  return 1;
}

static const etude_samples *check_batch(lua_State *L) {
  const reader *self = luaL_checkudata(L, 1, READER_TYPE);
  luaL_argcheck(L, self->batch, 1, "it has no batch");
  return self->batch;
}

static int reader_stacked(lua_State *L) {
  const etude_samples *batch = check_batch(L);
  const etude_stream_settings *settings = &batch->set->settings;
  for (int field = 0; field < settings->field_count; field++)
    if (!batch->stacks[field].elements) return 0;

  lua_createtable(L, 0, settings->field_count);
  for (int field = 0; field < settings->field_count; field++) {
    const etude_field_stack *stack = &batch->stacks[field];
    const etude_layout layout = etude_field_batch(&(etude_field){"", stack->row}, batch->rows);
    etude_lua_finish(L, etude_from_host(etude_lua_begin(L), layout, stack->elements));
    lua_setfield(L, -2, settings->fields[field].name);
  }
  return 1;
}

static int reader_next_samples(lua_State *L) {
  const etude_samples *batch = check_batch(L);
  const reader *self = lua_touserdata(L, 1);
  lua_createtable(L, (int)batch->rows, 0);
  lua_createtable(L, (int)batch->rows, 0);
  for (int64_t row = 0; row < batch->rows; row++) {
    lua_pushinteger(L, batch->ids[row] + 1);
    lua_rawseti(L, -3, row + 1);
    lua_pushinteger(L, (lua_Integer)etude_epoch_sample_key(&self->epoch, batch->ids[row]));
    lua_rawseti(L, -2, row + 1);
  }
  return 2;
}

static int reader_sample(lua_State *L) {
  const etude_samples *batch = check_batch(L);
  const lua_Integer row = luaL_checkinteger(L, 2);
  luaL_argcheck(L, row >= 1 && row <= batch->rows, 2, "no such row");
  etude_lua_push_sample(L, batch, row - 1);
  return 1;
}

void etude_lua_open_stream_readers(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"__gc", reader_close},
      {"__close", reader_close},
      {"wait", reader_wait},
      {"progress", reader_progress},
      {"next", reader_next},
      {"stacked", reader_stacked},
      {"next_samples", reader_next_samples},
      {"sample", reader_sample},
      {0},
  };
  etude_lua_define_type(L, READER_TYPE, methods);
  etude_lua_register_with(L, ETUDE_NATIVE, "open_stream_reader", open_stream_reader, NULL);
}
