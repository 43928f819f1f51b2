/* Copies that lay a matrix out as `multiply` reads it. */
#ifndef ETUDE_CPU_PRODUCTS_PACK_H
#define ETUDE_CPU_PRODUCTS_PACK_H

#include "cpu/vector/simd.h"

typedef struct strided_matrix {
  const float *first;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
} strided_matrix;

/** Copies a matrix into rows that lie `stride` apart, and writes nothing between them. */
void ETUDE_ISA_NAME(copy_matrix)(float *to, int64_t stride, const strided_matrix *from);

/** Copies a matrix into adjacent rows, each filled out to whole vectors with harmless values. */
void ETUDE_ISA_NAME(pack)(float *to, const strided_matrix *from);

#endif
