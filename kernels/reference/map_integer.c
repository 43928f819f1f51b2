#include "reference/kernel.h"
#include "reference/map_functions.h"

static int64_t negate(integers in) {
  return wrapping_multiply(in.a, -1);
}

static int64_t absolute(integers in) {
  return in.a < 0 ? negate(in) : in.a;
}

static int64_t sign(integers in) {
  return (in.a > 0) - (in.a < 0);
}

static int64_t relu(integers in) {
  return in.a < 0 ? 0 : in.a;
}

static int64_t add(integers in) {
  return wrapping_add(in.a, in.b);
}

static int64_t subtract(integers in) {
  return wrapping_add(in.a, wrapping_multiply(in.b, -1));
}

static int64_t multiply(integers in) {
  return wrapping_multiply(in.a, in.b);
}

/* C's division rounds towards zero, and traps on INT64_MIN / -1. */
static int64_t floor_divide(integers in) {
  if (in.b == 0) return 0;
  if (in.b == -1) return negate(in);
  const bool rounded_up = in.a % in.b != 0 && (in.a < 0) != (in.b < 0);
  return in.a / in.b - rounded_up;
}

static int64_t modulo(integers in) {
  if (in.b == 0 || in.b == -1) return 0;
  const int64_t rest = in.a % in.b;
  return rest != 0 && (rest < 0) != (in.b < 0) ? rest + in.b : rest;
}

static int64_t minimum(integers in) {
  return in.a < in.b ? in.a : in.b;
}

static int64_t maximum(integers in) {
  return in.a > in.b ? in.a : in.b;
}

static int64_t clamp(integers in) {
  return minimum((integers){.a = maximum(in), .b = in.c});
}

static int64_t where(integers in) {
  return in.a ? in.b : in.c;
}

static int64_t equal(integers in) {
  return in.a == in.b;
}

static int64_t not_equal(integers in) {
  return in.a != in.b;
}

static int64_t less(integers in) {
  return in.a < in.b;
}

static int64_t less_or_equal(integers in) {
  return in.a <= in.b;
}

integer_function *const etude_reference_integer_functions[ETUDE_MAP_COUNT] = {
    [ETUDE_MAP_NEG] = negate,       [ETUDE_MAP_ABS] = absolute,
    [ETUDE_MAP_SIGN] = sign,        [ETUDE_MAP_RELU] = relu,
    [ETUDE_MAP_ADD] = add,          [ETUDE_MAP_SUB] = subtract,
    [ETUDE_MAP_MUL] = multiply,     [ETUDE_MAP_FLOOR_DIV] = floor_divide,
    [ETUDE_MAP_MOD] = modulo,       [ETUDE_MAP_MINIMUM] = minimum,
    [ETUDE_MAP_MAXIMUM] = maximum,  [ETUDE_MAP_CLAMP] = clamp,
    [ETUDE_MAP_WHERE] = where,      [ETUDE_MAP_EQ] = equal,
    [ETUDE_MAP_NE] = not_equal,     [ETUDE_MAP_LT] = less,
    [ETUDE_MAP_LE] = less_or_equal,
};
