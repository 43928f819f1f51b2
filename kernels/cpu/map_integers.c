/* Element-wise functions of int64. They serve labels, masks and counts, so plain loops will do. */
#include "cpu/map_block.h"

static inline int64_t element(etude_map_input input, int64_t line, int64_t i) {
  return ((const int64_t *)input.first)[line * input.line + (input.repeats ? 0 : i)];
}

/* Defines the loop for an expression of a, b and c. */
#define LOOP(name, expression)                                                                     \
  static void name(const etude_map_block *given) {                                                 \
    const etude_map_block block = *given;                                                          \
    for (int64_t line = 0; line < block.lines; line++) {                                           \
      int64_t *y = (int64_t *)block.y + line * block.y_line;                                       \
      for (int64_t i = 0; i < block.width; i++) {                                                  \
        const int64_t a = element(block.in[0], line, i);                                           \
        const int64_t b = element(block.in[1], line, i);                                           \
        const int64_t c = element(block.in[2], line, i);                                           \
        (void)b, (void)c;                                                                          \
        y[i] = (int64_t)(expression);                                                              \
      }                                                                                            \
    }                                                                                              \
  }

static inline int64_t negated(int64_t a) {
  return (int64_t)(0 - (uint64_t)a);
}

static inline int64_t lower(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t higher(int64_t a, int64_t b) {
  return a > b ? a : b;
}

/* C's division rounds towards zero, and traps on INT64_MIN / -1. */
static inline int64_t floored_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return negated(a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t floored_remainder(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

LOOP(map_copy, a)
LOOP(map_neg, negated(a))
LOOP(map_abs, a < 0 ? negated(a) : a)
LOOP(map_sign, (a > 0) - (a < 0))
LOOP(map_relu, higher(a, 0))
LOOP(map_add, (uint64_t)a + (uint64_t)b)
LOOP(map_sub, (uint64_t)a - (uint64_t)b)
LOOP(map_mul, ((uint64_t)a * (uint64_t)b))
LOOP(map_floor_div, floored_quotient(a, b))
LOOP(map_mod, floored_remainder(a, b))
LOOP(map_minimum, lower(a, b))
LOOP(map_maximum, higher(a, b))
LOOP(map_clamp, lower(higher(a, b), c))
LOOP(map_where, a ? b : c)
LOOP(map_eq, a == b)
LOOP(map_ne, a != b)
LOOP(map_lt, a < b)
LOOP(map_le, a <= b)

etude_map_loop *const etude_integer_loops[ETUDE_MAP_COUNT] = {
    [ETUDE_MAP_COPY] = map_copy,
    [ETUDE_MAP_NEG] = map_neg,
    [ETUDE_MAP_ABS] = map_abs,
    [ETUDE_MAP_SIGN] = map_sign,
    [ETUDE_MAP_RELU] = map_relu,
    [ETUDE_MAP_ADD] = map_add,
    [ETUDE_MAP_SUB] = map_sub,
    [ETUDE_MAP_MUL] = map_mul,
    [ETUDE_MAP_FLOOR_DIV] = map_floor_div,
    [ETUDE_MAP_MOD] = map_mod,
    [ETUDE_MAP_MINIMUM] = map_minimum,
    [ETUDE_MAP_MAXIMUM] = map_maximum,
    [ETUDE_MAP_CLAMP] = map_clamp,
    [ETUDE_MAP_WHERE] = map_where,
    [ETUDE_MAP_EQ] = map_eq,
    [ETUDE_MAP_NE] = map_ne,
    [ETUDE_MAP_LT] = map_lt,
    [ETUDE_MAP_LE] = map_le,
};
