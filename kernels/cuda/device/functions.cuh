/* The catalog's element-wise functions. */
#ifndef ETUDE_CUDA_DEVICE_FUNCTIONS_CUH
#define ETUDE_CUDA_DEVICE_FUNCTIONS_CUH

#include "cuda/device/lanes.cuh"
#include "cuda/job.h"

#include <math.h>

namespace etude_cuda {

/** These are computed in double whatever the data. Their code would crowd the kernel for floats. */
inline bool needs_double(int function) {
  return function == ETUDE_MAP_FLOOR_DIV || function == ETUDE_MAP_MOD ||
         function == ETUDE_MAP_SIN || function == ETUDE_MAP_COS;
}

/* A NaN differs from itself, and an integer never does. */

template <class T> INLINE T minimum(T a, T b) {
  return a < b || a != a ? a : b; // NOLINT(misc-redundant-expression)
}

template <class T> INLINE T maximum(T a, T b) {
  return a > b || a != a ? a : b; // NOLINT(misc-redundant-expression)
}

/* C's division rounds towards zero, and traps on INT64_MIN / -1. */
INLINE int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return wrapping_multiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

template <class T> INLINE T with_sign_of_divisor(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

template <class T> struct logistic {
  T value, slope;

  INLINE explicit logistic(T x) {
    const T small = exp(-fabs(x));
    const T large_share = 1 / (1 + small);
    value = x >= 0 ? large_share : small * large_share;
    slope = small * large_share * large_share;
  }
};

/* Unlike 1 + erf, erfc keeps its digits in the left tail. */
template <class T> INLINE T normal_distribution(T x) {
  return erfc(x * T(-M_SQRT1_2)) * T(0.5);
}

template <class T> INLINE T normal_density(T x) {
  return exp(x * x * T(-0.5)) * T(M_2_SQRTPI * M_SQRT1_2 / 2);
}

/* GELU's approximation is x * (1 + tanh(u)) / 2, which equals x * logistic(2u). */
constexpr double GELU_LINEAR = 2 * M_2_SQRTPI * M_SQRT1_2;
constexpr double GELU_CUBIC = 0.044715 * GELU_LINEAR;

template <class T> INLINE logistic<T> gelu_gate(T x) {
  return logistic<T>(x * (T(GELU_LINEAR) + T(GELU_CUBIC) * x * x));
}

template <class T> INLINE T gelu_tanh_slope(T x) {
  const logistic<T> gate = gelu_gate(x);
  return gate.value + x * gate.slope * (T(GELU_LINEAR) + T(3 * GELU_CUBIC) * x * x);
}

/* The choice is made once for all lanes. */
#define FUNCTION(name, formula)                                                                    \
  case ETUDE_MAP_##name:                                                                           \
    return per_lane([]([[maybe_unused]] T a, [[maybe_unused]] T b,                                 \
                       [[maybe_unused]] T c) { return T(formula); },                               \
                    first, second, third)

template <class T>
INLINE lanes<T> apply_integer_function(int function, const lanes<T> &first, const lanes<T> &second,
                                       const lanes<T> &third) {
  switch (function) {
    FUNCTION(NEG, wrapping_multiply(a, -1));
    FUNCTION(ABS, wrapping_multiply(a, a < 0 ? -1 : 1));
    FUNCTION(ADD, wrapping_add(a, b));
    FUNCTION(SUB, wrapping_add(a, wrapping_multiply(b, -1)));
    FUNCTION(MUL, wrapping_multiply(a, b));
    FUNCTION(FLOOR_DIV, floor_quotient(a, b));
    FUNCTION(MOD, b == 0 || b == -1 ? 0 : with_sign_of_divisor(a % b, b));
  default:
    return first;
  }
}

template <class T>
INLINE lanes<T> apply_double_function(int function, const lanes<T> &first, const lanes<T> &second,
                                      const lanes<T> &third) {
  switch (function) {
    FUNCTION(FLOOR_DIV, floor(a / b));
    FUNCTION(MOD, with_sign_of_divisor(fmod(a, b), b));
    FUNCTION(SIN, sin(a));
    FUNCTION(COS, cos(a));
  default:
    return first;
  }
}

template <class T>
INLINE lanes<T> apply_real_function(int function, const lanes<T> &first, const lanes<T> &second,
                                    const lanes<T> &third) {
  switch (function) {
    FUNCTION(NEG, -a);
    FUNCTION(ABS, fabs(a));
    FUNCTION(ADD, a + b);
    FUNCTION(SUB, a - b);
    FUNCTION(MUL, (a * b));
    FUNCTION(DIV, a / b);
    FUNCTION(POW, b == 2 ? a * a : pow(a, b));
    FUNCTION(SQRT, sqrt(a));
    FUNCTION(EXP, exp(a));
    FUNCTION(LOG, log(a));
    FUNCTION(FLOOR, floor(a));
    FUNCTION(ROUND, nearbyint(a));
    FUNCTION(TANH, tanh(a));
    FUNCTION(SIGMOID, logistic<T>(a).value);
    FUNCTION(SILU, (a * logistic<T>(a).value));
    FUNCTION(GELU, (a * normal_distribution(a)));
    FUNCTION(GELU_TANH, (a * gelu_gate(a).value));
    FUNCTION(LEAKY_RELU, a > 0 ? a : a * b);
    FUNCTION(RELU_GRAD, b > 0 ? a : 0);
    FUNCTION(TANH_GRAD, (a * (1 - b * b)));
    FUNCTION(SIGMOID_GRAD, (a * b * (1 - b)));
    FUNCTION(SILU_GRAD, (a * (logistic<T>(b).value + b * logistic<T>(b).slope)));
    FUNCTION(GELU_GRAD, (a * (normal_distribution(b) + b * normal_density(b))));
    FUNCTION(GELU_TANH_GRAD, (a * gelu_tanh_slope(b)));
    FUNCTION(LEAKY_RELU_GRAD, b > 0 ? a : a * c);
  default:
    if constexpr (std::is_same_v<T, double>)
      return apply_double_function(function, first, second, third);
    else
      return first;
  }
}

template <class T>
INLINE lanes<T> apply_function(int function, const lanes<T> &first, const lanes<T> &second,
                               const lanes<T> &third) {
  switch (function) {
    FUNCTION(COPY, a);
    FUNCTION(SIGN, (a > 0) - (a < 0));
    FUNCTION(RELU, a < 0 ? 0 : a);
    FUNCTION(MINIMUM, minimum(a, b));
    FUNCTION(MAXIMUM, maximum(a, b));
    FUNCTION(CLAMP, minimum(maximum(a, b), c));
    FUNCTION(WHERE, a != 0 ? b : c);
    FUNCTION(EQ, a == b);
    FUNCTION(NE, a != b);
    FUNCTION(LT, a < b);
    FUNCTION(LE, a <= b);
  default:
    if constexpr (std::is_integral_v<T>)
      return apply_integer_function(function, first, second, third);
    else
      return apply_real_function(function, first, second, third);
  }
}

#undef FUNCTION

} // namespace etude_cuda

#endif
