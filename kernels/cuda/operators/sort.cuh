/* A stable sort of each of a tensor's lines. */
#ifndef ETUDE_CUDA_OPERATORS_SORT_CUH
#define ETUDE_CUDA_OPERATORS_SORT_CUH

#include "cuda/operators/operators.cuh"

namespace etude_cuda {

/** The key rises as the element does. */
struct alignas(16) sorted_entry {
  uint64_t key;
  int64_t position;
};

INLINE uint64_t key_of_integer(int64_t value) {
  return uint64_t(value) ^ uint64_t(1) << 63;
}

/** How many of these sorted entries have a smaller key. */
INLINE int64_t count_below(const sorted_entry *entries, int64_t count, uint64_t key) {
  int64_t below = 0;
  while (below < count) {
    const int64_t middle = (below + count) / 2;
    if (entries[middle].key < key)
      below = middle + 1;
    else
      count = middle;
  }
  return below;
}

struct lines {
  array x;
  int64_t count, length, stride;
  walk to_line;
};

/** Returns [count, length] entries in the workspace, and writes their positions to `order` unless
 *  that is null. */
const sorted_entry *sort_lines(etude_cuda_job *job, const lines &input, bool descending,
                               int64_t *order);

} // namespace etude_cuda

#endif
