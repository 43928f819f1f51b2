#include "program/trace.h"

#include "program/instructions.h"

#include <math.h>
#include <string.h>

typedef struct constant {
  etude_tensor *tensor;
  size_t number;
} constant;

struct etude_trace {
  etude_tracer tracer;
  uint64_t number;
  json_t *root;
  json_t *names;  /* of the values, by their numbers */
  json_t *pieces; /* of the cat that is under way */
  ETUDE_LIST(constant) constants;
};

static etude_trace *trace_of(const etude_context *ctx) {
  return (etude_trace *)ctx->tracer;
}

/* Jansson's functions accept NULL and then fail, so one check at the end of a chain will do. */
static void require(etude_context *ctx, int jansson_status) {
  if (jansson_status && !etude_failed(ctx)) etude_abandon(ctx, etude_out_of_memory(ctx, "a trace"));
}

/* Takes the name's reference, and returns the value's entry in that list of the program. */
static json_t *add_value(etude_context *ctx, const char *list, json_t *name, etude_tensor *tensor) {
  etude_trace *trace = trace_of(ctx);
  json_t *shape = json_array();
  for (int axis = 0; axis < tensor->layout.rank; axis++)
    require(ctx, json_array_append_new(shape, json_integer(tensor->layout.shape[axis])));
  json_t *entry = json_pack("{s:O, s:s, s:o}", "name", name, "type",
                            etude_dtype_names[tensor->layout.dtype], "shape", shape);
  require(ctx, json_array_append_new(json_object_get(trace->root, list), entry));
  require(ctx, json_array_append_new(trace->names, name));
  if (etude_failed(ctx)) return NULL;
  tensor->traced_in = trace->number;
  tensor->traced_as = json_array_size(trace->names) - 1;
  return entry;
}

static bool same_elements(const etude_tensor *a, const etude_tensor *b) {
  return a->storage == b->storage && a->offset == b->offset &&
         etude_same_placement(&a->layout, &b->layout);
}

/* A tensor that the trace did not see made is a constant. `name` may be NULL. */
static size_t number_of(etude_context *ctx, const etude_tensor *tensor, const char *name) {
  etude_trace *trace = trace_of(ctx);
  if (tensor->traced_in == trace->number) return tensor->traced_as;
  for (size_t i = 0; i < trace->constants.count; i++)
    if (same_elements(trace->constants.items[i].tensor, tensor))
      return trace->constants.items[i].number;

  require(ctx, !ETUDE_RESERVE(&ctx->allocator, &trace->constants, 1));
  ctx->tracer = NULL;
  etude_tensor *held = etude_alias(ctx, tensor, tensor->layout, tensor->offset);
  ctx->tracer = &trace->tracer;
  const size_t number = json_array_size(trace->names);
  add_value(ctx, "constants", name ? json_string(name) : json_sprintf("#%zu", number), held);
  if (etude_failed(ctx)) return 0;
  trace->constants.items[trace->constants.count++] = (constant){etude_tensor_retain(held), number};
  return number;
}

static void trace_alias(etude_context *ctx, const etude_tensor *source, etude_tensor *alias) {
  if (etude_is_number(source)) return;
  alias->traced_as = number_of(ctx, source, NULL);
  alias->traced_in = etude_failed(ctx) ? 0 : trace_of(ctx)->number;
}

static json_t *real_json(double real) {
  if (isfinite(real)) return json_real(real);
  if (isnan(real)) return json_pack("{s:s}", "real", "nan");
  return json_pack("{s:s}", "real", real > 0 ? "inf" : "-inf");
}

static json_t *operand_json(etude_context *ctx, const etude_tensor *tensor) {
  if (!tensor) return json_false();
  if (!etude_is_number(tensor))
    return json_incref(json_array_get(trace_of(ctx)->names, number_of(ctx, tensor, NULL)));
  if (tensor->layout.dtype == ETUDE_FLOAT64) return real_json(tensor->number.real);
  return json_integer(tensor->number.integer);
}

static json_t *arguments_json(etude_context *ctx, const char *signature, const etude_call *call) {
  json_t *arguments = json_array();
  const bool is_float = etude_dtype_is_float(call->out[0]->layout.dtype);
  const etude_scalar *scalar = call->scalars;
  for (size_t i = 0; signature[i]; i++) {
    json_t *argument = NULL;
    if (strchr("tox", signature[i]))
      argument = operand_json(ctx, call->in[i]);
    else if (signature[i] == 'r' || (signature[i] == 'n' && is_float))
      argument = real_json((scalar++)->real);
    else
      argument = json_integer((scalar++)->integer);
    require(ctx, json_array_append_new(arguments, argument));
  }
  return arguments;
}

/* The call holds the inverse order, a byte to an axis. */
static json_t *permute_json(etude_context *ctx, const etude_call *call) {
  json_t *arguments = arguments_json(ctx, "t", call);
  const int rank = call->in[0]->layout.rank;
  for (int axis = 0; axis < rank; axis++)
    for (int source = 0; source < rank; source++)
      if ((uint8_t)(call->scalars[0].bits >> (8 * source)) == axis)
        require(ctx, json_array_append_new(arguments, json_integer(source)));
  return arguments;
}

/* Each piece is a call of its own. Returns NULL until the last has come. */
static json_t *cat_json(etude_context *ctx, const etude_call *call) {
  json_t *pieces = trace_of(ctx)->pieces;
  const int axis = call->attributes.axis;
  const int64_t size = call->in[1]->layout.shape[axis];
  if (size == 0) return NULL;
  require(ctx, json_array_append_new(pieces, operand_json(ctx, call->in[1])));
  if (call->scalars[0].integer + size < call->out[0]->layout.shape[axis]) return NULL;

  json_t *arguments = json_copy(pieces);
  require(ctx, !arguments);
  json_array_clear(pieces);
  return arguments;
}

static void set_attributes(etude_context *ctx, json_t *entry, const etude_attributes *attributes) {
  const char *const names[] = {"window", "stride", "padding", "dilation"};
  const int32_t *pairs[] = {attributes->window, attributes->stride, attributes->padding,
                            attributes->dilation};
  for (size_t i = 0; i < ETUDE_COUNT_OF(names); i++)
    if (pairs[i][0] || pairs[i][1])
      require(ctx,
              json_object_set_new(entry, names[i], json_pack("[i, i]", pairs[i][0], pairs[i][1])));
  if (attributes->axis)
    require(ctx, json_object_set_new(entry, "axis", json_integer(attributes->axis)));
  if (attributes->groups)
    require(ctx, json_object_set_new(entry, "groups", json_integer(attributes->groups)));
}

/* Whether a tensor gets such a copy depends on its sizes, and a program knows no order in memory.
 */
static bool only_moves(const etude_instruction *instruction, const etude_call *call) {
  const etude_tensor *x = call->in[0];
  const etude_layout *result = &call->out[0]->layout;
  return strcmp(instruction->name, "copy") == 0 && !etude_is_number(x) &&
         x->layout.dtype == result->dtype && etude_same_shape(&x->layout, result);
}

static void trace_call(etude_context *ctx, const etude_call *call) {
  const etude_instruction *instruction = etude_instruction_for(call);
  if (!instruction) {
    etude_reject(ctx,
                 "%s cannot be part of a program, which holds no random draws, losses or batch "
                 "statistics",
                 call->op->name);
    return;
  }
  if (only_moves(instruction, call)) {
    trace_alias(ctx, call->in[0], call->out[0]);
    return;
  }

  json_t *arguments = NULL;
  if (strcmp(instruction->name, "cat") == 0)
    arguments = cat_json(ctx, call);
  else if (strcmp(instruction->name, "permute") == 0)
    arguments = permute_json(ctx, call);
  else
    arguments = arguments_json(ctx, instruction->signature, call);
  if (!arguments) return;

  json_t *name = json_sprintf("%%%zu", json_array_size(trace_of(ctx)->names));
  json_t *entry = add_value(ctx, "instructions", name, call->out[0]);
  require(ctx, json_object_set_new(entry, "arguments", arguments));
  require(ctx, json_object_set_new(entry, "op", json_string(instruction->name)));
  set_attributes(ctx, entry, &call->attributes);
}

etude_status etude_trace_begin(etude_context *ctx, etude_trace **out) {
  etude_trace *trace = etude_allocate(&ctx->allocator, 1, sizeof *trace);
  if (!trace) return etude_out_of_memory(ctx, "a trace");
  *trace = (etude_trace){
      .tracer = {trace_call, trace_alias},
      .number = ++ctx->traces_begun,
      .root = json_pack("{s:i, s:[], s:[], s:[], s:[]}", "version", ETUDE_PROGRAM_VERSION, "inputs",
                        "constants", "instructions", "outputs"),
      .names = json_array(),
      .pieces = json_array(),
  };
  if (!trace->root || !trace->names || !trace->pieces) {
    etude_trace_close(ctx, trace);
    return etude_out_of_memory(ctx, "a trace");
  }
  ctx->tracer = &trace->tracer;
  *out = trace;
  return ETUDE_OK;
}

void etude_trace_declare(etude_context *ctx, etude_port kind, const char *name,
                         etude_tensor *tensor) {
  if (kind == ETUDE_PORT_INPUT) {
    add_value(ctx, "inputs", json_sprintf("$%s", name), tensor);
  } else if (kind == ETUDE_PORT_CONSTANT) {
    number_of(ctx, tensor, name);
  } else {
    json_t *entry = json_pack("{s:s, s:o}", "name", name, "value", operand_json(ctx, tensor));
    require(ctx, json_array_append_new(json_object_get(trace_of(ctx)->root, "outputs"), entry));
  }
}

void etude_trace_stop(etude_context *ctx, etude_trace *trace) {
  if (ctx->tracer == &trace->tracer) ctx->tracer = NULL;
}

json_t *etude_trace_json(const etude_trace *trace) {
  return trace->root;
}

etude_tensor *const *etude_trace_constant(const etude_trace *trace, size_t index) {
  return index < trace->constants.count ? &trace->constants.items[index].tensor : NULL;
}

void etude_trace_close(etude_context *ctx, etude_trace *trace) {
  if (!trace) return;
  etude_trace_stop(ctx, trace);
  for (size_t i = 0; i < trace->constants.count; i++)
    etude_tensor_release(ctx, trace->constants.items[i].tensor);
  etude_free(&ctx->allocator, trace->constants.items);
  json_decref(trace->root);
  json_decref(trace->names);
  json_decref(trace->pieces);
  etude_free(&ctx->allocator, trace);
}
