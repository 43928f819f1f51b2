/* Convolution and its two gradients, on cuDNN's graph API. */
#include "cuda/host/cudnn_engines.h"
#include "cuda/host/device.h"

enum { X, W, Y, OPERANDS, AXES = 4, SIDES = 2 };

static const int64_t IDS[OPERANDS] = {'x', 'w', 'y'};
static const int64_t SMALL_WORKSPACE_BYTES = (int64_t)256 << 20;

typedef struct conv_key {
  etude_cuda_conv_shape shape;
  int64_t tf32;
} conv_key;

typedef struct conv_plan {
  etude_cudnn_set parts;
  etude_cudnn_descriptor plan;
  int64_t workspace_bytes;
} conv_plan;

typedef struct conv_call {
  etude_cuda_conv conv;
  void *workspace;
} conv_call;

/** What cuDNN calls the parts of an operation. */
typedef struct operation_names {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t alpha, beta, geometry, operands[OPERANDS];
} operation_names;

#define PART(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name

static operation_names names_for(etude_kernel kernel) {
  if (kernel == ETUDE_KERNEL_CONV)
    return (operation_names){CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                             PART(FORWARD_ALPHA),
                             PART(FORWARD_BETA),
                             PART(FORWARD_CONV_DESC),
                             {PART(FORWARD_X), PART(FORWARD_W), PART(FORWARD_Y)}};
  if (kernel == ETUDE_KERNEL_CONV_INPUT_GRAD)
    return (operation_names){CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                             PART(BWD_DATA_ALPHA),
                             PART(BWD_DATA_BETA),
                             PART(BWD_DATA_CONV_DESC),
                             {PART(BWD_DATA_DX), PART(BWD_DATA_W), PART(BWD_DATA_DY)}};
  return (operation_names){CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                           PART(BWD_FILTER_ALPHA),
                           PART(BWD_FILTER_BETA),
                           PART(BWD_FILTER_CONV_DESC),
                           {PART(BWD_FILTER_X), PART(BWD_FILTER_DW), PART(BWD_FILTER_DY)}};
}

static cudnnDataType_t type_of(etude_dtype dtype) {
  if (dtype == ETUDE_FLOAT16) return CUDNN_DATA_HALF;
  if (dtype == ETUDE_BFLOAT16) return CUDNN_DATA_BFLOAT16;
  return dtype == ETUDE_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

static etude_layout layout_of(const etude_cuda_conv_shape *shape, int operand) {
  const int64_t *sizes[OPERANDS] = {shape->x, shape->w, shape->y};
  return etude_channels_last(shape->dtype, AXES, sizes[operand]);
}

static void put_integers(etude_cudnn_set *set, etude_cudnn_descriptor target,
                         cudnnBackendAttributeName_t name, int64_t count, const int64_t *values) {
  etude_cudnn_put(set, target, name, CUDNN_TYPE_INT64, count, values);
}

/* The sizes stay in N, C, H, W order, and the strides say that the channels come last. */
static etude_cudnn_descriptor describe_operand(etude_cudnn_set *set, etude_layout layout,
                                               int64_t id, int64_t alignment) {
  const cudnnDataType_t type = type_of(layout.dtype);
  etude_cudnn_descriptor tensor = etude_cudnn_new(set, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  etude_cudnn_put(set, tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
  put_integers(set, tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, AXES, layout.shape);
  put_integers(set, tensor, CUDNN_ATTR_TENSOR_STRIDES, AXES, layout.strides);
  put_integers(set, tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, 1, &id);
  put_integers(set, tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1, &alignment);
  return etude_cudnn_finish(set, tensor);
}

/* The groups follow from the weights' channels. */
static etude_cudnn_descriptor describe_geometry(etude_cudnn_set *set,
                                                const etude_cuda_conv_shape *shape) {
  const cudnnDataType_t sums = shape->dtype == ETUDE_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  const int64_t sides = SIDES;
  etude_cudnn_descriptor conv = etude_cudnn_new(set, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  etude_cudnn_put(set, conv, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums);
  etude_cudnn_put(set, conv, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
                  &mode);
  put_integers(set, conv, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1, &sides);
  put_integers(set, conv, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, SIDES, shape->stride);
  put_integers(set, conv, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, SIDES, shape->padding);
  put_integers(set, conv, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, SIDES, shape->padding);
  put_integers(set, conv, CUDNN_ATTR_CONVOLUTION_DILATIONS, SIDES, shape->dilation);
  return etude_cudnn_finish(set, conv);
}

static void put_factor(etude_cudnn_set *set, etude_cudnn_descriptor operation,
                       cudnnBackendAttributeName_t name, etude_dtype dtype, double value) {
  const float single = (float)value;
  if (dtype == ETUDE_FLOAT64)
    etude_cudnn_put(set, operation, name, CUDNN_TYPE_DOUBLE, 1, &value);
  else
    etude_cudnn_put(set, operation, name, CUDNN_TYPE_FLOAT, 1, &single);
}

static etude_cudnn_descriptor describe_graph(const etude_cuda_device *device, etude_cudnn_set *set,
                                             const etude_cuda_conv_shape *shape) {
  etude_cudnn_descriptor geometry = describe_geometry(set, shape);
  etude_cudnn_descriptor operands[OPERANDS];
  for (int i = 0; i < OPERANDS; i++)
    operands[i] =
        describe_operand(set, layout_of(shape, i), IDS[i], (int64_t)device->backend.conv_alignment);

  const operation_names names = names_for(shape->kernel);
  etude_cudnn_descriptor operation = etude_cudnn_new(set, names.type);
  for (int i = 0; i < OPERANDS; i++)
    etude_cudnn_link(set, operation, names.operands[i], operands[i]);
  etude_cudnn_link(set, operation, names.geometry, geometry);
  put_factor(set, operation, names.alpha, shape->dtype, 1);
  put_factor(set, operation, names.beta, shape->dtype, 0);
  etude_cudnn_finish(set, operation);

  etude_cudnn_descriptor graph = etude_cudnn_new(set, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  etude_cudnn_link(set, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  etude_cudnn_put(set, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1,
                  (const void *)&device->cudnn);
  return etude_cudnn_finish(set, graph);
}

/* Many good engines copy their operands into another order or width. */
static int64_t fair_workspace_bytes(const etude_cuda_conv_shape *shape) {
  int64_t bytes = 0;
  for (int i = 0; i < OPERANDS; i++) {
    const etude_layout layout = layout_of(shape, i);
    bytes += 2 * etude_numel(&layout) * (int64_t)etude_dtype_bytes(shape->dtype);
  }
  return bytes > SMALL_WORKSPACE_BYTES ? bytes : SMALL_WORKSPACE_BYTES;
}

static etude_status make_plan(etude_cuda_device *device, const void *wanted, void *made) {
  const conv_key *key = wanted;
  conv_plan *plan = made;
  const etude_cudnn_wishes wishes = {
      .handle = device->cudnn,
      .is_strict_float32 = key->shape.dtype == ETUDE_FLOAT32 && !key->tf32,
      .workspace_bytes = fair_workspace_bytes(&key->shape),
  };
  plan->parts = (etude_cudnn_set){.allocator = device->allocator, .error = device->error};
  etude_cudnn_descriptor graph = describe_graph(device, &plan->parts, &key->shape);
  plan->plan = etude_cudnn_choose_engine(&plan->parts, graph, wishes, &plan->workspace_bytes);
  if (plan->plan) return ETUDE_OK;

  const etude_layout x = layout_of(&key->shape, X);
  const etude_layout w = layout_of(&key->shape, W);
  const etude_status status = plan->parts.status;
  return etude_fail(
      device->error, status ? status : ETUDE_ERR_DEVICE, "the gpu cannot do %s of %s by %s: %s",
      key->shape.kernel == ETUDE_KERNEL_CONV ? "a convolution" : "the gradient of a convolution",
      etude_describe(&x).text, etude_describe(&w).text,
      status ? device->error->message : "cuDNN has no engine for it that is exact and repeatable");
}

static void destroy_plan(void *made) {
  etude_cudnn_destroy(&((conv_plan *)made)->parts, 0);
}

static const etude_cuda_library cudnn = {sizeof(conv_key), sizeof(conv_plan), make_plan,
                                         destroy_plan};

static etude_status plan_for(etude_cuda_device *device, const etude_cuda_conv_shape *shape,
                             const conv_plan **plan) {
  const conv_key key = {*shape, device->backend.modes.tf32 && shape->dtype == ETUDE_FLOAT32};
  return etude_cuda_plan_for(device, &cudnn, &key, (const void **)plan);
}

static etude_status convolve(etude_cuda_device *device, const void *parameters) {
  const conv_call *call = parameters;
  const conv_plan *plan = NULL;
  ETUDE_TRY(plan_for(device, &call->conv.shape, &plan));

  void *addresses[OPERANDS] = {call->conv.x, call->conv.w, call->conv.y};
  etude_cudnn_set set = {.allocator = device->allocator, .error = device->error};
  etude_cudnn_descriptor pack = etude_cudnn_new(&set, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  put_integers(&set, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, OPERANDS, IDS);
  etude_cudnn_put(&set, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, OPERANDS,
                  (const void *)addresses);
  etude_cudnn_put(&set, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                  (const void *)&call->workspace);
  etude_cudnn_finish(&set, pack);
  if (!set.status) etude_cudnn_check(&set, cudnnBackendExecute(device->cudnn, plan->plan, pack));
  etude_cudnn_destroy(&set, 0);
  return set.status;
}

void etude_cuda_queue_conv(etude_cuda_job *job, const etude_cuda_conv *conv) {
  const conv_plan *plan = NULL;
  if (!job->status) job->status = plan_for(job->device, &conv->shape, &plan);
  if (!plan) return;
  const size_t bytes = (size_t)plan->workspace_bytes;
  const conv_call call = {*conv, bytes ? etude_cuda_take(job, bytes) : NULL};
  etude_cuda_queue_library(job, convolve, &call, sizeof call);
}
