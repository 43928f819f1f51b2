/* A queue and its replay buffers, as Lua sees them. lua/etude/embedding/queue.lua is their face. */
#include "api/replay_buffer.h"
#include "bindings/owner.h"
#include "host/guest.h"

static const char *const QUEUE_TYPE = "etude.NativeQueue";
static const char *const REPLAY_TYPE = "etude.ReplayBuffer";

typedef struct named_queue {
  const char *name;
  etude_queue *queue;
} named_queue;

etude_queue *etude_guest_check_queue(lua_State *L, int index) {
  return etude_lua_check_owned(L, index, QUEUE_TYPE, "queue");
}

static int queue_collect(lua_State *L) {
  etude_queue_release(etude_lua_disown(L, QUEUE_TYPE));
  return 0;
}

static int queue_replay(lua_State *L) {
  enum { QUEUE = 1, BATCH, CAPACITY, FRESH };
  etude_queue *queue = etude_guest_check_queue(L, QUEUE);
  const etude_replay_sizes sizes = {etude_lua_check_count(L, BATCH),
                                    etude_lua_check_count(L, CAPACITY),
                                    etude_lua_check_count(L, FRESH)};
  etude_replay_buffer *buffer = lua_newuserdatauv(L, sizeof *buffer, 0);
  *buffer = (etude_replay_buffer){0};
  luaL_setmetatable(L, REPLAY_TYPE);
  etude_lua_check(L, etude_replay_buffer_open(etude_lua_context(L), queue, sizes, buffer));
  return 1;
}

/* Gives a batch of one sample of zeros. */
static int queue_example(lua_State *L) {
  const etude_host_fields *fields = &etude_guest_check_queue(L, 1)->fields;
  lua_createtable(L, 0, fields->count);
  for (int i = 0; i < fields->count; i++) {
    const etude_layout layout = etude_field_batch(&fields->each[i], 1);
    etude_lua_finish(L, etude_zeros_like(etude_lua_begin(L), &layout));
    lua_setfield(L, -2, fields->each[i].name);
  }
  return 1;
}

static etude_replay_buffer *check_buffer(lua_State *L) {
  etude_replay_buffer *buffer = luaL_checkudata(L, 1, REPLAY_TYPE);
  if (!buffer->queue) etude_lua_raise(L, "this replay buffer has been closed");
  return buffer;
}

static int buffer_collect(lua_State *L) {
  etude_replay_buffer_close(luaL_checkudata(L, 1, REPLAY_TYPE));
  return 0;
}

static int buffer_gather(lua_State *L) {
  lua_pushboolean(L, etude_replay_buffer_gather(check_buffer(L)));
  return 1;
}

static int buffer_next(lua_State *L) {
  etude_replay_buffer *buffer = check_buffer(L);
  const uint64_t key = (uint64_t)luaL_checkinteger(L, 2);
  if (!etude_replay_buffer_gather(buffer))
    etude_lua_raise(
        L, "the queue has too few samples for a batch; return the Trainer, for the host to run");
  etude_replay_buffer_choose(buffer, key);

  const etude_host_fields *fields = &buffer->queue->fields;
  lua_createtable(L, 0, fields->count);
  for (int i = 0; i < fields->count; i++) {
    etude_lua_finish(L, etude_replay_buffer_field(etude_lua_begin(L), buffer, i));
    lua_setfield(L, -2, fields->each[i].name);
  }
  return 1;
}

static int buffer_save(lua_State *L) {
  const etude_replay_buffer *buffer = check_buffer(L);
  etude_lua_finish(L, etude_replay_buffer_save(etude_lua_begin(L), buffer));
  lua_pushinteger(L, buffer->fresh);
  return 2;
}

static int buffer_restore(lua_State *L) {
  etude_replay_buffer *buffer = check_buffer(L);
  etude_tensor *saved = etude_lua_check_tensor(L, 2);
  const int64_t fresh = etude_lua_check_count(L, 3);
  etude_lua_check(L, etude_replay_buffer_restore(etude_lua_before_frame(L), buffer, saved, fresh));
  return 0;
}

static int install(lua_State *L) {
  static const luaL_Reg queue_methods[] = {
      {"__gc", queue_collect}, {"replay", queue_replay}, {"example", queue_example}, {0}};
  static const luaL_Reg buffer_methods[] = {
      {"__gc", buffer_collect}, {"gather", buffer_gather},   {"next", buffer_next},
      {"save", buffer_save},    {"restore", buffer_restore}, {0},
  };
  const named_queue *given = lua_touserdata(L, 1);
  etude_lua_define_type(L, QUEUE_TYPE, queue_methods);
  etude_lua_define_type(L, REPLAY_TYPE, buffer_methods);

  etude_lua_require(L, "etude.embedding.queue");
  etude_queue **slot = etude_lua_push_owner(L, QUEUE_TYPE);
  *slot = etude_queue_retain(given->queue);
  lua_call(L, 1, 1);
  etude_guest_give(L, given->name);
  return 0;
}

etude_status etude_queue_new(etude_context *context, const char *name,
                             const etude_queue_options *options, etude_queue **out) {
  etude_queue_options own;
  named_queue made = {.name = name};
  ETUDE_ENTER(context, name, options, out);
  ETUDE_TRY(ETUDE_READ_SIZED(&context->error, etude_queue_options, options, &own));
  ETUDE_TRY(etude_queue_open(context, &own, &made.queue));
  const etude_status status = etude_guest_call(context, install, &made, ETUDE_ERR_ARGUMENT);
  if (status)
    etude_queue_release(made.queue);
  else
    *out = made.queue;
  return status;
}
