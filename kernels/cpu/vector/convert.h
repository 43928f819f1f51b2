/* Conversions of contiguous elements, by the rules of base/dtype.h. */
#ifndef ETUDE_CPU_CONVERT_H
#define ETUDE_CPU_CONVERT_H

#include "base/dtype.h"
#include "cpu/vector/simd.h"

typedef void etude_converter(void *restrict to, const void *restrict from, int64_t count);

/** Serves conversions to or from float32, and those of int64 to or from the other integers and
 *  float64. NULL for the rest, and for equal types. */
etude_converter *ETUDE_ISA_NAME(converter)(etude_dtype to, etude_dtype from);

#endif
