/* The order of an epoch, batches of data.tensors, and downloads. */
#include "bindings/data.h"

#include "data/batch.h"
#include "data/download.h"

static int new_cursor(lua_State *L) {
  enum { SAMPLES = 1, BATCH_SIZE, SHUFFLE, DROP_LAST, EPOCH, FIRST_BATCH, IS_SHARED };
  const etude_ranks *ranks = &etude_lua_context(L)->ranks;
  const etude_share own = {ranks->rank, ranks->size, ranks->lie_in_blocks ? ranks->nodes : 1};
  const etude_epoch epoch = {
      .seed = etude_lua_context(L)->random.seed,
      .number = etude_lua_check_count(L, EPOCH),
      .samples = etude_lua_check_count(L, SAMPLES),
      .batch_size = etude_lua_check_count(L, BATCH_SIZE),
      .shuffle = lua_toboolean(L, SHUFFLE),
      .drop_last = lua_toboolean(L, DROP_LAST),
      .share = lua_toboolean(L, IS_SHARED) ? own : ETUDE_WHOLE_SHARE,
  };
  if (epoch.batch_size == 0) etude_lua_wrong_type(L, BATCH_SIZE, "a batch size of at least 1");
  const int64_t first_batch = etude_lua_check_count(L, FIRST_BATCH);
  if (first_batch > etude_epoch_batches(&epoch))
    etude_lua_raise(L, "batches: first_batch is %I, but an epoch has only %I batches",
                    (lua_Integer)first_batch, (lua_Integer)etude_epoch_batches(&epoch));

  etude_cursor *cursor = lua_newuserdatauv(L, sizeof *cursor, 1);
  *cursor = (etude_cursor){epoch, first_batch};
  luaL_setmetatable(L, ETUDE_CURSOR_TYPE);
  return 1;
}

static int cursor_next_samples(lua_State *L) {
  etude_cursor *cursor = luaL_checkudata(L, 1, ETUDE_CURSOR_TYPE);
  const etude_epoch *epoch = &cursor->epoch;
  if (cursor->next_batch >= etude_epoch_own_batches(epoch)) return 0;
  const etude_portion own = etude_epoch_portion(epoch, cursor->next_batch++);

  lua_newtable(L);
  lua_newtable(L);
  for (int64_t row = 0; row < own.rows; row++) {
    const int64_t sample = etude_epoch_sample(epoch, own.first + row);
    lua_pushinteger(L, sample + 1);
    lua_rawseti(L, -3, row + 1);
    lua_pushinteger(L, (lua_Integer)etude_epoch_sample_key(epoch, sample));
    lua_rawseti(L, -2, row + 1);
  }
  return 2;
}

/* The cursor's user value lists each field's name and then its tensor. */
static int next_tensor_batch(lua_State *L) {
  enum { CURSOR = 1, COLUMNS };
  etude_cursor *cursor = luaL_checkudata(L, CURSOR, ETUDE_CURSOR_TYPE);
  const etude_epoch *epoch = &cursor->epoch;
  lua_settop(L, CURSOR);
  lua_getiuservalue(L, CURSOR, 1);
  luaL_checktype(L, COLUMNS, LUA_TTABLE);
  if (cursor->next_batch >= etude_epoch_own_batches(epoch)) return 0;
  const int64_t batch = cursor->next_batch++;

  etude_tensor *samples = NULL;
  if (epoch->shuffle) {
    etude_lua_finish(L, etude_batch_samples(etude_lua_begin(L), epoch, batch));
    samples = etude_lua_check_tensor(L, -1);
  }

  const int count = (int)lua_rawlen(L, COLUMNS);
  lua_createtable(L, 0, count / 2);
  for (int column = 1; column < count; column += 2) {
    lua_rawgeti(L, COLUMNS, column);
    lua_rawgeti(L, COLUMNS, column + 1);
    etude_tensor *all = etude_lua_check_tensor(L, -1);
    if (all->layout.rank == 0 || all->layout.shape[0] != epoch->samples)
      etude_lua_wrong_type(L, -1, "a tensor with a row for each sample");
    etude_lua_finish(L, etude_batch_rows(etude_lua_begin(L), epoch, batch, all, samples));
    lua_remove(L, -2);
    lua_rawset(L, -3);
  }
  return 1;
}

static int cursor_bind_tensors(lua_State *L) {
  luaL_checkudata(L, 1, ETUDE_CURSOR_TYPE);
  lua_settop(L, 2);
  lua_setiuservalue(L, 1, 1);
  return 1;
}

static int download(lua_State *L) {
  const etude_download_request request = {
      .url = etude_lua_check_path(L, 1),
      .path = etude_lua_check_path(L, 2),
      .sha256 = luaL_checkstring(L, 3),
      .max_bytes = etude_lua_check_count(L, 4),
      .timeout_seconds = etude_lua_check_real(L, 5),
  };
  etude_lua_check(L, etude_download(&etude_lua_context(L)->error, &request));
  return 0;
}

void etude_lua_open_data(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"next_samples", cursor_next_samples},
      {"bind_tensors", cursor_bind_tensors},
      {0},
  };
  static const luaL_Reg natives[] = {
      {"new_cursor", new_cursor},
      {"next_tensor_batch", next_tensor_batch},
      {"download", download},
      {0},
  };
  etude_lua_define_type(L, ETUDE_CURSOR_TYPE, methods);
  etude_lua_register(L, ETUDE_NATIVE, natives);
  etude_lua_open_sources(L);
}
