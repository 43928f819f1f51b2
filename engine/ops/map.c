/* Applies an element-wise function: promotion, broadcasting and the layout of the result. */
#include "ops/map_table.h"
#include "ops/rules.h"

enum { MOST_INPUTS = 3 };

static bool repeats_elements(const etude_layout *layout) {
  for (int axis = 0; axis < layout->rank; axis++)
    if (layout->shape[axis] > 1 && layout->strides[axis] == 0) return true;
  return false;
}

/* The result follows an input's order in memory, so channels-last images stay so. */
static etude_tensor *new_result(etude_context *ctx, const etude_call *call, etude_dtype dtype) {
  etude_layout shape = {0};
  for (int i = 0; i < MOST_INPUTS && call->in[i]; i++) {
    if (etude_broadcast_shape(&shape, &call->in[i]->layout)) continue;
    etude_layout earlier = shape;
    for (int j = i - 1; j >= 0; j--) {
      etude_layout trial = call->in[j]->layout;
      if (!etude_broadcast_shape(&trial, &call->in[i]->layout)) earlier = call->in[j]->layout;
    }
    return etude_reject(ctx,
                        "%s: %s and %s cannot be broadcast together; counted from the last "
                        "axis, sizes must be equal or 1",
                        call->op->name, etude_describe(&earlier).text, ETUDE_TYPE_OF(call->in[i]));
  }

  for (int i = 0; i < MOST_INPUTS && call->in[i]; i++) {
    const etude_layout *layout = &call->in[i]->layout;
    if (etude_same_shape(layout, &shape) && !repeats_elements(layout))
      return etude_new(ctx, etude_dense_like(layout, dtype, shape.shape));
  }
  return etude_new(ctx, etude_row_major(dtype, shape.rank, shape.shape));
}

static bool has_only_numbers(etude_tensor *const *inputs, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (inputs[i] && !etude_is_number(inputs[i])) return false;
  return true;
}

etude_tensor *etude_map(etude_context *ctx, etude_map_function function, etude_tensor *a,
                        etude_tensor *b, etude_tensor *c) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  const etude_map_entry *entry = &etude_map_table[function];
  etude_call call = {.op = &entry->op, .attributes.variant = (int32_t)function, .in = {a, b, c}};

  const size_t first = function == ETUDE_MAP_WHERE ? 1 : 0;
  if (first && a->layout.dtype != ETUDE_BOOL)
    return etude_reject(ctx, "where: the condition must be bool, but is %s", ETUDE_TYPE_OF(a));
  if (has_only_numbers(call.in, MOST_INPUTS))
    return etude_reject(ctx, "%s needs a tensor, but got only numbers", entry->op.name);

  etude_dtype dtype = etude_common_type(&call.in[first], MOST_INPUTS - first);
  const bool rounds = function == ETUDE_MAP_FLOOR || function == ETUDE_MAP_ROUND;
  if (rounds && !etude_dtype_is_float(dtype)) return etude_clone(ctx, a);
  if (entry->domain == ETUDE_OVER_FLOATS && !etude_dtype_is_float(dtype)) dtype = ETUDE_FLOAT32;
  if (entry->domain == ETUDE_OVER_NUMBERS && dtype == ETUDE_BOOL)
    return etude_reject(ctx, "%s is not defined on bool; call :long() or :float() first",
                        entry->op.name);

  call.out[0] = new_result(ctx, &call, entry->domain == ETUDE_COMPARES ? ETUDE_BOOL : dtype);
  for (size_t i = first; i < MOST_INPUTS && call.in[i]; i++)
    if (!etude_is_number(call.in[i])) call.in[i] = etude_cast(ctx, call.in[i], dtype);
  etude_tensor *result = etude_record(ctx, &call);

  /* `loss * 0.5 + penalty` is still a mean over the loss's count. */
  etude_tensor *count = a->count || !b ? a->count : b->count;
  if (count && !etude_failed(ctx) && result->layout.rank == 0)
    etude_tensor_store(ctx, &result->count, count);
  return result;
}

const etude_op *etude_map_op(etude_map_function function) {
  return &etude_map_table[function].op;
}

etude_tensor *etude_add(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  return etude_map(ctx, ETUDE_MAP_ADD, a, b, NULL);
}

etude_tensor *etude_sub(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  return etude_map(ctx, ETUDE_MAP_SUB, a, b, NULL);
}

etude_tensor *etude_mul(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  return etude_map(ctx, ETUDE_MAP_MUL, a, b, NULL);
}

etude_tensor *etude_div(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  return etude_map(ctx, ETUDE_MAP_DIV, a, b, NULL);
}
