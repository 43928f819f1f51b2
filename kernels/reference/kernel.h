/* What a reference kernel is given, and how it reaches elements. Private to this folder. */
#ifndef ETUDE_REFERENCE_KERNEL_H
#define ETUDE_REFERENCE_KERNEL_H

#include "backend.h"

#include <string.h>

typedef struct tensor {
  etude_layout layout;
  void *elements; /* an immediate has rank 0, so every position finds its one element */
  bool present, immediate;
} tensor;

/** A task together with its arguments. */
typedef struct kernel_call {
  etude_attributes attributes;
  tensor in[ETUDE_MAX_INPUTS], out[ETUDE_MAX_OUTPUTS];
  etude_scalar scalars[ETUDE_MAX_SCALARS];
  etude_fault *fault;
  int32_t site;
} kernel_call;

typedef void reference_kernel(const kernel_call *call);

reference_kernel etude_reference_map;
reference_kernel etude_reference_reduce, etude_reference_arg_reduce;
reference_kernel etude_reference_arange, etude_reference_random, etude_reference_dropout;
reference_kernel etude_reference_gather, etude_reference_scatter_add, etude_reference_one_hot;
reference_kernel etude_reference_count_labels;
reference_kernel etude_reference_matmul;
reference_kernel etude_reference_conv, etude_reference_conv_input_grad,
    etude_reference_conv_weight_grad;
reference_kernel etude_reference_max_pool, etude_reference_max_pool_grad;
reference_kernel etude_reference_avg_pool, etude_reference_avg_pool_grad;
reference_kernel etude_reference_moments, etude_reference_running_moments;
reference_kernel etude_reference_batch_norm, etude_reference_batch_norm_sums,
    etude_reference_batch_norm_grad;
reference_kernel etude_reference_attention;
reference_kernel etude_reference_attention_grad;
reference_kernel etude_reference_layer_norm;
reference_kernel etude_reference_layer_norm_grad;
reference_kernel etude_reference_group_norm;
reference_kernel etude_reference_group_norm_grad;
reference_kernel etude_reference_resize;
reference_kernel etude_reference_resize_grad;
reference_kernel etude_reference_argsort;
reference_kernel etude_reference_scan;
reference_kernel etude_reference_softmax, etude_reference_softmax_grad;
reference_kernel etude_reference_cross_entropy, etude_reference_cross_entropy_grad;
reference_kernel etude_reference_check_finite;
reference_kernel etude_reference_sgd, etude_reference_adam, etude_reference_rmsprop;

static inline bool has_fault(const kernel_call *call) {
  return call->fault->kind != ETUDE_FAULT_NONE;
}

static inline void set_fault(const kernel_call *call, etude_fault_kind kind, int64_t value,
                             int64_t limit) {
  if (has_fault(call)) return;
  *call->fault = (etude_fault){.kind = kind, .site = call->site, .value = value, .limit = limit};
}

static inline bool is_float(const tensor *x) {
  return etude_dtype_is_float(x->layout.dtype);
}

static inline int64_t numel(const tensor *x) {
  return etude_numel(&x->layout);
}

static inline double load(const tensor *x, int64_t offset) {
  return etude_load_real(x->layout.dtype, x->elements, offset);
}

static inline double load_or(const tensor *x, int64_t offset, double if_absent) {
  return x->present ? load(x, offset) : if_absent;
}

static inline int64_t load_integer(const tensor *x, int64_t offset) {
  return etude_load_integer(x->layout.dtype, x->elements, offset);
}

static inline void store(const tensor *y, int64_t offset, double value) {
  etude_store_real(y->layout.dtype, y->elements, offset, value);
}

static inline void store_integer(const tensor *y, int64_t offset, int64_t value) {
  etude_store_integer(y->layout.dtype, y->elements, offset, value);
}

/** Keeps every bit if the types are the same. */
static inline void copy_element(const tensor *y, int64_t to, const tensor *x, int64_t from) {
  const int64_t bytes = (int64_t)etude_dtype_bytes(x->layout.dtype);
  if (y->layout.dtype == x->layout.dtype)
    memmove((char *)y->elements + to * bytes, (char *)x->elements + from * bytes, (size_t)bytes);
  else if (is_float(x))
    store(y, to, load(x, from));
  else
    store_integer(y, to, load_integer(x, from));
}

static inline int64_t wrapping_add(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_multiply(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

/** Visits the positions of a shape in row-major order:
 *  for (position at = first_in(&layout); !at.done; advance(&at)). */
typedef struct position {
  const etude_layout *within;
  int64_t index[ETUDE_MAX_RANK];
  bool done;
} position;

static inline position first_in(const etude_layout *layout) {
  return (position){.within = layout, .done = etude_numel(layout) == 0};
}

static inline void advance(position *at) {
  for (int axis = at->within->rank - 1; axis >= 0; axis--) {
    if (++at->index[axis] < at->within->shape[axis]) return;
    at->index[axis] = 0;
  }
  at->done = true;
}

static inline int64_t offset_at(const tensor *x, const position *at) {
  int64_t offset = 0;
  for (int axis = 0; axis < x->layout.rank; axis++)
    offset += at->index[axis] * x->layout.strides[axis];
  return offset;
}

static inline position moved_to(position at, int axis, int64_t index) {
  at.index[axis] = index;
  return at;
}

/** The axes of an image. */
enum { BATCH, CHANNEL, HEIGHT, WIDTH };

static inline int64_t image_offset(const tensor *x, int64_t n, int64_t c, int64_t h, int64_t w) {
  const int64_t *strides = x->layout.strides;
  return n * strides[BATCH] + c * strides[CHANNEL] + h * strides[HEIGHT] + w * strides[WIDTH];
}

#endif
