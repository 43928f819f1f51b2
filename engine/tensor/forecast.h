#ifndef ETUDE_TENSOR_FORECAST_H
#define ETUDE_TENSOR_FORECAST_H

#include "tensor/tensor.h"

/** Tells the most device memory that running the tape would take, stored tensors included, and then
 *  throws the tape away. What it was to compute is lost. */
etude_status etude_tape_forecast(etude_context *ctx, size_t *bytes);

#endif
