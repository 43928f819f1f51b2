/* What the parts of the C API that need Lua share.
 *
 * Each public function here goes through one protected call. Its body is a binding like any other,
 * which may raise, and so owns nothing. lua/etude/embedding/ does what is easier in Lua. */
#ifndef ETUDE_LUA_GUEST_H
#define ETUDE_LUA_GUEST_H

#include "api/api.h"
#include "bindings/handle.h"
#include "train/loop.h"

/** Makes the context's Lua state if it has none, and calls `body` with `data` as argument 1. An
 *  error that has no status of its own gets `usual`, and with ETUDE_ERR_SCRIPT a traceback. */
etude_status etude_guest_call(etude_context *ctx, lua_CFunction body, void *data,
                              etude_status usual);

/** Under a cap on memory, frees Lua's garbage: only Lua's own allocations would when they fail. */
void etude_guest_make_room(etude_context *ctx);

/** Pushes a function of the module etude.embedding. */
void etude_guest_push_errand(lua_State *L, const char *name);

/** Pops a value, and makes it etude.host[name]. After that is done, nothing raises. */
void etude_guest_give(lua_State *L, const char *name);

/** Comes before a callback of the host's, which may leave an explanation. */
static inline void etude_guest_clear_error(etude_context *ctx) {
  ctx->error.message[0] = '\0';
}

/** After one: explains a failure if it did not, and has its status come back to the host. */
etude_status etude_guest_blame(etude_lua *self, etude_status status, const char *who);

void etude_guest_push_value(lua_State *L, etude_value value);

/** Borrows from the stack. Raises if C has no such kind of value. */
etude_value etude_guest_to_value(lua_State *L, int index, const char *what);

/** Replaces a handle from etude_handle_push, which may have been given a reference, by nil or by a
 *  tensor of the open scope. */
void etude_guest_settle_handle(lua_State *L, int index);

/* A state of Etude's own. */

/** Sets hosting.scripts, without opening its libraries. */
etude_status etude_own_state_open(etude_context *ctx);

/** A Lua function, for a state that has the context and `etude.` modules. */
int etude_own_state_furnish(lua_State *L);

/** Around each call: the outermost gets a new allowance of instructions. */
void etude_own_state_enter(lua_State *L);
void etude_own_state_leave(lua_State *L);
bool etude_own_state_is_running(lua_State *L);
/** Whether an allocation of Lua's has failed since the outermost call began. */
bool etude_own_state_was_refused(lua_State *L);

/** Whether hosting.is_cancelled interrupts a recipe. That slows Lua down. */
void etude_own_state_watch(lua_State *L, bool watches);

/* Trainers. */

/** A userdata, which the registry anchors. */
struct etude_trainer {
  etude_lua *lua;
  etude_context *ctx;
  etude_loop *loop;
  int anchor;
  int references;       /* the host's, and a background's */
  etude_queue *lacking; /* the queue that the last step found too few samples in, or NULL */
};

/** Its user values. */
enum {
  ETUDE_TRAINER_OBJECT = 1,
  ETUDE_TRAINER_LISTENERS,
  ETUDE_TRAINER_SAVED,
  ETUDE_TRAINER_VALUES = 3
};

/** Pushes a function of etude.embedding, and the Lua Trainer as its first argument. */
void etude_guest_push_trainer_errand(lua_State *L, const etude_trainer *trainer, const char *name);

/** The queue in the userdata at `index`. */
etude_queue *etude_guest_check_queue(lua_State *L, int index);

static inline etude_context *etude_context_of(const etude_trainer *trainer) {
  return trainer ? trainer->ctx : NULL;
}

#endif
