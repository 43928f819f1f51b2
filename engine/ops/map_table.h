/* The element-wise functions: their names, types and gradients. */
#ifndef ETUDE_OPS_MAP_TABLE_H
#define ETUDE_OPS_MAP_TABLE_H

#include "tensor/op.h"

typedef enum etude_map_domain {
  ETUDE_OVER_ANY_TYPE,
  ETUDE_OVER_NUMBERS, /* all but bool */
  ETUDE_OVER_FLOATS,  /* other types become float32 */
  ETUDE_COMPARES,     /* any type, giving bool */
} etude_map_domain;

typedef struct etude_map_entry {
  etude_op op;
  etude_map_domain domain;
} etude_map_entry;

extern const etude_map_entry etude_map_table[ETUDE_MAP_COUNT];

#endif
