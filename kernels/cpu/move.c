#include "cpu/move.h"

#include "cpu/planning.h"

#include <string.h>

enum {
  QUAD = 4,
  STRIP = 16, /* columns transposed together: a cache line of each line that is written */
  SHORT_BYTES = 32,
};

typedef uint32_t quad __attribute__((vector_size(4 * QUAD)));

/* Picks from the eight lanes of a and b. */
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif

/* Inlined with a constant size, so that each memcpy is one instruction. */
static inline __attribute__((always_inline)) void move_each(char *to, const char *from,
                                                            etude_movement move, int64_t bytes) {
  for (int64_t line = 0; line < move.lines; line++) {
    char *target = to + line * move.to.line * bytes;
    const char *source = from + line * move.from.line * bytes;
    if (move.from.step == 0 && move.to.step == 1) {
      uint64_t value = 0;
      memcpy(&value, source, (size_t)bytes);
      for (int64_t i = 0; i < move.width; i++) memcpy(target + i * bytes, &value, (size_t)bytes);
      continue;
    }
    for (int64_t i = 0; i < move.width; i++)
      memmove(target + i * move.to.step * bytes, source + i * move.from.step * bytes,
              (size_t)bytes);
  }
}

static void move_elements(char *to, const char *from, etude_movement move) {
  if (move.element_bytes == 1)
    move_each(to, from, move, 1);
  else if (move.element_bytes == 2)
    move_each(to, from, move, 2);
  else if (move.element_bytes == 4)
    move_each(to, from, move, 4);
  else
    move_each(to, from, move, 8);
}

static inline void transpose_quads(uint32_t *to, int64_t to_line, const uint32_t *from,
                                   int64_t from_step) {
  quad in[QUAD];
  for (int i = 0; i < QUAD; i++) memcpy(&in[i], from + i * from_step, sizeof(quad));
  const quad low01 = SHUFFLE(in[0], in[1], 0, 4, 1, 5);
  const quad low23 = SHUFFLE(in[2], in[3], 0, 4, 1, 5);
  const quad high01 = SHUFFLE(in[0], in[1], 2, 6, 3, 7);
  const quad high23 = SHUFFLE(in[2], in[3], 2, 6, 3, 7);
  const quad out[QUAD] = {
      SHUFFLE(low01, low23, 0, 1, 4, 5),
      SHUFFLE(low01, low23, 2, 3, 6, 7),
      SHUFFLE(high01, high23, 0, 1, 4, 5),
      SHUFFLE(high01, high23, 2, 3, 6, 7),
  };
  for (int i = 0; i < QUAD; i++) memcpy(to + i * to_line, &out[i], sizeof(quad));
}

static void transpose_words(uint32_t *to, const uint32_t *from, etude_movement move) {
  for (int64_t strip = 0; strip < move.width; strip += STRIP) {
    const int64_t end = etude_least(strip + STRIP, move.width);
    for (int64_t next = 0; next < move.lines; next += QUAD) {
      /* A last, short square is moved back to overlap the one before it. */
      const int64_t line = etude_least(next, move.lines - QUAD);
      for (int64_t i = strip; i < end; i += QUAD) {
        const int64_t column = etude_least(i, move.width - QUAD);
        transpose_quads(to + line * move.to.line + column, move.to.line,
                        from + line + column * move.from.step, move.from.step);
      }
    }
  }
}

static etude_movement with_axes_swapped(etude_movement move) {
  return (etude_movement){
      .to = {move.to.step, move.to.line},
      .from = {move.from.step, move.from.line},
      .lines = move.width,
      .width = move.lines,
      .element_bytes = move.element_bytes,
  };
}

void etude_move(void *to, const void *from, const etude_movement *movement) {
  const etude_movement move = *movement;
  const int64_t bytes = (int64_t)move.element_bytes;
  if (move.to.step == 1 && move.from.step == 1 && move.width * bytes >= SHORT_BYTES) {
    for (int64_t line = 0; line < move.lines; line++)
      memmove((char *)to + line * move.to.line * bytes,
              (const char *)from + line * move.from.line * bytes, (size_t)(move.width * bytes));
  } else if (bytes == sizeof(uint32_t) && move.to.step == 1 && move.from.line == 1 &&
             move.from.step > 1 && move.lines >= QUAD && move.width >= QUAD) {
    transpose_words(to, from, move);
  } else if (move.width < QUAD && move.lines > move.width) {
    move_elements(to, from, with_axes_swapped(move));
  } else {
    move_elements(to, from, move);
  }
}
