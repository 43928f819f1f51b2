/* Where the operators, in CUDA C++, meet the host's side of the back end, in C.
 *
 * An operator is one function that takes workspace and queues calls. It runs once when its task is
 * prepared, only to measure, and then at each launch. After a failure a job queues nothing more. */
#ifndef ETUDE_CUDA_JOB_H
#define ETUDE_CUDA_JOB_H

#ifdef __cplusplus
extern "C" {
#endif

#include "backend.h"

typedef struct etude_cuda_device etude_cuda_device;

enum {
  ETUDE_CUDA_SCRATCH_BYTES = 32 << 20, /* as much as cuBLASLt asks for on Hopper */
  ETUDE_CUDA_MAX_PARAMETER_BYTES = 4096,
};

/** On the device, and all zero while there is no fault. */
typedef struct etude_cuda_gate {
  int is_closed;
  int first_not_finite; /* of the tensors that are checked together, counted from the last */
} etude_cuda_gate;

/** The kernel that closes the gate writes the report, which is in the host's memory and so needs
 *  no copy. */
typedef struct etude_cuda_fault_flag {
  etude_cuda_gate *gate;
  etude_fault *report;
} etude_cuda_fault_flag;

typedef struct etude_cuda_job {
  etude_cuda_device *device;
  etude_cuda_fault_flag fault;
  char *scratch;   /* device memory whose values last until another operator's call */
  char *workspace; /* NULL while measuring */
  size_t workspace_taken;
  etude_status status;
} etude_cuda_job;

/** Aligned workspace. While measuring, an address that only looks like it. */
char *etude_cuda_take(etude_cuda_job *job, size_t bytes);

/** A kernel's one parameter is a struct without padding, so that its bytes can be compared. */
void etude_cuda_queue_kernel(etude_cuda_job *job, const void *kernel, int64_t blocks, int threads,
                             const void *parameters, size_t bytes);

/** If the call `back` places before the last one queued is of this kernel, returns its parameters,
 *  which may still be changed. Otherwise NULL. */
void *etude_cuda_queued_parameters(etude_cuda_job *job, size_t back, const void *kernel);

/** Changes the number of blocks of the call at that place. */
void etude_cuda_resize_queued(etude_cuda_job *job, size_t back, int64_t blocks);

/** Each of a batch of matrices, whose rows or else whose columns are contiguous. In elements. */
typedef struct etude_cuda_matrix {
  int64_t by_columns, leading_stride, batch_stride;
} etude_cuda_matrix;

/** y = a b + bias, or y += a b, for a [rows, depth], b [depth, columns], and y by rows. No size is
 *  0, and there are under 2^16 batches. y has the type of a and b, or else is float32 where they
 * have 16 bits. */
typedef struct etude_cuda_product_shape {
  int64_t batches, rows, columns, depth;
  etude_dtype operand_type, result_type;
  etude_cuda_matrix a, b, y;
  int64_t accumulates;
} etude_cuda_product_shape;

typedef struct etude_cuda_product {
  etude_cuda_product_shape shape;
  const void *a, *b, *bias; /* the bias may be NULL */
  void *y;
} etude_cuda_product;

/** False if cuBLASLt cannot add this bias itself. Then nothing is queued, and nothing has failed.
 */
bool etude_cuda_queue_product(etude_cuda_job *job, const etude_cuda_product *product);

/** The sizes are those of the forward pass, in N, C, H, W order. None is 0. */
typedef struct etude_cuda_conv_shape {
  etude_kernel kernel; /* one of the three, which decides the operand that is written */
  etude_dtype dtype;
  int64_t x[4], w[4], y[4];
  int64_t stride[2], padding[2], dilation[2];
} etude_cuda_conv_shape;

typedef struct etude_cuda_conv {
  etude_cuda_conv_shape shape;
  void *x, *w, *y;
} etude_cuda_conv;

void etude_cuda_queue_conv(etude_cuda_job *job, const etude_cuda_conv *conv);

/* The operators' side. */

int etude_cuda_fuse(const etude_task *tasks, int count);
void etude_cuda_run(etude_cuda_job *job, const etude_task *tasks, const etude_arguments *arguments,
                    int count);

#ifdef __cplusplus
}
#endif

#endif
