/* What attention does between its products, to one tile of queries and all the keys that they may
 * see. Each tile is a row-major [heads, queries, keys]. */
#ifndef ETUDE_CUDA_OPERATORS_ATTENTION_WEIGHTS_CUH
#define ETUDE_CUDA_OPERATORS_ATTENTION_WEIGHTS_CUH

#include "cuda/device/dropping.cuh"
#include "cuda/operators/matrices.cuh"

namespace etude_cuda {

/** Heads are counted through the whole batch. */
struct attention_tile {
  int64_t first_head, heads, first_query, queries;
  int64_t keys; /* padded */
};

/** Products and statistics are in float32 or float64, and the rest in the operands' type. */
struct weighing {
  attention_tile tile;
  rows shape; /* set by the functions below */
  int64_t heads, queries, keys, is_causal;
  const uint8_t *mask;
  const void *slopes;
  void *log_sum_exp;
  double scale;
  dropping dropout;
  array products, weights; /* q k^T, and the weights after dropout */

  /* Of the gradient alone. */
  array dweights, dproducts; /* dy v^T, and the gradient of q k^T */
  matrices y, dy;
};

/** Writes the weights and the log-sum-exp. */
void weigh(etude_cuda_job *job, weighing p);

/** Writes the weights again, and dproducts. */
void weigh_backward(etude_cuda_job *job, weighing p);

} // namespace etude_cuda

#endif
