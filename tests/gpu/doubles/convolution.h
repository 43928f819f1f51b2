/* A convolution as cuDNN was told of it, and its plain computation. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_CONVOLUTION_H
#define ETUDE_TESTS_GPU_DOUBLES_CONVOLUTION_H

#include "gpu/doubles/doubles.h"

#include <library_types.h>

enum { DOUBLES_X, DOUBLES_W, DOUBLES_Y, DOUBLES_OPERANDS };
enum { DOUBLES_AXES = 4, DOUBLES_SIDES = 2 };

/** Its sizes are in N, C, H, W order. */
typedef struct doubles_tensor {
  cudaDataType_t type;
  int64_t sizes[DOUBLES_AXES], strides[DOUBLES_AXES], id, alignment;
  void *address;
} doubles_tensor;

typedef struct doubles_geometry {
  int64_t stride[DOUBLES_SIDES], padding[DOUBLES_SIDES], dilation[DOUBLES_SIDES];
  bool flips; /* a true convolution, and not a cross-correlation */
} doubles_geometry;

typedef struct doubles_convolution {
  doubles_tensor of[DOUBLES_OPERANDS];
  doubles_geometry by;
  int written;
  double alpha, beta;
  bool uses_tensor_cores;
  void *workspace;
  int64_t workspace_bytes;
} doubles_convolution;

/** Checks its memory, and queues it. */
cudaError_t doubles_convolve(cudaStream_t stream, const doubles_convolution *conv);

#endif
