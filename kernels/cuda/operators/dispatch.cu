#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

using implementation = void(const call &c);

implementation *implementation_of(etude_kernel kernel) {
  // clang-format off
  switch (kernel) {
  case ETUDE_KERNEL_MAP:
  case ETUDE_KERNEL_DROPOUT:
  case ETUDE_KERNEL_BATCH_NORM:
  case ETUDE_KERNEL_BATCH_NORM_GRAD:    return elementwise;
  case ETUDE_KERNEL_REDUCE:             return reduce;
  case ETUDE_KERNEL_ARG_REDUCE:         return arg_reduce;
  case ETUDE_KERNEL_ARANGE:             return arange;
  case ETUDE_KERNEL_RANDOM:             return random;
  case ETUDE_KERNEL_GATHER:             return gather;
  case ETUDE_KERNEL_SCATTER_ADD:        return scatter_add;
  case ETUDE_KERNEL_ONE_HOT:            return one_hot;
  case ETUDE_KERNEL_COUNT_LABELS:       return count_labels;
  case ETUDE_KERNEL_MATMUL:             return matmul;
  case ETUDE_KERNEL_CONV:
  case ETUDE_KERNEL_CONV_INPUT_GRAD:
  case ETUDE_KERNEL_CONV_WEIGHT_GRAD:   return conv;
  case ETUDE_KERNEL_MAX_POOL:           return max_pool;
  case ETUDE_KERNEL_MAX_POOL_GRAD:      return max_pool_grad;
  case ETUDE_KERNEL_AVG_POOL:
  case ETUDE_KERNEL_AVG_POOL_GRAD:
  case ETUDE_KERNEL_RESIZE:
  case ETUDE_KERNEL_RESIZE_GRAD:        return resample;
  case ETUDE_KERNEL_MOMENTS:            return moments;
  case ETUDE_KERNEL_BATCH_NORM_SUMS:    return batch_norm_sums;
  case ETUDE_KERNEL_RUNNING_MOMENTS:    return running_moments;
  case ETUDE_KERNEL_LAYER_NORM:         return layer_norm;
  case ETUDE_KERNEL_LAYER_NORM_GRAD:    return layer_norm_grad;
  case ETUDE_KERNEL_GROUP_NORM:         return group_norm;
  case ETUDE_KERNEL_GROUP_NORM_GRAD:    return group_norm_grad;
  case ETUDE_KERNEL_ATTENTION:          return attention;
  case ETUDE_KERNEL_ATTENTION_GRAD:     return attention_grad;
  case ETUDE_KERNEL_ARGSORT:            return argsort;
  case ETUDE_KERNEL_SCAN:               return scan;
  case ETUDE_KERNEL_SOFTMAX:
  case ETUDE_KERNEL_SOFTMAX_GRAD:       return softmax;
  case ETUDE_KERNEL_CROSS_ENTROPY:      return cross_entropy;
  case ETUDE_KERNEL_CROSS_ENTROPY_GRAD: return cross_entropy_grad;
  case ETUDE_KERNEL_CHECK_FINITE:       return check_finite;
  case ETUDE_KERNEL_SGD:
  case ETUDE_KERNEL_ADAM:
  case ETUDE_KERNEL_RMSPROP:            return update;
  case ETUDE_KERNEL_COUNT:              break;
  }
  // clang-format on
  return nullptr;
}

tensor tensor_of(const etude_operand &operand, const void *address) {
  if (operand.buffer == ETUDE_ABSENT) return {};
  if (operand.buffer == ETUDE_IMMEDIATE) return {&operand.layout, nullptr, true};
  return {&operand.layout, static_cast<char *>(const_cast<void *>(address))};
}

} // namespace

call call_of(etude_cuda_job *job, const etude_task &task, const etude_arguments &arguments) {
  call c = {
      job, task.kernel, task.attributes, {}, {}, arguments.scalars, {job->fault, arguments.site}};
  for (int i = 0; i < task.inputs; i++) c.in[i] = tensor_of(task.in[i], arguments.in[i]);
  for (int i = 0; i < task.outputs; i++) c.out[i] = tensor_of(task.out[i], arguments.out[i]);
  return c;
}

} // namespace etude_cuda

void etude_cuda_run(etude_cuda_job *job, const etude_task *tasks, const etude_arguments *arguments,
                    int count) {
  using namespace etude_cuda;
  if (count > 1) return elementwise_group(job, tasks, arguments, count);
  implementation_of(tasks->kernel)(call_of(job, *tasks, *arguments));
}
