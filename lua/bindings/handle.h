/* The userdata behind a Lua tensor, and the scopes that own temporary ones. */
#ifndef ETUDE_LUA_HANDLE_H
#define ETUDE_LUA_HANDLE_H

#include "bindings/binding.h"

struct etude_handle {
  etude_tensor *tensor; /* NULL once it has expired or been closed */
  size_t temporary;     /* its place among the temporaries, from 1; 0 if it owns its reference */
  bool closed;
};

/** Pushes a handle that has no tensor yet. */
etude_handle *etude_handle_push(lua_State *L);

/** Gives the handle's reference to the innermost scope. There must be room in the list. */
void etude_scope_adopt(etude_lua *self, etude_handle *handle);

/** Gives the reference back to the handle. */
void etude_scope_disown(etude_lua *self, etude_handle *handle);

/** Opens a scope, and inserts the value that closes it at the bottom of the stack. */
void etude_scope_open(lua_State *L);

/** Passes the tensors from `first` to the top, and in tables there, on to the enclosing scope. */
void etude_scope_keep_results(lua_State *L, int first);

/** Lets go of collected temporaries. Only when the tape is sure to run before their scope ends. */
void etude_scope_drop_orphans(etude_lua *self);

/** Tells the pacer that Lua now decides how long this tensor lives. */
void etude_pacer_count_kept(etude_lua *self, const etude_tensor *tensor);
void etude_pacer_count_temporary(etude_lua *self, const etude_tensor *tensor);

/** Collects if the garbage may be large. */
void etude_pacer_check(lua_State *L, etude_lua *self);

/** The function behind calls of modules, which errors look for on the stack. */
int etude_lua_call_module(lua_State *L);

#endif
