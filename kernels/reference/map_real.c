#include "reference/map_functions.h"

#include <math.h>

static double negate(reals in) {
  return -in.a;
}

static double absolute(reals in) {
  return fabs(in.a);
}

/* 0 for NaN, as in PyTorch. */
static double sign(reals in) {
  return (in.a > 0) - (in.a < 0);
}

static double add(reals in) {
  return in.a + in.b;
}

static double subtract(reals in) {
  return in.a - in.b;
}

static double multiply(reals in) {
  return in.a * in.b;
}

static double divide(reals in) {
  return in.a / in.b;
}

static double floor_divide(reals in) {
  return floor(in.a / in.b);
}

static double modulo(reals in) {
  const double rest = fmod(in.a, in.b);
  return rest != 0 && (rest < 0) != (in.b < 0) ? rest + in.b : rest;
}

static double minimum(reals in) {
  return in.a < in.b || isnan(in.a) ? in.a : in.b;
}

static double maximum(reals in) {
  return in.a > in.b || isnan(in.a) ? in.a : in.b;
}

static double clamp(reals in) {
  return minimum((reals){.a = maximum(in), .b = in.c});
}

static double where(reals in) {
  return in.a != 0 ? in.b : in.c;
}

static double equal(reals in) {
  return in.a == in.b;
}

static double not_equal(reals in) {
  return in.a != in.b;
}

static double less(reals in) {
  return in.a < in.b;
}

static double less_or_equal(reals in) {
  return in.a <= in.b;
}

static double power(reals in) {
  return pow(in.a, in.b);
}

static double square_root(reals in) {
  return sqrt(in.a);
}

static double exponential(reals in) {
  return exp(in.a);
}

static double logarithm(reals in) {
  return log(in.a);
}

static double sine(reals in) {
  return sin(in.a);
}

static double cosine(reals in) {
  return cos(in.a);
}

static double round_down(reals in) {
  return floor(in.a);
}

static double round_to_nearest(reals in) {
  return nearbyint(in.a);
}

static double relu(reals in) {
  return in.a < 0 ? 0 : in.a;
}

static double relu_grad(reals in) {
  return in.b > 0 ? in.a : 0;
}

static double leaky_relu(reals in) {
  return in.a > 0 ? in.a : in.a * in.b;
}

static double leaky_relu_grad(reals in) {
  return in.b > 0 ? in.a : in.a * in.c;
}

static double hyperbolic_tangent(reals in) {
  return tanh(in.a);
}

static double hyperbolic_tangent_grad(reals in) {
  return in.a * (1 - in.b * in.b);
}

static double logistic(double x) {
  return 1 / (1 + exp(-x));
}

static double logistic_slope(double x) {
  return logistic(x) * logistic(-x);
}

static double sigmoid(reals in) {
  return logistic(in.a);
}

static double sigmoid_grad(reals in) {
  return in.a * in.b * (1 - in.b);
}

static double silu(reals in) {
  return in.a * logistic(in.a);
}

static double silu_grad(reals in) {
  return in.a * (logistic(in.b) + in.b * logistic_slope(in.b));
}

/* Unlike 1 + erf, erfc keeps its digits in the left tail. */
static double normal_distribution(double x) {
  return erfc(-x * M_SQRT1_2) / 2;
}

static double normal_density(double x) {
  return exp(-x * x / 2) / sqrt(2 * M_PI);
}

static double gelu(reals in) {
  return in.a * normal_distribution(in.a);
}

static double gelu_grad(reals in) {
  return in.a * (normal_distribution(in.b) + in.b * normal_density(in.b));
}

/* The approximation is x * (1 + tanh(u)) / 2, which equals x * logistic(2u). */
static const double gelu_cubic = 0.044715;

static double gelu_logit(double x) {
  return 2 * sqrt(M_2_PI) * (x + gelu_cubic * x * x * x);
}

static double gelu_logit_slope(double x) {
  return 2 * sqrt(M_2_PI) * (1 + 3 * gelu_cubic * x * x);
}

static double gelu_tanh(reals in) {
  return in.a * logistic(gelu_logit(in.a));
}

static double gelu_tanh_grad(reals in) {
  const double logit = gelu_logit(in.b);
  return in.a * (logistic(logit) + in.b * logistic_slope(logit) * gelu_logit_slope(in.b));
}

real_function *const etude_reference_real_functions[ETUDE_MAP_COUNT] = {
    [ETUDE_MAP_NEG] = negate,
    [ETUDE_MAP_ABS] = absolute,
    [ETUDE_MAP_SIGN] = sign,
    [ETUDE_MAP_RELU] = relu,
    [ETUDE_MAP_ADD] = add,
    [ETUDE_MAP_SUB] = subtract,
    [ETUDE_MAP_MUL] = multiply,
    [ETUDE_MAP_FLOOR_DIV] = floor_divide,
    [ETUDE_MAP_MOD] = modulo,
    [ETUDE_MAP_MINIMUM] = minimum,
    [ETUDE_MAP_MAXIMUM] = maximum,
    [ETUDE_MAP_CLAMP] = clamp,
    [ETUDE_MAP_WHERE] = where,
    [ETUDE_MAP_EQ] = equal,
    [ETUDE_MAP_NE] = not_equal,
    [ETUDE_MAP_LT] = less,
    [ETUDE_MAP_LE] = less_or_equal,
    [ETUDE_MAP_DIV] = divide,
    [ETUDE_MAP_POW] = power,
    [ETUDE_MAP_SQRT] = square_root,
    [ETUDE_MAP_EXP] = exponential,
    [ETUDE_MAP_LOG] = logarithm,
    [ETUDE_MAP_SIN] = sine,
    [ETUDE_MAP_COS] = cosine,
    [ETUDE_MAP_FLOOR] = round_down,
    [ETUDE_MAP_ROUND] = round_to_nearest,
    [ETUDE_MAP_TANH] = hyperbolic_tangent,
    [ETUDE_MAP_SIGMOID] = sigmoid,
    [ETUDE_MAP_SILU] = silu,
    [ETUDE_MAP_GELU] = gelu,
    [ETUDE_MAP_GELU_TANH] = gelu_tanh,
    [ETUDE_MAP_LEAKY_RELU] = leaky_relu,
    [ETUDE_MAP_RELU_GRAD] = relu_grad,
    [ETUDE_MAP_TANH_GRAD] = hyperbolic_tangent_grad,
    [ETUDE_MAP_SIGMOID_GRAD] = sigmoid_grad,
    [ETUDE_MAP_SILU_GRAD] = silu_grad,
    [ETUDE_MAP_GELU_GRAD] = gelu_grad,
    [ETUDE_MAP_GELU_TANH_GRAD] = gelu_tanh_grad,
    [ETUDE_MAP_LEAKY_RELU_GRAD] = leaky_relu_grad,
};
