/* Paces Lua's collector by the memory behind tensors. It only ever collects at the start of a
 * binding, never from inside the allocator. */
#include "bindings/handle.h"

/* Garbage may reach this, or the size of Lua's heap, which is what a collection costs to walk. */
static const size_t LEAST_SLACK = (size_t)8 << 20;

/* Under a host's cap on memory, that slack is at most this share of it. */
enum { SHARES_OF_CAP = 8 };

/* About what a tensor, its storage and its origin take on the host. */
static const size_t HANDLE_BYTES = 1024;

static void forget_computed(etude_lua *self) {
  etude_pacer *pacer = &self->pacer;
  if (pacer->tape_runs == self->ctx->tape.runs) return;
  pacer->tape_runs = self->ctx->tape.runs;
  pacer->kept_bytes = pacer->temporary_bytes = 0;
}

static size_t uncomputed_bytes(const etude_tensor *tensor) {
  return tensor->storage->address ? 0 : tensor->storage->bytes;
}

void etude_pacer_count_kept(etude_lua *self, const etude_tensor *tensor) {
  forget_computed(self);
  self->pacer.handle_bytes += HANDLE_BYTES;
  self->pacer.kept_bytes += uncomputed_bytes(tensor);
}

void etude_pacer_count_temporary(etude_lua *self, const etude_tensor *tensor) {
  forget_computed(self);
  self->pacer.temporary_bytes += HANDLE_BYTES + uncomputed_bytes(tensor);
}

static size_t slack_of(const etude_context *ctx) {
  const size_t share = ctx->hosting.memory_limit / SHARES_OF_CAP;
  return share && share < LEAST_SLACK ? share : LEAST_SLACK;
}

void etude_pacer_check(lua_State *L, etude_lua *self) {
  etude_pacer *pacer = &self->pacer;
  const etude_pool *pool = &self->ctx->pool;
  forget_computed(self);
  if (!self->scope_depth) pacer->temporary_bytes = 0;
  if (pool->live_bytes < pacer->floor_bytes) pacer->floor_bytes = pool->live_bytes;

  const size_t suspect = pool->live_bytes - pacer->floor_bytes + pacer->handle_bytes +
                         pacer->kept_bytes + pacer->temporary_bytes;
  if (suspect < slack_of(self->ctx)) return;
  const int heap_kilobytes = lua_gc(L, LUA_GCCOUNT); /* negative inside a finalizer */
  if (heap_kilobytes < 0 || suspect < (size_t)heap_kilobytes * 1024) return;

  lua_gc(L, LUA_GCCOLLECT);
  self->running = L;
  *pacer = (etude_pacer){.floor_bytes = pool->live_bytes, .tape_runs = self->ctx->tape.runs};
}

void etude_lua_before_run(lua_State *L) {
  etude_lua *self = etude_lua_self(L);
  etude_pacer_check(L, self);
  etude_scope_drop_orphans(self);
}
