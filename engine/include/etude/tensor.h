/* Tensors, gradients and optimizers, none of which needs Lua.
 *
 * An operator checks its shapes at once and records itself. The work is done when a value is read,
 * or at an optimizer's step, and what has been released by then takes the least memory. Operators
 * broadcast and promote types as PyTorch's do. Axes count from 0, or from -1 at the end. */
#ifndef ETUDE_TENSOR_H
#define ETUDE_TENSOR_H

#include <etude/context.h>

typedef struct etude_tensor etude_tensor;
typedef struct etude_optimizer etude_optimizer;

struct DLManagedTensor;

/** Row-major elements in the host's memory. */
typedef struct etude_buffer {
  size_t size;
  void *data; /* aligned to its elements */
  etude_dtype dtype;
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
  /** For a loan: called once, when Etude has let go of the data, and also if lending fails. */
  etude_release_function *release;
  void *user;
} etude_buffer;

/* Making and releasing. */

/** Copies row-major elements. */
ETUDE_API etude_status etude_tensor_new(etude_context *context, const void *data, etude_dtype dtype,
                                        int rank, const int64_t *shape, etude_tensor **out);

/** Uses the buffer itself, so an in-place operator writes to it. The host may change it whenever no
 *  recorded work is left to read it: after a trainer's step, a read, or etude_synchronize. A move
 * to another device, such as a GPU, makes a copy and ends the loan. */
ETUDE_API etude_status etude_tensor_borrow(etude_context *context, const etude_buffer *buffer,
                                           etude_tensor **out);

/** Likewise, for one in the CPU's memory, with no negative stride. Takes it, even on failure. */
ETUDE_API etude_status etude_tensor_from_dlpack(etude_context *context,
                                                struct DLManagedTensor *managed,
                                                etude_tensor **out);

/** Shares the elements, once they are computed, of a tensor on the CPU. Call the result's deleter
 *  as one would release a tensor: on the context's thread, and before that closes. */
ETUDE_API etude_status etude_tensor_to_dlpack(etude_context *context, etude_tensor *x,
                                              struct DLManagedTensor **out);

ETUDE_API etude_status etude_tensor_full(etude_context *context, double value, etude_dtype dtype,
                                         int rank, const int64_t *shape, etude_tensor **out);

/** Float32 draws from a normal distribution with a mean of 0. */
ETUDE_API etude_status etude_tensor_normal(etude_context *context, double deviation, int rank,
                                           const int64_t *shape, etude_tensor **out);

/** Adds a reference, and returns its argument. */
ETUDE_API etude_tensor *etude_tensor_retain(etude_tensor *tensor);

/** Drops a reference. */
ETUDE_API void etude_tensor_release(etude_context *context, etude_tensor *tensor);

/* Reading. The first three have no status, and need a tensor. */

ETUDE_API etude_dtype etude_tensor_dtype(const etude_tensor *x);
ETUDE_API int etude_tensor_rank(const etude_tensor *x);

/** Lasts as long as the tensor. */
ETUDE_API const int64_t *etude_tensor_shape(const etude_tensor *x);

/** Writes all `count` elements, converted to `dtype`, in row-major order. */
ETUDE_API etude_status etude_tensor_read(etude_context *context, etude_tensor *x, etude_dtype dtype,
                                         void *data, size_t count);

/** Of a tensor with one element. */
ETUDE_API etude_status etude_tensor_item(etude_context *context, etude_tensor *x, double *out);

/** Does all recorded work. Like a read, it reports what only that shows, such as a bad label. */
ETUDE_API etude_status etude_synchronize(etude_context *context);

/* Element-wise operators. */

ETUDE_API etude_status etude_tensor_add(etude_context *context, etude_tensor *a, etude_tensor *b,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_sub(etude_context *context, etude_tensor *a, etude_tensor *b,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_mul(etude_context *context, etude_tensor *a, etude_tensor *b,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_div(etude_context *context, etude_tensor *a, etude_tensor *b,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_pow(etude_context *context, etude_tensor *a, etude_tensor *b,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_minimum(etude_context *context, etude_tensor *a,
                                            etude_tensor *b, etude_tensor **out);
ETUDE_API etude_status etude_tensor_maximum(etude_context *context, etude_tensor *a,
                                            etude_tensor *b, etude_tensor **out);

/** Gives bools. */
ETUDE_API etude_status etude_tensor_less(etude_context *context, etude_tensor *a, etude_tensor *b,
                                         etude_tensor **out);

/** x * factor + offset. */
ETUDE_API etude_status etude_tensor_scale(etude_context *context, etude_tensor *x, double factor,
                                          double offset, etude_tensor **out);

ETUDE_API etude_status etude_tensor_abs(etude_context *context, etude_tensor *x,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_exp(etude_context *context, etude_tensor *x,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_log(etude_context *context, etude_tensor *x,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_sqrt(etude_context *context, etude_tensor *x,
                                         etude_tensor **out);
ETUDE_API etude_status etude_tensor_tanh(etude_context *context, etude_tensor *x,
                                         etude_tensor **out);
ETUDE_API etude_status etude_tensor_sigmoid(etude_context *context, etude_tensor *x,
                                            etude_tensor **out);
ETUDE_API etude_status etude_tensor_relu(etude_context *context, etude_tensor *x,
                                         etude_tensor **out);
ETUDE_API etude_status etude_tensor_gelu(etude_context *context, etude_tensor *x,
                                         etude_tensor **out);
ETUDE_API etude_status etude_tensor_silu(etude_context *context, etude_tensor *x,
                                         etude_tensor **out);

ETUDE_API etude_status etude_tensor_cast(etude_context *context, etude_tensor *x, etude_dtype dtype,
                                         etude_tensor **out);

/** Writes in place, without a gradient. */
ETUDE_API etude_status etude_tensor_assign(etude_context *context, etude_tensor *target,
                                           etude_tensor *source);

/* Shapes. The first three share x's elements where they can. */

/** One size may be -1. */
ETUDE_API etude_status etude_tensor_reshape(etude_context *context, etude_tensor *x, int rank,
                                            const int64_t *shape, etude_tensor **out);
ETUDE_API etude_status etude_tensor_transpose(etude_context *context, etude_tensor *x, int first,
                                              int second, etude_tensor **out);
ETUDE_API etude_status etude_tensor_narrow(etude_context *context, etude_tensor *x, int axis,
                                           int64_t start, int64_t count, etude_tensor **out);
ETUDE_API etude_status etude_tensor_cat(etude_context *context, etude_tensor *const *pieces,
                                        size_t count, int axis, etude_tensor **out);

/* Reductions, which drop their axis. */

enum { ETUDE_EVERY_AXIS = ETUDE_MAX_RANK };

ETUDE_API etude_status etude_tensor_sum(etude_context *context, etude_tensor *x, int axis,
                                        etude_tensor **out);
ETUDE_API etude_status etude_tensor_mean(etude_context *context, etude_tensor *x, int axis,
                                         etude_tensor **out);

/** Along one axis. */
ETUDE_API etude_status etude_tensor_argmax(etude_context *context, etude_tensor *x, int axis,
                                           etude_tensor **out);

/* Layers, with PyTorch's shapes of weights. A bias, and a norm's weight, may be NULL. */

ETUDE_API etude_status etude_tensor_matmul(etude_context *context, etude_tensor *a, etude_tensor *b,
                                           etude_tensor **out);
ETUDE_API etude_status etude_tensor_linear(etude_context *context, etude_tensor *x,
                                           etude_tensor *weight, etude_tensor *bias,
                                           etude_tensor **out);
ETUDE_API etude_status etude_tensor_conv2d(etude_context *context, etude_tensor *x,
                                           etude_tensor *weight, etude_tensor *bias, int stride,
                                           int padding, etude_tensor **out);
ETUDE_API etude_status etude_tensor_max_pool2d(etude_context *context, etude_tensor *x, int window,
                                               int stride, etude_tensor **out);
ETUDE_API etude_status etude_tensor_embedding(etude_context *context, etude_tensor *ids,
                                              etude_tensor *weight, etude_tensor **out);
ETUDE_API etude_status etude_tensor_layer_norm(etude_context *context, etude_tensor *x,
                                               etude_tensor *weight, etude_tensor *bias, double eps,
                                               etude_tensor **out);
ETUDE_API etude_status etude_tensor_softmax(etude_context *context, etude_tensor *x, int axis,
                                            etude_tensor **out);

/* Losses, each a mean. */

ETUDE_API etude_status etude_tensor_mse_loss(etude_context *context, etude_tensor *x,
                                             etude_tensor *target, etude_tensor **out);

/** The target holds labels, of which -100 is ignored, or has the shape of the logits. */
ETUDE_API etude_status etude_tensor_cross_entropy(etude_context *context, etude_tensor *logits,
                                                  etude_tensor *target, etude_tensor **out);

/* Gradients. */

/** For a float tensor that no operator with a gradient has made. */
ETUDE_API etude_status etude_tensor_set_requires_grad(etude_context *context, etude_tensor *x,
                                                      bool wanted);

/** Adds the gradients of a loss, which has one element, to those of the tensors that require one.
 */
ETUDE_API etude_status etude_tensor_backward(etude_context *context, etude_tensor *loss);

/** Borrowed until the next backward or step. NULL if there is none. */
ETUDE_API etude_tensor *etude_tensor_grad(const etude_tensor *x);

/** A view through which no gradient flows. */
ETUDE_API etude_status etude_tensor_detach(etude_context *context, etude_tensor *x,
                                           etude_tensor **out);

/** While this is off, operators keep nothing for a gradient. Returns how it was. */
ETUDE_API bool etude_set_grad_enabled(etude_context *context, bool enabled);

/* Optimizers. */

typedef struct etude_optimizer_options {
  size_t size;
  const char *name; /* "SGD", the default, "Adam", "AdamW", "RAdam" or "RMSprop" */
  double lr;        /* 0.001 by default */
  double weight_decay, momentum;
  double beta1, beta2, eps; /* 0.9, 0.999 and 1e-8; RMSprop takes beta2 for its alpha of 0.99 */
} etude_optimizer_options;

/** Retains the parameters, which are distinct and require gradients. */
ETUDE_API etude_status etude_optimizer_new(etude_context *context,
                                           const etude_optimizer_options *options,
                                           etude_tensor *const *parameters, size_t count,
                                           etude_optimizer **out);

ETUDE_API etude_status etude_optimizer_set_lr(etude_context *context, etude_optimizer *optimizer,
                                              double lr);

/** Updates the parameters, and clears their gradients. If one of those is not finite, nothing is
 *  updated, and the next read reports it. */
ETUDE_API etude_status etude_optimizer_step(etude_context *context, etude_optimizer *optimizer);

ETUDE_API void etude_optimizer_release(etude_context *context, etude_optimizer *optimizer);

#endif
