/* Loops over the channels of a pixel, as many at a time as the registers hold sums for. */
#ifndef ETUDE_CPU_PRODUCTS_CHANNEL_BLOCKS_H
#define ETUDE_CPU_PRODUCTS_CHANNEL_BLOCKS_H

#include "cpu/vector/lanes.h"

enum { MOST_VECTORS = 8 };

/** Channels whose sums stay in registers. Only a block of one vector may have lanes to spare. */
typedef struct block {
  int64_t first;
  int vectors, lanes;
} block;

/** Runs a body on each block of the channels, with its size as a constant. */
#define FOR_EACH_BLOCK(channels, ...)                                                              \
  do {                                                                                             \
    int64_t done = 0;                                                                              \
    BLOCKS_OF(MOST_VECTORS, LANES, channels, __VA_ARGS__);                                         \
    BLOCKS_OF(4, LANES, channels, __VA_ARGS__);                                                    \
    BLOCKS_OF(2, LANES, channels, __VA_ARGS__);                                                    \
    BLOCKS_OF(1, LANES, channels, __VA_ARGS__);                                                    \
    if (done < (channels)) BLOCKS_OF(1, (int)((channels) % LANES), channels, __VA_ARGS__);         \
  } while (0)

#define BLOCKS_OF(vectors, lanes, channels, ...)                                                   \
  for (; done + (int64_t)(vectors) * (lanes) <= (channels); done += (int64_t)(vectors)*LANES) {    \
    const block part = {done, vectors, lanes};                                                     \
    __VA_ARGS__;                                                                                   \
  }

#define FOR_EACH_SUM(v, part)                                                                      \
  _Pragma("GCC unroll 8") for (int64_t v = 0; (v) < (part).vectors; (v)++)

ETUDE_INLINE void add_products(floats *sums, const float *a, const float *b, block part) {
  FOR_EACH_SUM(v, part) {
    sums[v] = multiply_add(load_lanes(a + v * LANES, part.lanes),
                           load_lanes(b + v * LANES, part.lanes), sums[v]);
  }
}

#endif
