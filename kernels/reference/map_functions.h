/* The element-wise functions, on single values. Private to this folder. */
#ifndef ETUDE_REFERENCE_MAP_FUNCTIONS_H
#define ETUDE_REFERENCE_MAP_FUNCTIONS_H

#include "catalog.h"

#include <stdint.h>

/** A function's inputs. Those that it does not take are 0. */
typedef struct reals {
  double a, b, c;
} reals;

typedef struct integers {
  int64_t a, b, c;
} integers;

typedef double real_function(reals in);
typedef int64_t integer_function(integers in);

/** NULL for COPY, which computes nothing. */
extern real_function *const etude_reference_real_functions[ETUDE_MAP_COUNT];

/** NULL also for the functions of floats alone. */
extern integer_function *const etude_reference_integer_functions[ETUDE_MAP_COUNT];

#endif
