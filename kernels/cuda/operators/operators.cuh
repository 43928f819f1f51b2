/* One function for each kernel of the catalog, and the few that operators share. */
#ifndef ETUDE_CUDA_OPERATORS_OPERATORS_CUH
#define ETUDE_CUDA_OPERATORS_OPERATORS_CUH

#include "cuda/device/columns.cuh"
#include "cuda/device/walks.cuh"

namespace etude_cuda {

/** An absent one has no layout. An immediate has no address, nor has one that stays in registers.
 */
struct tensor {
  const etude_layout *layout;
  char *address;
  bool is_immediate = false;

  bool has_elements() const {
    return layout && !is_immediate;
  }
  array data() const {
    return {address, layout ? layout->dtype : ETUDE_FLOAT32};
  }
  etude_dtype dtype() const {
    return layout->dtype;
  }
  int64_t size(int axis) const {
    return layout->shape[axis];
  }
  int64_t numel() const {
    return etude_numel(layout);
  }
  bool is_double() const {
    return dtype() == ETUDE_FLOAT64;
  }
  bool is_float() const {
    return etude_dtype_is_float(dtype());
  }
};

template <class Element> Element *elements_of(tensor x) {
  return reinterpret_cast<Element *>(x.address);
}

/** A task together with its arguments. */
struct call {
  etude_cuda_job *job;
  etude_kernel kernel;
  etude_attributes attributes;
  tensor in[ETUDE_MAX_INPUTS], out[ETUDE_MAX_OUTPUTS];
  const etude_scalar *scalars;
  alarm faults;
};

call call_of(etude_cuda_job *job, const etude_task &task, const etude_arguments &arguments);

/** Maps, dropout, and batch norm's two element-wise kernels. */
void elementwise(const call &c);
/** Several of them, which etude_cuda_fuse has grouped. */
void elementwise_group(etude_cuda_job *job, const etude_task *tasks,
                       const etude_arguments *arguments, int count);

void reduce(const call &c);
void arg_reduce(const call &c);
void arange(const call &c);
void random(const call &c);
void gather(const call &c);
void scatter_add(const call &c);
void one_hot(const call &c);
void count_labels(const call &c);
void matmul(const call &c);
/** And its two gradients. */
void conv(const call &c);
void max_pool(const call &c);
void max_pool_grad(const call &c);
/** Average pooling, resizing, and their gradients. */
void resample(const call &c);
void moments(const call &c);
void batch_norm_sums(const call &c);
void running_moments(const call &c);
void layer_norm(const call &c);
void layer_norm_grad(const call &c);
void group_norm(const call &c);
void group_norm_grad(const call &c);
void attention(const call &c);
void attention_grad(const call &c);
void argsort(const call &c);
void scan(const call &c);
/** And its gradient. */
void softmax(const call &c);
void cross_entropy(const call &c);
void cross_entropy_grad(const call &c);
void check_finite(const call &c);
/** The three optimizers. */
void update(const call &c);

void fill_with_zeros(etude_cuda_job *job, tensor y);

/** y = bias, or y += bias, along one axis of y. */
void spread_bias(etude_cuda_job *job, tensor y, tensor bias, int axis, bool adds);

/** y [batches, length] = the sums of x's columns, divided by `divisor`. */
void sum_columns(etude_cuda_job *job, array x, columns shape, array y, double divisor);

/** The mean and biased variance of each column, as [batches, length] of any float type. */
void column_moments(etude_cuda_job *job, array x, columns shape, array mean, array variance);

} // namespace etude_cuda

#endif
