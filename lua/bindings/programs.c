/* Traces, programs and decoders. lua/etude/program/ is their face. */
#include "bindings/handle.h"
#include "bindings/json.h"
#include "bindings/owner.h"
#include "program/decoder.h"
#include "program/trace.h"

static const char *const TRACE_TYPE = "etude.Trace";
static const char *const PROGRAM_TYPE = "etude.NativeProgram";
static const char *const DECODER_TYPE = "etude.Decoder";

static const char *const PORT_NAMES[] = {"input", "constant", "output", NULL};

enum { MOST_JSON_VALUES = 1 << 23, MAX_CAPACITY = 1 << 24 };

static etude_trace *check_trace(lua_State *L) {
  return etude_lua_check_owned(L, 1, TRACE_TYPE, "trace");
}

static etude_program *check_program(lua_State *L) {
  return etude_lua_check_owned(L, 1, PROGRAM_TYPE, "program");
}

static etude_decoder *check_decoder(lua_State *L) {
  return etude_lua_check_owned(L, 1, DECODER_TYPE, "decoder");
}

static int begin_trace(lua_State *L) {
  etude_context *ctx = etude_lua_context(L);
  if (ctx->tracer) etude_lua_raise(L, "a model cannot be traced while another is");
  etude_lua_check(L, etude_trace_begin(ctx, etude_lua_push_owner(L, TRACE_TYPE)));
  return 1;
}

static int trace_declare(lua_State *L) {
  const etude_trace *trace = check_trace(L);
  const etude_port kind = (etude_port)luaL_checkoption(L, 2, NULL, PORT_NAMES);
  const char *name = luaL_checkstring(L, 3);
  etude_tensor *tensor = etude_lua_check_tensor(L, 4);
  if ((const void *)etude_lua_context(L)->tracer != trace) etude_lua_raise(L, "the trace is over");
  etude_trace_declare(etude_lua_begin(L), kind, name, tensor);
  return etude_lua_finish_in_place(L);
}

static int trace_finish(lua_State *L) {
  etude_trace *trace = check_trace(L);
  etude_trace_stop(etude_lua_context(L), trace);
  etude_lua_push_json(L, etude_trace_json(trace), false);
  lua_newtable(L);
  for (size_t i = 0; etude_trace_constant(trace, i); i++) {
    etude_lua_push_held(L, etude_trace_constant(trace, i));
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 2;
}

static int trace_close(lua_State *L) {
  etude_trace_close(etude_lua_context(L), etude_lua_disown(L, TRACE_TYPE));
  return 0;
}

static int open_program(lua_State *L) {
  size_t bytes = 0;
  const char *text = luaL_checklstring(L, 1, &bytes);
  etude_context *ctx = etude_lua_context(L);
  etude_lua_json *document = etude_lua_push_json_owner(L);
  etude_program **slot = etude_lua_push_owner(L, PROGRAM_TYPE);
  etude_error error;
  if (!etude_json_parse(&error, text, bytes, MOST_JSON_VALUES, &document->root) &&
      !etude_program_open(&ctx->allocator, &error, document->root, slot))
    return 1;
  lua_pushnil(L);
  lua_pushstring(L, error.message);
  return 2;
}

static int program_names(lua_State *L) {
  const etude_program *program = check_program(L);
  const etude_port kind = (etude_port)luaL_checkoption(L, 2, NULL, PORT_NAMES);
  lua_newtable(L);
  for (size_t i = 0; i < etude_program_ports(program, kind); i++) {
    lua_pushstring(L, etude_program_port_name(program, kind, i));
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

/* Pushes the block that it returns. The tensors are borrowed from the table at `index`. */
static etude_tensor **push_by_port(lua_State *L, int index, const etude_program *program,
                                   etude_port kind) {
  const size_t count = etude_program_ports(program, kind);
  luaL_checktype(L, index, LUA_TTABLE);
  etude_tensor **tensors = lua_newuserdatauv(L, count * sizeof(etude_tensor *), 0);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    const char *name = etude_program_port_name(program, kind, i);
    lua_pushstring(L, name);
    lua_rawget(L, index);
    tensors[i] = etude_lua_to_tensor(L, -1);
    if (!tensors[i] && kind == ETUDE_PORT_INPUT)
      etude_lua_raise(L, "the model needs a tensor in the batch's field '%s'", name);
    if (!tensors[i]) etude_lua_raise(L, "the model's tensor '%s' is missing", name);
  }
  return tensors;
}

/* The handles exist first, so that nothing can raise while C owns a result. */
static int program_run(lua_State *L) {
  enum { PROGRAM = 1, INPUTS, CONSTANTS };
  const etude_program *program = check_program(L);
  const int count = (int)etude_program_ports(program, ETUDE_PORT_OUTPUT);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many outputs");
  etude_tensor *const *inputs = push_by_port(L, INPUTS, program, ETUDE_PORT_INPUT);
  etude_tensor *const *constants = push_by_port(L, CONSTANTS, program, ETUDE_PORT_CONSTANT);
  etude_tensor **outputs = lua_newuserdatauv(L, (size_t)count * sizeof(etude_tensor *), 0);
  etude_context *ctx = etude_lua_before_frame(L);
  for (int i = 0; i < count; i++) etude_handle_push(L);

  etude_lua_check(L, etude_program_run(ctx, program, inputs, constants, outputs));
  for (int i = 0; i < count; i++) {
    etude_handle *handle = lua_touserdata(L, i - count);
    handle->tensor = outputs[i];
    etude_pacer_count_kept(etude_lua_self(L), outputs[i]);
  }
  return count;
}

static int program_close(lua_State *L) {
  etude_program_close(etude_lua_disown(L, PROGRAM_TYPE));
  return 0;
}

static int program_decoder(lua_State *L) {
  enum { PROGRAM = 1, CONSTANTS, CAPACITY };
  const etude_program *program = check_program(L);
  const int64_t capacity = etude_lua_check_count(L, CAPACITY);
  if (capacity > MAX_CAPACITY) etude_lua_raise(L, "a sequence has at most 2^24 tokens");
  etude_tensor *const *constants = push_by_port(L, CONSTANTS, program, ETUDE_PORT_CONSTANT);
  etude_decoder **slot = etude_lua_push_owner(L, DECODER_TYPE);
  lua_pushvalue(L, PROGRAM);
  lua_setiuservalue(L, -2, 1);
  etude_lua_check(L, etude_decoder_open(etude_lua_context(L), program, constants, capacity, slot));
  lua_pushboolean(L, etude_decoder_is_cached(*slot));
  return 2;
}

static int decoder_append(lua_State *L) {
  etude_decoder_append(check_decoder(L), etude_lua_check_integer(L, 2));
  return 0;
}

static int decoder_next(lua_State *L) {
  enum { DECODER = 1, TEMPERATURE, TOP_K, TOP_P, SEED, TOKENS };
  etude_decoder *decoder = check_decoder(L);
  const etude_sampling sampling = {
      .temperature = luaL_checknumber(L, TEMPERATURE),
      .top_k = etude_lua_check_count(L, TOP_K),
      .top_p = luaL_checknumber(L, TOP_P),
      .seed = (uint64_t)luaL_checkinteger(L, SEED),
      .tokens = lua_isnoneornil(L, TOKENS) ? 0 : etude_lua_check_count(L, TOKENS),
  };
  int64_t token = 0;
  etude_lua_check(L, etude_decoder_next(etude_lua_before_frame(L), decoder, &sampling, &token));
  lua_pushinteger(L, token);
  return 1;
}

static int decoder_close(lua_State *L) {
  etude_decoder_close(etude_lua_context(L), etude_lua_disown(L, DECODER_TYPE));
  return 0;
}

void etude_lua_open_programs(lua_State *L) {
  static const luaL_Reg trace_methods[] = {
      {"declare", trace_declare},
      {"finish", trace_finish},
      {"__close", trace_close},
      {"__gc", trace_close},
      {0},
  };
  static const luaL_Reg program_methods[] = {
      {"names", program_names},
      {"run", program_run},
      {"decoder", program_decoder},
      {"__gc", program_close},
      {0},
  };
  static const luaL_Reg decoder_methods[] = {
      {"append", decoder_append},
      {"next", decoder_next},
      {"__close", decoder_close},
      {"__gc", decoder_close},
      {0},
  };
  etude_lua_define_type(L, TRACE_TYPE, trace_methods);
  etude_lua_define_type(L, PROGRAM_TYPE, program_methods);
  etude_lua_define_type(L, DECODER_TYPE, decoder_methods);
  etude_lua_register(
      L, ETUDE_NATIVE,
      (const luaL_Reg[]){{"begin_trace", begin_trace}, {"open_program", open_program}, {0}});
}
