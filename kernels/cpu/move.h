/* Copies of strided elements, bit for bit. */
#ifndef ETUDE_CPU_MOVE_H
#define ETUDE_CPU_MOVE_H

#include <stddef.h>
#include <stdint.h>

/** Element j of line i is `i * line + j * step` elements past the first. */
typedef struct etude_spacing {
  int64_t line, step;
} etude_spacing;

typedef struct etude_movement {
  etude_spacing to, from;
  int64_t lines, width;
  size_t element_bytes;
} etude_movement;

/** The two sides are the very same elements, or do not overlap. */
void etude_move(void *to, const void *from, const etude_movement *movement);

#endif
