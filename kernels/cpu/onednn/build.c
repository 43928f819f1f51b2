/* Turns a problem into oneDNN primitives. */
#include "cpu/onednn/compatible.h"
#include "cpu/onednn/one_thread.h"
#include "cpu/onednn/primitive.h"

#include <string.h>

#define DNNL_TRY(call)                                                                             \
  do {                                                                                             \
    const dnnl_status_t tried = (call);                                                            \
    if (tried) return tried;                                                                       \
  } while (0)

/** All that building owns along the way, so that one place frees it. */
typedef struct builder {
  primitive_request request;
  dnnl_memory_desc_t x, weights, plain_weights, bias, y, forward_weights;
  dnnl_primitive_desc_t forward, compute, repack;
} builder;

static dnnl_data_type_t type_of(const etude_problem *problem) {
  return problem->dtype == ETUDE_BFLOAT16 ? dnnl_bf16 : dnnl_f32;
}

static void request_operands(builder *b, const etude_problem *problem) {
  b->request.x = BORROW(b->x);
  b->request.weights = BORROW(b->weights);
  b->request.bias = problem->biased ? BORROW(b->bias) : NULL;
  b->request.y = BORROW(b->y);
}

static dnnl_status_t pose_matmul(builder *b, const etude_problem *problem) {
  const matmul_sizes *sizes = &problem->matmul;
  const dnnl_data_type_t type = type_of(problem);
  DNNL_TRY(describe_by_strides(&b->x, 2, (dnnl_dims_t){sizes->rows, sizes->depth}, type,
                               (dnnl_dims_t){sizes->a_row, sizes->a_depth}));
  DNNL_TRY(describe_by_strides(&b->weights, 2, (dnnl_dims_t){sizes->depth, sizes->columns}, type,
                               (dnnl_dims_t){sizes->b_depth, sizes->b_column}));
  DNNL_TRY(describe_by_tag(&b->bias, 2, (dnnl_dims_t){1, sizes->columns}, type, dnnl_ab));
  DNNL_TRY(describe_by_strides(&b->y, 2, (dnnl_dims_t){sizes->rows, sizes->columns}, type,
                               (dnnl_dims_t){problem->y_row, 1}));
  request_operands(b, problem);
  return choose_matmul(&b->compute, &b->request);
}

static dnnl_status_t describe_weights(dnnl_memory_desc_t *out, const conv_sizes *sizes,
                                      dnnl_data_type_t type, bool plain) {
  const int64_t outputs = sizes->y_channels / sizes->groups;
  const int64_t inputs = sizes->x_channels / sizes->groups;
  if (sizes->groups == 1) {
    const dnnl_dims_t shape = {outputs, inputs, sizes->height.taps, sizes->width.taps};
    return describe_by_tag(out, 4, shape, type, plain ? dnnl_ohwi : dnnl_format_tag_any);
  }
  const dnnl_dims_t shape = {sizes->groups, outputs, inputs, sizes->height.taps, sizes->width.taps};
  return describe_by_tag(out, 5, shape, type, plain ? dnnl_gohwi : dnnl_format_tag_any);
}

static dnnl_status_t pose_conv(builder *b, const etude_problem *problem) {
  const conv_sizes *sizes = &problem->conv;
  const dnnl_data_type_t type = type_of(problem);
  const bool sums = problem->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  const dnnl_dims_t x = {sizes->batch, sizes->x_channels, sizes->height.x, sizes->width.x};
  const dnnl_dims_t y = {sizes->batch, sizes->y_channels, sizes->height.y, sizes->width.y};
  DNNL_TRY(describe_by_tag(&b->x, 4, x, type, dnnl_nhwc));
  DNNL_TRY(describe_by_tag(&b->y, 4, y, type, dnnl_nhwc));
  DNNL_TRY(describe_by_tag(&b->bias, 1, (dnnl_dims_t){y[1]}, sums ? dnnl_f32 : type, dnnl_a));
  DNNL_TRY(describe_weights(&b->weights, sizes, sums ? dnnl_f32 : type, false));
  DNNL_TRY(describe_weights(&b->forward_weights, sizes, type, false));
  DNNL_TRY(describe_weights(&b->plain_weights, sizes, type, true));
  request_operands(b, problem);
  for (int i = 0; i < 2; i++) {
    const conv_axis *axis = i ? &sizes->width : &sizes->height;
    b->request.strides[i] = axis->stride;
    b->request.gaps[i] = axis->dilation - 1;
    b->request.padding[i] = axis->padding;
  }
  if (problem->kernel == ETUDE_KERNEL_CONV) return choose_conv(&b->compute, &b->request);

  primitive_request forward = b->request;
  forward.weights = BORROW(b->forward_weights);
  DNNL_TRY(choose_conv(&b->forward, &forward));
  if (sums) return choose_weight_grad(&b->compute, &b->request, b->forward);
  return choose_input_grad(&b->compute, &b->request, b->forward);
}

static size_t bytes_of(borrowed_desc desc) {
  return desc ? etude_round_up(dnnl_memory_desc_get_size(desc), 64) : 0;
}

static size_t scratch_bytes_of(const_dnnl_primitive_desc_t chosen) {
  return bytes_of(dnnl_primitive_desc_query_md(chosen, dnnl_query_scratchpad_md, 0));
}

static dnnl_status_t build_repack(builder *b, etude_primitive *primitive) {
  const bool unpacks = primitive->problem.kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  const borrowed_desc plain = BORROW(b->plain_weights);
  const borrowed_desc packed = dnnl_primitive_desc_query_md(
      b->compute, unpacks ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
  DNNL_TRY(dnnl_reorder_primitive_desc_create(&b->repack, unpacks ? packed : plain,
                                              primitive->engine, unpacks ? plain : packed,
                                              primitive->engine, b->request.attributes));
  primitive->packed_bytes = bytes_of(packed);
  if (scratch_bytes_of(b->repack) > primitive->scratch_bytes)
    primitive->scratch_bytes = scratch_bytes_of(b->repack);
  return dnnl_primitive_create(&primitive->repack, b->repack);
}

static dnnl_status_t build(builder *b, etude_primitive *primitive) {
  const etude_problem *problem = &primitive->problem;
  const bool matmul = problem->kernel == ETUDE_KERNEL_MATMUL;
  DNNL_TRY(dnnl_primitive_attr_create(&b->request.attributes));
  DNNL_TRY(
      dnnl_primitive_attr_set_scratchpad_mode(b->request.attributes, dnnl_scratchpad_mode_user));
  const dnnl_status_t posed = matmul ? pose_matmul(b, problem) : pose_conv(b, problem);
  /* The problem is valid, so this too means that it is beyond oneDNN. */
  if (posed) return posed == dnnl_invalid_arguments ? dnnl_unimplemented : posed;

  /* Our own kernels beat its reference loops by far. */
  const char *name = NULL;
  DNNL_TRY(dnnl_primitive_desc_query(b->compute, dnnl_query_impl_info_str, 0, (void *)&name));
  if (strncmp(name, "ref", 3) == 0) return dnnl_unimplemented;

  primitive->scratch_bytes = scratch_bytes_of(b->compute);
  if (!matmul) DNNL_TRY(build_repack(b, primitive));
  return dnnl_primitive_create(&primitive->compute, b->compute);
}

dnnl_status_t etude_primitive_build(etude_primitive *primitive) {
  builder b = {.request.engine = primitive->engine};
  const int threads = limit_to_one_thread();
  const dnnl_status_t status = build(&b, primitive);
  restore_threads(threads);

  dnnl_memory_desc_t *descs[] = {&b.x,    &b.weights, &b.plain_weights, &b.forward_weights,
                                 &b.bias, &b.y};
  for (size_t i = 0; i < ETUDE_COUNT_OF(descs); i++) forget_desc(descs[i]);
  dnnl_primitive_desc_destroy(b.repack);
  dnnl_primitive_desc_destroy(b.compute);
  dnnl_primitive_desc_destroy(b.forward);
  dnnl_primitive_attr_destroy(b.request.attributes);
  return status;
}

void etude_primitive_destroy(etude_primitive *primitive) {
  dnnl_primitive_destroy(primitive->compute);
  dnnl_primitive_destroy(primitive->repack);
}
