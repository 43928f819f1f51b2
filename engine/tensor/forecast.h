#ifndef ETUDE_TENSOR_FORECAST_H
#define ETUDE_TENSOR_FORECAST_H

#include "tensor/tensor.h"

typedef struct etude_forecast {
  size_t
      bytes; /* the most device memory that running the tape would take, stored tensors included */
  size_t lent_bytes; /* that it would take besides, if its gradients existed already */
} etude_forecast;

/** Throws the tape away. What it was to compute is lost. */
etude_status etude_tape_forecast(etude_context *ctx, etude_forecast *out);

#endif
