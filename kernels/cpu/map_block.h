/* The form in which element-wise functions take their operands. */
#ifndef ETUDE_CPU_MAP_BLOCK_H
#define ETUDE_CPU_MAP_BLOCK_H

#include "catalog.h"

#include <stdbool.h>
#include <stdint.h>

enum { ETUDE_MAP_INPUTS = 3 };

typedef struct etude_map_input {
  const void *first;
  int64_t line; /* elements from one line to the next */
  bool repeats; /* each line is one element, over and over */
} etude_map_input;

/** Lines of contiguous elements, all float32 or all int64. Truth is 0 or 1 in that type. Inputs
 *  that the function lacks are readable all the same. */
typedef struct etude_map_block {
  void *y;
  int64_t y_line;
  etude_map_input in[ETUDE_MAP_INPUTS];
  int64_t lines, width;
} etude_map_block;

typedef void etude_map_loop(const etude_map_block *block);

/** NULL for the functions that take only floats. */
extern etude_map_loop *const etude_integer_loops[ETUDE_MAP_COUNT];

#endif
