#include "ops/map_table.h"

#include "ops/ops.h"

enum { A, B, C };
enum {
  NEED_A = ETUDE_INPUT(A),
  NEED_B = ETUDE_INPUT(B),
  NEED_AB = NEED_A | NEED_B,
  NEED_ABC = NEED_AB | ETUDE_INPUT(C),
  NEED_Y = ETUDE_OUTPUT(0),
};

static etude_tensor *unary(etude_context *ctx, etude_map_function function, etude_tensor *a) {
  return etude_map(ctx, function, a, NULL, NULL);
}

static etude_tensor *binary(etude_context *ctx, etude_map_function function, etude_tensor *a,
                            etude_tensor *b) {
  return etude_map(ctx, function, a, b, NULL);
}

static etude_tensor *only_where(etude_context *ctx, etude_tensor *condition, etude_tensor *x) {
  return etude_map(ctx, ETUDE_MAP_WHERE, condition, x, etude_integer(ctx, 0));
}

static etude_tensor *except_where(etude_context *ctx, etude_tensor *condition, etude_tensor *x) {
  return etude_map(ctx, ETUDE_MAP_WHERE, condition, etude_integer(ctx, 0), x);
}

/* A number as a tensor of y's type, for formulas that would otherwise have no tensor. */
static etude_tensor *as_tensor(etude_context *ctx, etude_tensor *x, const etude_tensor *y) {
  if (!etude_is_number(x)) return x;
  return etude_full(ctx, etude_row_major(y->layout.dtype, 0, NULL), x);
}

static void pass_on(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                    etude_tensor **din) {
  (void)ctx, (void)node;
  din[A] = din[B] = dy;
}

static void flat(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                 etude_tensor **din) {
  (void)dy;
  for (int i = 0; i < node->edge_count; i++)
    if (node->edges[i].wanted) din[i] = etude_zeros_like(ctx, &node->edges[i].layout);
}

static void neg_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  (void)node;
  din[A] = unary(ctx, ETUDE_MAP_NEG, dy);
}

static void abs_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = etude_mul(ctx, dy, unary(ctx, ETUDE_MAP_SIGN, node->in[A].value));
}

static void sub_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = dy;
  if (node->edges[B].wanted) din[B] = unary(ctx, ETUDE_MAP_NEG, dy);
}

static void mul_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  if (node->edges[A].wanted) din[A] = etude_mul(ctx, dy, node->in[B].value);
  if (node->edges[B].wanted) din[B] = etude_mul(ctx, dy, node->in[A].value);
}

static void div_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = etude_div(ctx, dy, node->in[B].value);
  if (!node->edges[B].wanted) return;
  etude_tensor *quotient = etude_div(ctx, node->in[A].value, node->in[B].value);
  din[B] = unary(ctx, ETUDE_MAP_NEG, etude_mul(ctx, din[A], quotient));
}

static void mod_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = dy;
  if (!node->edges[B].wanted) return;
  etude_tensor *quotient = binary(ctx, ETUDE_MAP_FLOOR_DIV, node->in[A].value, node->in[B].value);
  din[B] = unary(ctx, ETUDE_MAP_NEG, etude_mul(ctx, dy, quotient));
}

/* x^0 and 0^p are flat, though the formulas give 0 times infinity there. */
static void pow_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  etude_tensor *base = as_tensor(ctx, node->in[A].value, dy);
  etude_tensor *power = as_tensor(ctx, node->in[B].value, dy);
  etude_tensor *zero = etude_integer(ctx, 0);
  if (node->edges[A].wanted) {
    etude_tensor *lowered = etude_sub(ctx, power, etude_integer(ctx, 1));
    etude_tensor *slope = etude_mul(ctx, power, binary(ctx, ETUDE_MAP_POW, base, lowered));
    din[A] = etude_mul(ctx, dy, except_where(ctx, binary(ctx, ETUDE_MAP_EQ, power, zero), slope));
  }
  if (node->edges[B].wanted) {
    etude_tensor *slope = etude_mul(ctx, node->out[0].value, unary(ctx, ETUDE_MAP_LOG, base));
    din[B] = etude_mul(ctx, dy, except_where(ctx, binary(ctx, ETUDE_MAP_EQ, base, zero), slope));
  }
}

/* Equal inputs take half each. */
static void extreme_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                             etude_tensor **din) {
  const bool is_minimum = node->attributes.variant == ETUDE_MAP_MINIMUM;
  etude_tensor *tied = binary(ctx, ETUDE_MAP_EQ, node->in[A].value, node->in[B].value);
  etude_tensor *half = etude_mul(ctx, dy, etude_real(ctx, 0.5));
  etude_tensor *share = etude_map(ctx, ETUDE_MAP_WHERE, tied, half, dy);
  for (int i = A; i <= B; i++) {
    if (!node->edges[i].wanted) continue;
    etude_tensor *own = node->in[i].value;
    etude_tensor *other = node->in[A + B - i].value;
    etude_tensor *lost =
        binary(ctx, ETUDE_MAP_LT, is_minimum ? other : own, is_minimum ? own : other);
    din[i] = except_where(ctx, lost, share);
  }
}

static void clamp_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                           etude_tensor **din) {
  etude_tensor *x = as_tensor(ctx, node->in[A].value, dy);
  etude_tensor *low = node->in[B].value;
  etude_tensor *raised = binary(ctx, ETUDE_MAP_LT, x, low);
  etude_tensor *lowered =
      binary(ctx, ETUDE_MAP_LT, node->in[C].value, binary(ctx, ETUDE_MAP_MAXIMUM, x, low));
  etude_tensor *below_top = except_where(ctx, lowered, dy);
  din[A] = except_where(ctx, raised, below_top);
  if (node->edges[B].wanted) din[B] = only_where(ctx, raised, below_top);
  if (node->edges[C].wanted) din[C] = only_where(ctx, lowered, dy);
}

static void where_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                           etude_tensor **din) {
  if (node->edges[B].wanted) din[B] = only_where(ctx, node->in[A].value, dy);
  if (node->edges[C].wanted) din[C] = except_where(ctx, node->in[A].value, dy);
}

static void sqrt_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                          etude_tensor **din) {
  din[A] = etude_div(ctx, dy, etude_mul(ctx, node->out[0].value, etude_integer(ctx, 2)));
}

static void exp_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = etude_mul(ctx, dy, node->out[0].value);
}

static void log_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = etude_div(ctx, dy, node->in[A].value);
}

static void sin_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  din[A] = etude_mul(ctx, dy, unary(ctx, ETUDE_MAP_COS, node->in[A].value));
}

static void cos_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  etude_tensor *sine = unary(ctx, ETUDE_MAP_SIN, node->in[A].value);
  din[A] = unary(ctx, ETUDE_MAP_NEG, etude_mul(ctx, dy, sine));
}

/* These have a kernel of their own, which reads whichever of the input and output was saved. */
static void activation_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                                etude_tensor **din) {
  static const etude_map_function kernels[ETUDE_MAP_COUNT] = {
      [ETUDE_MAP_RELU] = ETUDE_MAP_RELU_GRAD,
      [ETUDE_MAP_TANH] = ETUDE_MAP_TANH_GRAD,
      [ETUDE_MAP_SIGMOID] = ETUDE_MAP_SIGMOID_GRAD,
      [ETUDE_MAP_SILU] = ETUDE_MAP_SILU_GRAD,
      [ETUDE_MAP_GELU] = ETUDE_MAP_GELU_GRAD,
      [ETUDE_MAP_GELU_TANH] = ETUDE_MAP_GELU_TANH_GRAD,
  };
  etude_tensor *saved = node->out[0].value ? node->out[0].value : node->in[A].value;
  din[A] = binary(ctx, kernels[node->attributes.variant], dy, saved);
}

static void leaky_relu_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                                etude_tensor **din) {
  etude_tensor *x = node->in[A].value;
  if (node->edges[A].wanted)
    din[A] = etude_map(ctx, ETUDE_MAP_LEAKY_RELU_GRAD, dy, x, node->in[B].value);
  if (node->edges[B].wanted) {
    etude_tensor *negative =
        binary(ctx, ETUDE_MAP_MINIMUM, as_tensor(ctx, x, dy), etude_integer(ctx, 0));
    din[B] = etude_mul(ctx, dy, negative);
  }
}

/* The last arguments say what the gradient of each input needs. */
#define ENTRY(text, types, derive, ...)                                                            \
  {                                                                                                \
    .op = {.name = (text),                                                                         \
           .kernel = ETUDE_KERNEL_MAP,                                                             \
           .broadcasts = true,                                                                     \
           .gradient = (derive),                                                                   \
           .needs = {__VA_ARGS__}},                                                                \
    .domain = (types),                                                                             \
  }

const etude_map_entry etude_map_table[ETUDE_MAP_COUNT] = {
    [ETUDE_MAP_COPY] = ENTRY("copy", ETUDE_OVER_ANY_TYPE, pass_on, 0),
    [ETUDE_MAP_NEG] = ENTRY("neg", ETUDE_OVER_NUMBERS, neg_gradient, 0),
    [ETUDE_MAP_ABS] = ENTRY("abs", ETUDE_OVER_ANY_TYPE, abs_gradient, NEED_A),
    [ETUDE_MAP_SIGN] = ENTRY("sign", ETUDE_OVER_ANY_TYPE, flat, 0),
    [ETUDE_MAP_RELU] = ENTRY("relu", ETUDE_OVER_NUMBERS, activation_gradient, NEED_Y),
    [ETUDE_MAP_ADD] = ENTRY("add", ETUDE_OVER_ANY_TYPE, pass_on, 0),
    [ETUDE_MAP_SUB] = ENTRY("sub", ETUDE_OVER_NUMBERS, sub_gradient, 0),
    [ETUDE_MAP_MUL] = ENTRY("mul", ETUDE_OVER_ANY_TYPE, mul_gradient, NEED_B, NEED_A),
    [ETUDE_MAP_FLOOR_DIV] = ENTRY("floor_divide", ETUDE_OVER_NUMBERS, flat, 0),
    [ETUDE_MAP_MOD] = ENTRY("remainder", ETUDE_OVER_NUMBERS, mod_gradient, 0, NEED_AB),
    [ETUDE_MAP_MINIMUM] = ENTRY("minimum", ETUDE_OVER_ANY_TYPE, extreme_gradient, NEED_AB, NEED_AB),
    [ETUDE_MAP_MAXIMUM] = ENTRY("maximum", ETUDE_OVER_ANY_TYPE, extreme_gradient, NEED_AB, NEED_AB),
    [ETUDE_MAP_CLAMP] =
        ENTRY("clamp", ETUDE_OVER_NUMBERS, clamp_gradient, NEED_ABC, NEED_ABC, NEED_ABC),
    [ETUDE_MAP_WHERE] = ENTRY("where", ETUDE_OVER_ANY_TYPE, where_gradient, 0, NEED_A, NEED_A),

    [ETUDE_MAP_EQ] = ENTRY("eq", ETUDE_COMPARES, NULL, 0),
    [ETUDE_MAP_NE] = ENTRY("ne", ETUDE_COMPARES, NULL, 0),
    [ETUDE_MAP_LT] = ENTRY("lt or gt", ETUDE_COMPARES, NULL, 0),
    [ETUDE_MAP_LE] = ENTRY("le or ge", ETUDE_COMPARES, NULL, 0),

    [ETUDE_MAP_DIV] = ENTRY("div", ETUDE_OVER_FLOATS, div_gradient, NEED_B, NEED_AB),
    [ETUDE_MAP_POW] = ENTRY("pow", ETUDE_OVER_FLOATS, pow_gradient, NEED_AB, NEED_AB | NEED_Y),
    [ETUDE_MAP_SQRT] = ENTRY("sqrt", ETUDE_OVER_FLOATS, sqrt_gradient, NEED_Y),
    [ETUDE_MAP_EXP] = ENTRY("exp", ETUDE_OVER_FLOATS, exp_gradient, NEED_Y),
    [ETUDE_MAP_LOG] = ENTRY("log", ETUDE_OVER_FLOATS, log_gradient, NEED_A),
    [ETUDE_MAP_SIN] = ENTRY("sin", ETUDE_OVER_FLOATS, sin_gradient, NEED_A),
    [ETUDE_MAP_COS] = ENTRY("cos", ETUDE_OVER_FLOATS, cos_gradient, NEED_A),
    [ETUDE_MAP_FLOOR] = ENTRY("floor", ETUDE_OVER_FLOATS, flat, 0),
    [ETUDE_MAP_ROUND] = ENTRY("round", ETUDE_OVER_FLOATS, flat, 0),
    [ETUDE_MAP_TANH] = ENTRY("tanh", ETUDE_OVER_FLOATS, activation_gradient, NEED_Y),
    [ETUDE_MAP_SIGMOID] = ENTRY("sigmoid", ETUDE_OVER_FLOATS, activation_gradient, NEED_Y),
    [ETUDE_MAP_SILU] = ENTRY("silu", ETUDE_OVER_FLOATS, activation_gradient, NEED_A),
    [ETUDE_MAP_GELU] = ENTRY("gelu", ETUDE_OVER_FLOATS, activation_gradient, NEED_A),
    [ETUDE_MAP_GELU_TANH] = ENTRY("gelu", ETUDE_OVER_FLOATS, activation_gradient, NEED_A),
    [ETUDE_MAP_LEAKY_RELU] =
        ENTRY("leaky_relu", ETUDE_OVER_FLOATS, leaky_relu_gradient, NEED_AB, NEED_A),

    [ETUDE_MAP_RELU_GRAD] = ENTRY("relu's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_TANH_GRAD] = ENTRY("tanh's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_SIGMOID_GRAD] = ENTRY("sigmoid's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_SILU_GRAD] = ENTRY("silu's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_GELU_GRAD] = ENTRY("gelu's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_GELU_TANH_GRAD] = ENTRY("gelu's gradient", ETUDE_OVER_FLOATS, NULL, 0),
    [ETUDE_MAP_LEAKY_RELU_GRAD] = ENTRY("leaky_relu's gradient", ETUDE_OVER_FLOATS, NULL, 0),
};
