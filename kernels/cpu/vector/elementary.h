/* Elementary functions of vectors, within a few units in the last place. Each polynomial is a
 * weighted minimax fit on its reduced range. No lane's result depends on its neighbours. */
#ifndef ETUDE_CPU_ELEMENTARY_H
#define ETUDE_CPU_ELEMENTARY_H

#include "base/status.h"
#include "cpu/vector/lanes.h"

/* Adding this rounds a small number to an integer, which then lies in the sum's low bits. */
#define ROUNDER 0x1.8p23F
/* log(2) in two parts, the first so short that its product with an exponent is exact. */
#define LOG2_HIGH 0x1.63p-1F
#define LOG2_LOW (-2.12194440e-4F)

/** The highest power comes first. */
ETUDE_INLINE floats polynomial(floats x, const float *coefficients, size_t count) {
  floats sum = splat(coefficients[0]);
#pragma GCC unroll 16
  for (size_t i = 1; i < count; i++) sum = multiply_add(sum, x, splat(coefficients[i]));
  return sum;
}

/** Ties go to even. */
ETUDE_INLINE floats rounded(floats x) {
  const floats size = magnitude(x);
  return signed_as(choose(size < 0x1p23F, size + 0x1p23F - 0x1p23F, size), x);
}

ETUDE_INLINE floats floored(floats x) {
  const floats nearest = rounded(x);
  return choose(nearest > x, nearest - 1, nearest);
}

ETUDE_INLINE floats power_of_two(ints exponent) {
  return (floats)(((words)exponent + 127) << 23);
}

/** e^rest, for |rest| <= log(2) / 2. */
ETUDE_INLINE floats exponential_near_zero(floats rest) {
  static const float fit[] = {0.00138195115F, 0.0083686905F, 0.041668281F, 0.166665211F,
                              0.49999994F};
  const floats curve = polynomial(rest, fit, ETUDE_COUNT_OF(fit));
  return multiply_add(curve, rest * rest, rest) + 1;
}

/** e^rest * 2^n, where `biased` is n + ROUNDER. */
ETUDE_INLINE floats scaled_exponential(floats rest, floats biased) {
  const floats near_one = exponential_near_zero(rest);
  /* Two steps reach the subnormal results and the largest ones. */
  const words n = (words)biased - (words)splat(ROUNDER);
  const ints half = (ints)n >> 1;
  return near_one * power_of_two(half) * power_of_two((ints)(n - (words)half));
}

ETUDE_INLINE floats less_multiple_of_log2(floats x, floats biased) {
  const floats n = biased - ROUNDER;
  return multiply_add(n, splat(-LOG2_LOW), multiply_add(n, splat(-LOG2_HIGH), x));
}

ETUDE_INLINE floats exponential(floats x) {
  /* Lanes that vanish are set aside, as underflow is slow on some processors. */
  const ints counts = ~(x < -104.0F);
  x = zero_unless(counts, smaller(splat(89), x));
  const floats biased = multiply_add(x, splat((float)M_LOG2E), splat(ROUNDER));
  return zero_unless(counts, scaled_exponential(less_multiple_of_log2(x, biased), biased));
}

/** e^-size, for a size of at least 0, in fewer steps. A result that would be subnormal is 0. */
ETUDE_INLINE floats decay(floats size) {
  const floats limit = splat(87.3F);
  const floats x = -smaller(limit, size);
  const floats biased = multiply_add(x, splat((float)M_LOG2E), splat(ROUNDER));
  /* The low bits of `biased` hold the exponent, and the shift drops the others. */
  const floats power = zero_unless(~(size > limit), power_of_two((ints)biased));
  return exponential_near_zero(less_multiple_of_log2(x, biased)) * power;
}

/** e^(-x^2 / 2). The square is kept in two parts, since its rounding would be magnified. */
ETUDE_INLINE floats bell(floats x) {
  const ints counts = ~(magnitude(x) > 14.5F);
  x = zero_unless(counts, x);
  const floats head = (floats)((words)x & 0xFFFFF000);
  const floats exact = head * head * -0.5F;
  const floats small = (x - head) * (x + head) * -0.5F;
  const floats biased = multiply_add(exact + small, splat((float)M_LOG2E), splat(ROUNDER));
  const floats rest = less_multiple_of_log2(exact, biased) + small;
  return zero_unless(counts, scaled_exponential(rest, biased));
}

ETUDE_INLINE floats logarithm(floats x) {
  static const float fit[] = {-0.0763854906F, 0.12764892F,  -0.131601483F, 0.142012626F,
                              -0.166233167F,  0.200012505F, -0.250008225F, 0.333333313F};
  const ints is_tiny = x < 0x1p-126F;
  const words bits = (words)(x * choose(is_tiny, splat(0x1p23F), splat(1)));
  /* x = 2^n * (1 + f), with 1 + f between the roots of 1/2 and 2. */
  const ints n = (ints)(bits - (words)splat((float)M_SQRT1_2)) >> 23;
  const floats f = (floats)(bits - ((words)n << 23)) - 1;
  const floats exponent = __builtin_convertvector(n - (is_tiny & 23), floats);

  const floats curve = multiply_add(polynomial(f, fit, ETUDE_COUNT_OF(fit)), f, splat(-0.5F));
  const floats small = multiply_add(curve, f * f, exponent * LOG2_LOW);
  const floats value = multiply_add(exponent, splat(LOG2_HIGH), f + small);
  const floats special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
  return choose((x > 0) & (x < INFINITY), value, special);
}

ETUDE_INLINE floats hyperbolic_tangent(floats x) {
  static const float fit[] = {-0.00571620278F, 0.0206497088F, -0.0537431724F, 0.133314863F,
                              -0.333332837F};
  const floats size = magnitude(x);
  const floats square = size * size;
  const floats curve = polynomial(square, fit, ETUDE_COUNT_OF(fit));
  const floats near = multiply_add(curve * square, size, size);
  const floats far = 1 - 2 / (exponential(size + size) + 1);
  return signed_as(choose(size < 0.625F, near, far), x);
}

/** The logistic function, and its derivative. */
typedef struct logistic_point {
  floats value, slope;
} logistic_point;

/** `odds` is e^-|x|. */
ETUDE_INLINE logistic_point logistic_by_odds(floats x, floats odds) {
  const floats high = 1 / (1 + odds);
  const floats low = odds * high;
  return (logistic_point){choose(x < 0, low, high), low * high};
}

ETUDE_INLINE floats sigmoid(floats x) {
  return logistic_by_odds(x, exponential(-magnitude(x))).value;
}

/** For a gate, which has no use for subnormal values. */
ETUDE_INLINE logistic_point logistic(floats x) {
  return logistic_by_odds(x, decay(magnitude(x)));
}

/** The standard normal distribution, given bell(x). Unlike 1 + erf, it keeps its left tail. */
ETUDE_INLINE floats normal_distribution(floats x, floats bell_of_x) {
  static const float fit[] = {0.017176941F,  -0.0661179945F, 0.0596905351F, 0.0173878632F,
                              0.0222106893F, 0.0813686773F,  0.0739022866F, 0.0950896814F,
                              0.0995463356F, 0.0997449905F};
  const floats t = 4 / (4 + magnitude(x));
  const floats tail = polynomial(t, fit, ETUDE_COUNT_OF(fit)) * t * bell_of_x;
  return choose(x < 0, tail, 1 - tail);
}

/** sin(angle + quarters * pi / 2), for |angle| <= pi / 4. */
ETUDE_INLINE floats sine_after_quarters(floats angle, words quarters) {
  static const float sine_fit[] = {-0.000195183937F, 0.0083321901F, -0.166666552F};
  static const float cosine_fit[] = {2.44306611e-05F, -0.00138873013F, 0.0416666456F, -0.5F, 1};
  const floats square = angle * angle;
  const floats curve = polynomial(square, sine_fit, ETUDE_COUNT_OF(sine_fit));
  const floats sine = angle * multiply_add(curve, square, splat(1));
  const floats cosine = polynomial(square, cosine_fit, ETUDE_COUNT_OF(cosine_fit));
  return signed_as(choose((quarters & 1) == 0, sine, cosine), (floats)(quarters << 30));
}

/** The sine if `quarters` is 0, and the cosine if it is 1. */
ETUDE_INLINE floats sinusoid(floats x, uint32_t quarters) {
  typedef double doubles __attribute__((vector_size(8 * ETUDE_LANES)));
  /* pi / 2 in two parts, the first so short that its product with `turns` is exact. */
  const double high = 0x1.921fb544p0;
  const double low = 0x1.0b4611a626331p-34;
  const floats biased = multiply_add(x, splat((float)M_2_PI), splat(ROUNDER));
  const doubles turns = __builtin_convertvector(biased - ROUNDER, doubles);
  const doubles angle = __builtin_convertvector(x, doubles) - turns * high - turns * low;
  floats y = sine_after_quarters(__builtin_convertvector(angle, floats), (words)biased + quarters);

  const ints is_huge = magnitude(x) > 0x1p14F;
  if (!any_lane(is_huge)) return y;
  for (int lane = 0; lane < LANES; lane++)
    if (is_huge[lane]) y[lane] = quarters ? cosf(x[lane]) : sinf(x[lane]);
  return y;
}

#endif
