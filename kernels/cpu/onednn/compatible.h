/* All that differs between oneDNN 2.6 and 3.x. In both, a dnnl_memory_desc_t is what one owns. */
#ifndef ETUDE_CPU_ONEDNN_COMPATIBLE_H
#define ETUDE_CPU_ONEDNN_COMPATIBLE_H

#include <dnnl.h>

#if DNNL_VERSION_MAJOR >= 3

typedef const_dnnl_memory_desc_t borrowed_desc;

#define BORROW(owned) (owned)
#define describe_by_tag dnnl_memory_desc_create_with_tag
#define describe_by_strides dnnl_memory_desc_create_with_strides

static inline void forget_desc(dnnl_memory_desc_t *owned) {
  if (*owned) dnnl_memory_desc_destroy(*owned);
}

#else

typedef const dnnl_memory_desc_t *borrowed_desc;

#define BORROW(owned) (&(owned))
#define describe_by_tag dnnl_memory_desc_init_by_tag
#define describe_by_strides dnnl_memory_desc_init_by_strides

static inline void forget_desc(dnnl_memory_desc_t *owned) {
  (void)owned;
}

#endif

/** A primitive in oneDNN's terms, where a matmul is y = x * weights too. */
typedef struct primitive_request {
  dnnl_engine_t engine;
  dnnl_primitive_attr_t attributes;
  borrowed_desc x, weights, bias, y; /* the bias may be NULL */
  dnnl_dims_t strides, gaps, padding;
} primitive_request;

#if DNNL_VERSION_MAJOR >= 3

static inline dnnl_status_t choose_matmul(dnnl_primitive_desc_t *out, const primitive_request *r) {
  return dnnl_matmul_primitive_desc_create(out, r->engine, r->x, r->weights, r->bias, r->y,
                                           r->attributes);
}

static inline dnnl_status_t choose_conv(dnnl_primitive_desc_t *out, const primitive_request *r) {
  return dnnl_convolution_forward_primitive_desc_create(
      out, r->engine, dnnl_forward_training, dnnl_convolution_direct, r->x, r->weights, r->bias,
      r->y, r->strides, r->gaps, r->padding, r->padding, r->attributes);
}

static inline dnnl_status_t choose_input_grad(dnnl_primitive_desc_t *out,
                                              const primitive_request *r,
                                              const_dnnl_primitive_desc_t forward) {
  return dnnl_convolution_backward_data_primitive_desc_create(
      out, r->engine, dnnl_convolution_direct, r->x, r->weights, r->y, r->strides, r->gaps,
      r->padding, r->padding, forward, r->attributes);
}

static inline dnnl_status_t choose_weight_grad(dnnl_primitive_desc_t *out,
                                               const primitive_request *r,
                                               const_dnnl_primitive_desc_t forward) {
  return dnnl_convolution_backward_weights_primitive_desc_create(
      out, r->engine, dnnl_convolution_direct, r->x, r->weights, r->bias, r->y, r->strides, r->gaps,
      r->padding, r->padding, forward, r->attributes);
}

#else

static inline dnnl_status_t choose_matmul(dnnl_primitive_desc_t *out, const primitive_request *r) {
  dnnl_matmul_desc_t matmul;
  const dnnl_status_t status = dnnl_matmul_desc_init(&matmul, r->x, r->weights, r->bias, r->y);
  return status ? status : dnnl_primitive_desc_create(out, &matmul, r->attributes, r->engine, NULL);
}

static inline dnnl_status_t choose_conv(dnnl_primitive_desc_t *out, const primitive_request *r) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_forward_desc_init(
      &conv, dnnl_forward_training, dnnl_convolution_direct, r->x, r->weights, r->bias, r->y,
      r->strides, r->gaps, r->padding, r->padding);
  return status ? status : dnnl_primitive_desc_create(out, &conv, r->attributes, r->engine, NULL);
}

static inline dnnl_status_t choose_input_grad(dnnl_primitive_desc_t *out,
                                              const primitive_request *r,
                                              const_dnnl_primitive_desc_t forward) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_backward_data_desc_init(
      &conv, dnnl_convolution_direct, r->x, r->weights, r->y, r->strides, r->gaps, r->padding,
      r->padding);
  return status ? status
                : dnnl_primitive_desc_create(out, &conv, r->attributes, r->engine, forward);
}

static inline dnnl_status_t choose_weight_grad(dnnl_primitive_desc_t *out,
                                               const primitive_request *r,
                                               const_dnnl_primitive_desc_t forward) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_backward_weights_desc_init(
      &conv, dnnl_convolution_direct, r->x, r->weights, r->bias, r->y, r->strides, r->gaps,
      r->padding, r->padding);
  return status ? status
                : dnnl_primitive_desc_create(out, &conv, r->attributes, r->engine, forward);
}

#endif

#endif
