#include "cpu/vector/map_floats.h"

#include "cpu/vector/elementary.h"

/* One line of an input. One that repeats is read from a vector of copies, without moving on. */
typedef struct line_reader {
  const float *first;
  int64_t offset_mask;
} line_reader;

ETUDE_INLINE line_reader open_line(const etude_map_input *input, int64_t line, float *copies) {
  const float *first = (const float *)input->first + line * input->line;
  if (!input->repeats) return (line_reader){first, -1};
  store(copies, splat(*first));
  return (line_reader){copies, 0};
}

ETUDE_INLINE floats read_line(line_reader reader, int64_t at, int lanes) {
  return load_lanes(reader.first + (at & reader.offset_mask), lanes);
}

/* Defines the loop for an expression of the first `inputs` among a, b and c. */
#define LOOP(name, inputs, expression)                                                             \
  ETUDE_INLINE floats name##_of(floats a, floats b, floats c) {                                    \
    (void)b, (void)c;                                                                              \
    return expression;                                                                             \
  }                                                                                                \
  static void name(const etude_map_block *block) {                                                 \
    for (int64_t line = 0; line < block->lines; line++) {                                          \
      float copies[ETUDE_MAP_INPUTS][LANES];                                                       \
      const line_reader a = open_line(&block->in[0], line, copies[0]);                             \
      const line_reader b = (inputs) > 1 ? open_line(&block->in[1], line, copies[1]) : a;          \
      const line_reader c = (inputs) > 2 ? open_line(&block->in[2], line, copies[2]) : a;          \
      float *y = (float *)block->y + line * block->y_line;                                         \
      FOR_EACH_VECTOR(block->width, {                                                              \
        const floats result =                                                                      \
            name##_of(read_line(a, at, lanes), read_line(b, at, lanes), read_line(c, at, lanes));  \
        store_lanes(y + at, result, lanes);                                                        \
      });                                                                                          \
    }                                                                                              \
  }

ETUDE_INLINE floats truth(ints mask) {
  return zero_unless(mask, splat(1));
}

/* In float32, a quotient just below an integer could round up to it. */
static floats floored_quotient(floats a, floats b) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = (float)floor((double)a[lane] / b[lane]);
  return a;
}

static floats floored_remainder(floats a, floats b) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = fmodf(a[lane], b[lane]);
  return choose((a != 0) & ((a < 0) != (b < 0)), a + b, a);
}

/* The exponents that models use have short forms; the C library does the rest. */
ETUDE_INLINE floats power(floats a, floats b) {
  const ints is_whole = (b == 0) | (b == 1) | (b == 2) | (b == 3);
  const floats square = a * a;
  floats y = choose(b < 2, choose(b == 0, splat(1), a), choose(b == 2, square, square * a));
  if (!any_lane(~is_whole)) return y;

  const ints is_root = (magnitude(b) == 0.5F) & (a > 0);
  const floats root = square_root(a);
  y = choose(is_root, choose(b < 0, 1 / root, root), y);
  const ints is_general = ~(is_whole | is_root);
  if (!any_lane(is_general)) return y;
  for (int lane = 0; lane < LANES; lane++)
    if (is_general[lane]) y[lane] = powf(a[lane], b[lane]);
  return y;
}

ETUDE_INLINE floats silu_slope(floats x) {
  const logistic_point gate = logistic(x);
  return multiply_add(x, gate.slope, gate.value);
}

ETUDE_INLINE floats gelu_slope(floats x) {
  const floats height = bell(x);
  const floats density = height * (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
  return multiply_add(x, density, normal_distribution(x, height));
}

/* The approximate GELU is x * logistic(x * (GELU_LINEAR + GELU_CUBIC * x^2)). */
#define GELU_LINEAR ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC ((float)(M_2_SQRTPI * M_SQRT2 * 0.044715))

ETUDE_INLINE logistic_point gelu_gate(floats x) {
  return logistic(x * multiply_add(x * x, splat(GELU_CUBIC), splat(GELU_LINEAR)));
}

ETUDE_INLINE floats gelu_tanh_slope(floats x) {
  const logistic_point gate = gelu_gate(x);
  /* The gate is flat long before this bound, which keeps its slope of 0 from meeting infinity. */
  const floats square = smaller(splat(1e4F), x * x);
  const floats inner = multiply_add(square, splat(3 * GELU_CUBIC), splat(GELU_LINEAR));
  return multiply_add(x * gate.slope, inner, gate.value);
}

LOOP(map_copy, 1, a)
LOOP(map_neg, 1, -a)
LOOP(map_abs, 1, magnitude(a))
LOOP(map_sign, 1, truth(a > 0) - truth(a < 0))
LOOP(map_relu, 1, larger(splat(0), a))
LOOP(map_add, 2, a + b)
LOOP(map_sub, 2, a - b)
LOOP(map_mul, 2, (a * b))
LOOP(map_floor_div, 2, floored_quotient(a, b))
LOOP(map_mod, 2, floored_remainder(a, b))
LOOP(map_minimum, 2, minimum(a, b))
LOOP(map_maximum, 2, maximum(a, b))
LOOP(map_clamp, 3, minimum(maximum(a, b), c))
LOOP(map_where, 3, choose(a != 0, b, c))
LOOP(map_eq, 2, truth(a == b))
LOOP(map_ne, 2, truth(a != b))
LOOP(map_lt, 2, truth(a < b))
LOOP(map_le, 2, truth(a <= b))
LOOP(map_div, 2, a / b)
LOOP(map_pow, 2, power(a, b))
LOOP(map_sqrt, 1, square_root(a))
LOOP(map_exp, 1, exponential(a))
LOOP(map_log, 1, logarithm(a))
LOOP(map_sin, 1, sinusoid(a, 0))
LOOP(map_cos, 1, sinusoid(a, 1))
LOOP(map_floor, 1, floored(a))
LOOP(map_round, 1, rounded(a))
LOOP(map_tanh, 1, hyperbolic_tangent(a))
LOOP(map_sigmoid, 1, sigmoid(a))
LOOP(map_silu, 1, (a * logistic(a).value))
LOOP(map_gelu, 1, (a * normal_distribution(a, bell(a))))
LOOP(map_gelu_tanh, 1, (a * gelu_gate(a).value))
LOOP(map_leaky_relu, 2, choose(a > 0, a, (a * b)))
LOOP(map_relu_grad, 2, zero_unless(b > 0, a))
LOOP(map_tanh_grad, 2, (a * ((1 - b) * (1 + b))))
LOOP(map_sigmoid_grad, 2, (a * b * (1 - b)))
LOOP(map_silu_grad, 2, (a * silu_slope(b)))
LOOP(map_gelu_grad, 2, (a * gelu_slope(b)))
LOOP(map_gelu_tanh_grad, 2, (a * gelu_tanh_slope(b)))
LOOP(map_leaky_relu_grad, 3, choose(b > 0, a, (a * c)))

enum { LIGHT = 3, HEAVY = 20, SCALAR = 15 * LANES };

const etude_float_function ETUDE_ISA_NAME(float_functions)[ETUDE_MAP_COUNT] = {
    [ETUDE_MAP_COPY] = {map_copy, LIGHT},
    [ETUDE_MAP_NEG] = {map_neg, LIGHT},
    [ETUDE_MAP_ABS] = {map_abs, LIGHT},
    [ETUDE_MAP_SIGN] = {map_sign, LIGHT},
    [ETUDE_MAP_RELU] = {map_relu, LIGHT},
    [ETUDE_MAP_ADD] = {map_add, LIGHT},
    [ETUDE_MAP_SUB] = {map_sub, LIGHT},
    [ETUDE_MAP_MUL] = {map_mul, LIGHT},
    [ETUDE_MAP_FLOOR_DIV] = {map_floor_div, SCALAR},
    [ETUDE_MAP_MOD] = {map_mod, SCALAR},
    [ETUDE_MAP_MINIMUM] = {map_minimum, LIGHT},
    [ETUDE_MAP_MAXIMUM] = {map_maximum, LIGHT},
    [ETUDE_MAP_CLAMP] = {map_clamp, LIGHT},
    [ETUDE_MAP_WHERE] = {map_where, LIGHT},
    [ETUDE_MAP_EQ] = {map_eq, LIGHT},
    [ETUDE_MAP_NE] = {map_ne, LIGHT},
    [ETUDE_MAP_LT] = {map_lt, LIGHT},
    [ETUDE_MAP_LE] = {map_le, LIGHT},
    [ETUDE_MAP_DIV] = {map_div, LIGHT},
    [ETUDE_MAP_POW] = {map_pow, HEAVY},
    [ETUDE_MAP_SQRT] = {map_sqrt, LIGHT},
    [ETUDE_MAP_EXP] = {map_exp, HEAVY},
    [ETUDE_MAP_LOG] = {map_log, HEAVY},
    [ETUDE_MAP_SIN] = {map_sin, HEAVY},
    [ETUDE_MAP_COS] = {map_cos, HEAVY},
    [ETUDE_MAP_FLOOR] = {map_floor, LIGHT},
    [ETUDE_MAP_ROUND] = {map_round, LIGHT},
    [ETUDE_MAP_TANH] = {map_tanh, HEAVY},
    [ETUDE_MAP_SIGMOID] = {map_sigmoid, HEAVY},
    [ETUDE_MAP_SILU] = {map_silu, HEAVY},
    [ETUDE_MAP_GELU] = {map_gelu, HEAVY},
    [ETUDE_MAP_GELU_TANH] = {map_gelu_tanh, HEAVY},
    [ETUDE_MAP_LEAKY_RELU] = {map_leaky_relu, LIGHT},
    [ETUDE_MAP_RELU_GRAD] = {map_relu_grad, LIGHT},
    [ETUDE_MAP_TANH_GRAD] = {map_tanh_grad, LIGHT},
    [ETUDE_MAP_SIGMOID_GRAD] = {map_sigmoid_grad, LIGHT},
    [ETUDE_MAP_SILU_GRAD] = {map_silu_grad, HEAVY},
    [ETUDE_MAP_GELU_GRAD] = {map_gelu_grad, HEAVY},
    [ETUDE_MAP_GELU_TANH_GRAD] = {map_gelu_tanh_grad, HEAVY},
    [ETUDE_MAP_LEAKY_RELU_GRAD] = {map_leaky_relu_grad, LIGHT},
};
