/* What all bindings share.
 *
 * A binding checks its arguments, pushes an empty owner, and only then acquires into it, so that C
 * holds nothing when Lua raises. Between etude_lua_begin and etude_lua_finish a frame is open: no
 * call that can raise or allocate Lua memory belongs there. */
#ifndef ETUDE_LUA_BINDING_H
#define ETUDE_LUA_BINDING_H

#include "ops/ops.h"

#include <lauxlib.h>
#include <lua.h>

/** How the name of each chunk of our own Lua starts, which tells its lines from the user's. */
#define ETUDE_CHUNK_PREFIX "=[etude] "

#define ETUDE_TENSOR_TYPE "etude.Tensor"

/** Where the registry has the module `etude.native`. */
#define ETUDE_NATIVE_KEY "etude.native"

typedef struct etude_handle etude_handle;

typedef struct etude_temporary {
  etude_tensor *tensor;
  etude_handle *handle; /* NULL once Lua has collected it */
  int depth;            /* of the scope that owns it */
  bool returned;
} etude_temporary;

/** Lua cannot see tensor memory, so this decides when it collects. */
typedef struct etude_pacer {
  size_t floor_bytes;  /* the least that the pool has held since the last collection */
  size_t handle_bytes; /* host memory behind the handles made since then */
  size_t kept_bytes, temporary_bytes; /* that the tape is yet to compute for new handles */
  uint64_t tape_runs;
} etude_pacer;

/** A failure that became a Lua error, so that a host gets its status back if that error reaches it.
 */
typedef struct etude_raised {
  etude_status status;
  char opening[96]; /* of its explanation */
} etude_raised;

/** The engine as one Lua state sees it. Every binding has it as upvalue 1. */
typedef struct etude_lua {
  etude_context *ctx;
  lua_State *main_thread;
  lua_State *running; /* the coroutine that last called in */
  etude_frame frame;  /* between etude_lua_begin and etude_lua_finish */
  ETUDE_LIST(etude_temporary) temporaries;
  size_t orphans; /* temporaries without a handle */
  int scope_depth;
  int module_scope; /* the depth of the outermost module call's scope, or 0 */
  etude_pacer pacer;
  etude_raised raised;
  bool withholds; /* the functions that are being registered would reach outside */
} etude_lua;

/* State and registration. */

etude_lua *etude_lua_self(lua_State *L);
etude_context *etude_lua_context(lua_State *L);

/** Has the state share a host's context, in place of making one. */
void etude_lua_attach(lua_State *L, etude_context *ctx);

/** Pushes the function as a binding, and returns its upvalue. */
etude_lua *etude_lua_push_binding(lua_State *L, lua_CFunction function);

/** Where a function appears. */
enum {
  ETUDE_NATIVE = 1,     /* in `etude.native`, for our own Lua */
  ETUDE_FUNCTION = 2,   /* in `etude` */
  ETUDE_METHOD = 4,     /* of tensors */
  ETUDE_METAMETHOD = 8, /* likewise */
  ETUDE_OPERATOR = ETUDE_FUNCTION | ETUDE_METHOD,
};

void etude_lua_register(lua_State *L, int places, const luaL_Reg *functions);

/** Registers one function, with `data` as its upvalue 2. */
void etude_lua_register_with(lua_State *L, int places, const char *name, lua_CFunction function,
                             const void *data);

/** Sets the functions, as bindings, in the table on top of the stack. */
void etude_lua_set_functions(lua_State *L, const luaL_Reg *functions);

/** Makes a userdata type. Unless `metamethods` has an __index, its methods are looked up there. */
void etude_lua_define_type(lua_State *L, const char *name, const luaL_Reg *metamethods);

/** Pushes one of our Lua modules. */
void etude_lua_require(lua_State *L, const char *name);

/** Calls the function above the guard at index 1, and closes the guard however that ends. */
int etude_lua_call_guarded(lua_State *L);

/* Errors. Each names the user's line, and the layer if a module is running. */

/** Takes lua_pushfstring's formats. */
_Noreturn void etude_lua_raise(lua_State *L, const char *format, ...);

/** Raises the context's explanation if `status` is a failure. */
void etude_lua_check(lua_State *L, etude_status status);

void etude_lua_note_status(etude_lua *self, etude_status status);

/** Raises if the host has restricted its recipes. */
void etude_lua_require_freedom(lua_State *L);

/** Writes "train.lua:14" for the innermost line that is not ours, or "". Allocates nothing. */
void etude_lua_locate(lua_State *L, char *text, size_t bytes);

/* Tensors. */

/** NULL if the value is no tensor. Raises if it is one that has expired. */
etude_tensor *etude_lua_to_tensor(lua_State *L, int index);
etude_tensor *etude_lua_check_tensor(lua_State *L, int index);
etude_tensor *etude_lua_optional_tensor(lua_State *L, int index);

/** Gives the context for a call that opens its own frame. A frame would run a full tape by itself,
 *  but would then store all that Lua has let go of and not yet collected. */
etude_context *etude_lua_before_frame(lua_State *L);

/** Pushes an empty handle and opens a frame. */
etude_context *etude_lua_begin(lua_State *L);

/** Closes that frame and puts `value` in the handle, or raises the frame's failure. Returns 1. */
int etude_lua_finish(lua_State *L, etude_tensor *value);

/** Closes that frame, drops the handle, and returns argument 1: for in-place operators. */
int etude_lua_finish_in_place(lua_State *L);

/** Pushes a handle that no scope owns, or nil for NULL, for the tensor that is in *slot. */
void etude_lua_push_held(lua_State *L, etude_tensor *const *slot);

/** Call it just before the tape runs: frees what Lua has let go of, if that may be much. */
void etude_lua_before_run(lua_State *L);
/** Copies the elements to the host, in row-major order. */
void etude_lua_download(lua_State *L, etude_tensor *x, void *elements);
void etude_lua_push_element(lua_State *L, etude_dtype dtype, const void *elements, int64_t at);

/* Arguments. An axis or a position counts from 1, or from -1 at the end, and is returned from 0. */

/** A tensor, a number or a boolean: check it before the frame, and fetch it inside. */
void etude_lua_check_operand(lua_State *L, int index);
etude_tensor *etude_lua_operand(lua_State *L, etude_context *ctx, int index);

_Noreturn void etude_lua_wrong_type(lua_State *L, int index, const char *expected);
int64_t etude_lua_check_integer(lua_State *L, int index);
int64_t etude_lua_check_count(lua_State *L, int index);
double etude_lua_check_real(lua_State *L, int index);
double etude_lua_optional_real(lua_State *L, int index, double fallback);

/** `extra` is 1 where the axis is to be added. */
int etude_lua_check_axis(lua_State *L, int index, const etude_tensor *x, int extra);
int64_t etude_lua_check_position(lua_State *L, int index, const etude_tensor *x, int axis);

/** A list of integers, or all the arguments from `index` on. Returns how many. */
int etude_lua_check_sizes(lua_State *L, int index, int64_t sizes[ETUDE_MAX_RANK]);

/** A name among `choices`, which NULL ends; nil gives `fallback` unless that is negative. */
int etude_lua_check_choice(lua_State *L, int index, const char *what, const char *const *choices,
                           int fallback);
etude_dtype etude_lua_optional_dtype(lua_State *L, int index, etude_dtype fallback);

/** Checks that the last argument, at `index`, is nil or a table of these options only. Replaces it
 *  by their values, in the order of `names`, which NULL ends: option i is at `index` + i. */
void etude_lua_spread_options(lua_State *L, int index, const char *const *names);

bool etude_lua_optional_flag(lua_State *L, int index, bool fallback);
/** Raises in a restricted recipe. */
const char *etude_lua_check_path(lua_State *L, int index);
const char *etude_lua_optional_path(lua_State *L, int index);

/* The parts of the module. */

void etude_lua_open_handles(lua_State *L);
void etude_lua_open_scopes(lua_State *L);
void etude_lua_open_calls(lua_State *L);
void etude_lua_open_errors(lua_State *L);
void etude_lua_open_runtime(lua_State *L);
void etude_lua_open_timing(lua_State *L);
void etude_lua_open_json(lua_State *L);
void etude_lua_open_paths(lua_State *L);
void etude_lua_open_whole_file(lua_State *L);
void etude_lua_open_creation(lua_State *L);
void etude_lua_open_tables(lua_State *L);
void etude_lua_open_properties(lua_State *L);
void etude_lua_open_elementwise(lua_State *L);
void etude_lua_open_shapes(lua_State *L);
void etude_lua_open_reductions(lua_State *L);
void etude_lua_open_layers(lua_State *L);
void etude_lua_open_spatial(lua_State *L);
void etude_lua_open_optimizer(lua_State *L);
void etude_lua_open_precision(lua_State *L);
void etude_lua_open_trainer(lua_State *L);
void etude_lua_open_data(lua_State *L);
void etude_lua_open_safetensors(lua_State *L);
void etude_lua_open_checkpoint_json(lua_State *L);
void etude_lua_open_checkpoint_folder(lua_State *L);
void etude_lua_open_logging(lua_State *L);
void etude_lua_open_log_formats(lua_State *L);
void etude_lua_open_attention(lua_State *L);
void etude_lua_open_norms(lua_State *L);
void etude_lua_open_order(lua_State *L);
void etude_lua_open_images(lua_State *L);
void etude_lua_open_tokenizer(lua_State *L);
void etude_lua_open_corpus(lua_State *L);
void etude_lua_open_text_files(lua_State *L);
void etude_lua_open_hub(lua_State *L);
void etude_lua_open_streaming(lua_State *L);
void etude_lua_open_programs(lua_State *L);
void etude_lua_open_custom(lua_State *L);
void etude_lua_open_ranks(lua_State *L);

/** Pushes `etude.native`, making the state's context the first time. */
int etude_lua_open_native(lua_State *L);

#endif
