/* Element-wise functions of float32. */
#ifndef ETUDE_CPU_MAP_FLOATS_H
#define ETUDE_CPU_MAP_FLOATS_H

#include "cpu/map_block.h"
#include "cpu/vector/simd.h"

typedef struct etude_float_function {
  etude_map_loop *loop;
  int cycles; /* roughly, for each vector */
} etude_float_function;

extern const etude_float_function ETUDE_ISA_NAME(float_functions)[ETUDE_MAP_COUNT];

#endif
