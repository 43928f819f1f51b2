/* Convolution is cuDNN's. The bias and its gradient are ours. */
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

void queue_conv(const call &c, tensor x, tensor w, tensor y) {
  etude_cuda_conv problem = {{}, x.address, w.address, y.address};
  etude_cuda_conv_shape &shape = problem.shape;
  shape.kernel = c.kernel;
  shape.dtype = x.dtype();
  for (int axis = 0; axis < 4; axis++) {
    shape.x[axis] = x.size(axis);
    shape.w[axis] = w.size(axis);
    shape.y[axis] = y.size(axis);
  }
  for (int side = 0; side < 2; side++) {
    shape.stride[side] = c.attributes.stride[side];
    shape.padding[side] = c.attributes.padding[side];
    shape.dilation[side] = c.attributes.dilation[side];
  }
  if (x.size(0) > 0)
    etude_cuda_queue_conv(c.job, &problem);
  else
    fill_with_zeros(c.job, c.out[0]);
}

} // namespace

void conv(const call &c) {
  if (c.kernel == ETUDE_KERNEL_CONV) {
    queue_conv(c, c.in[0], c.in[1], c.out[0]);
    if (c.in[2].layout) spread_bias(c.job, c.out[0], c.in[2], 1, true);
  } else if (c.kernel == ETUDE_KERNEL_CONV_INPUT_GRAD) {
    queue_conv(c, c.out[0], c.in[1], c.in[0]);
  } else {
    const tensor dy = c.in[0];
    queue_conv(c, c.in[1], c.out[0], dy);
    if (c.out[1].layout)
      sum_columns(c.job, dy.data(), {1, dy.numel() / dy.size(1), dy.size(1)}, c.out[1].data(), 1);
  }
}

} // namespace etude_cuda
