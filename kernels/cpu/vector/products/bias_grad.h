/* The gradient of a convolution's bias, for kernels whose products do not yield it. */
#ifndef ETUDE_CPU_PRODUCTS_BIAS_GRAD_H
#define ETUDE_CPU_PRODUCTS_BIAS_GRAD_H

#include "cpu/stage.h"
#include "cpu/vector/simd.h"

/** Adds `count` channels of each pixel to `sums`. Pixels lie `stride` floats apart. */
void ETUDE_ISA_NAME(add_pixels)(float *sums, const float *dy, int64_t pixels, int64_t count,
                                int64_t stride);

/** Writes a weight gradient's output 1, on the threads. */
void ETUDE_ISA_NAME(run_bias_grad)(const etude_stage_call *call);

#endif
