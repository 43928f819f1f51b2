/* Every kernel, and the contract that each back end keeps for it.
 *
 * Unless an entry says otherwise:
 * - its operands share one floating-point type, and 16-bit types are computed in float32;
 * - an output overlaps nothing, holds rubbish beforehand, and must be written whole;
 * - any size may be 0, and a pointer is aligned only to its element;
 * - an operand marked `?` may be absent;
 * - what a kernel "updates" is in out[], in the order given, and is read before it is written;
 * - a gradient's kernel has the attributes of the kernel that it is the gradient of;
 * - "image" is [N, C, H, W] and "features" is [N, C, ...], both dense and channels-last;
 * - "statistic" is a dense [C] in float32, or in float64 if the data is.
 * The engine has checked all shapes and types. A "gated" kernel writes nothing while a fault is
 * set. A kernel that sets a fault still writes its outputs, with 0 for the offending elements. */
#ifndef ETUDE_CATALOG_H
#define ETUDE_CATALOG_H

typedef enum etude_kernel {
  /* in: as many as the function has; out: y; variant: etude_map_function.
   * All operands have y's shape and any strides. Input i may be immediate, with its value in scalar
   * i. y may be the very elements of an input. Types: see the functions. */
  ETUDE_KERNEL_MAP,

  /* in: x, of any strides and type; out: y, dense, of x's rank and type, with size 1 on the reduced
   * axes; variant: etude_reduction. NaN wins a maximum or minimum, which never has empty axes. */
  ETUDE_KERNEL_REDUCE,

  /* in: x, of any strides and type; out: int64 positions, row-major, of x's rank, with size 1 on
   * `axis`; variant: ETUDE_REDUCE_MAX or _MIN. The first NaN wins, then the first of equals. */
  ETUDE_KERNEL_ARG_REDUCE,

  /* out: dense [n] of any type, start + i * step; scalars: start, step (integers unless the type is
   * a float). */
  ETUDE_KERNEL_ARANGE,

  /* out: row-major y; variant: etude_distribution; scalars: key, first (both bits), a, b.
   * Element i comes from etude_hash(key, first + i). */
  ETUDE_KERNEL_RANDOM,

  /* in: x; out: y; both dense, with the same placement; scalars: key, first (both bits), p.
   * Element i, counted in row-major order whatever the layout, is x / (1 - p) if
   * etude_bits_to_uniform(etude_hash(key, first + i)) >= p, and otherwise 0. */
  ETUDE_KERNEL_DROPOUT,

  /* in: x of any type, int64 index of y's shape, both of any strides; out: dense y.
   * y[.., j, ..] = x[.., index[.., j, ..], ..] along `axis`; x has y's size on the other axes. An
   * index that repeats by stride 0 selects whole slices. Sets ETUDE_FAULT_INDEX. */
  ETUDE_KERNEL_GATHER,

  /* The gradient of a gather. in: dy, index; out: dense dx, the sum of what was gathered from each
   * place. Indices out of range are skipped. */
  ETUDE_KERNEL_SCATTER_ADD,

  /* in: dense int64 labels [R]; out: row-major [R, K] of any type. A negative label gives a row of
   * zeros. Sets ETUDE_FAULT_LABEL for one of K or more. */
  ETUDE_KERNEL_ONE_HOT,

  /* in: dense int64 labels [R]; out: int64 [], how many are not the ignored one; scalars: K, the
   * ignored label (integers). Sets ETUDE_FAULT_LABEL for any other outside [0, K). */
  ETUDE_KERNEL_COUNT_LABELS,

  /* in: a [.., M, K], b [.., K, N], of y's rank and batch shape and any strides, dense bias? [N];
   * out: row-major y [.., M, N]. */
  ETUDE_KERNEL_MATMUL,

  /* Cross-correlation, by `stride`, `padding`, `dilation` and `groups`. Weights are
   * [O, C / groups, KH, KW], dense and channels-last. They and the images have the back end's
   * `conv_alignment`. Only N may be 0.
   * in: image x, w, dense bias? [O]; out: image y. */
  ETUDE_KERNEL_CONV,
  /* in: image dy, w; out: image dx. */
  ETUDE_KERNEL_CONV_INPUT_GRAD,
  /* in: image dy, image x; out: dw, dbias?. */
  ETUDE_KERNEL_CONV_WEIGHT_GRAD,

  /* By `window`, `stride` and `padding`; padding never wins. NaN wins, then the first of equals.
   * Only N may be 0. in: image x; out: image y, int32 image? of the winners' h * W + w. */
  ETUDE_KERNEL_MAX_POOL,
  /* in: image dy, the winners; out: image dx. */
  ETUDE_KERNEL_MAX_POOL_GRAD,

  /* variant: etude_averaging. Only N may be 0. in: image x; out: image y. */
  ETUDE_KERNEL_AVG_POOL,
  /* in: image dy; out: image dx. */
  ETUDE_KERNEL_AVG_POOL_GRAD,

  /* in: features x; out: statistics mean and biased variance, over all axes but C (0 if there are
   * no elements). Must stay accurate when the mean dwarfs the spread. */
  ETUDE_KERNEL_MOMENTS,
  /* With z = (x - mean) / sqrt(variance + eps), and eps as the one scalar of all three:
   * in: features x, statistics mean, variance, weight?, bias?; out: features z * weight + bias. */
  ETUDE_KERNEL_BATCH_NORM,
  /* in: features dy and x, statistics mean, variance; out: statistics sum(dy * z), sum(dy). */
  ETUDE_KERNEL_BATCH_NORM_SUMS,
  /* in: features dy and x, statistics mean, variance, weight?, sum(dy * z), sum(dy); out: features
   * weight / sqrt(variance + eps) * (dy - (sum(dy) + z * sum(dy * z)) / m), m = numel / C. That may
   * be the very elements of dy or x. */
  ETUDE_KERNEL_BATCH_NORM_GRAD,
  /* Gated, and does nothing if an input is not finite. in: statistics mean, variance; updates:
   * dense running mean, running variance (any one float type), int64 count? []; scalars: momentum,
   * correction. r += momentum * (new - r), the variance multiplied by the correction, and
   * count += 1. */
  ETUDE_KERNEL_RUNNING_MOMENTS,

  /* Over the last axis of row-major [R, K], with z = (x - mean) * scale and
   * scale = 1 / sqrt(variance + eps); variant: 1 for RMS norm, whose mean is 0; scalar: eps.
   * in: x, statistics weight?, bias? [K]; out: z * weight + bias, statistics mean, scale [R]. */
  ETUDE_KERNEL_LAYER_NORM,
  /* in: dy, x, weight?, mean, scale; out: dx, statistics sum(dy * z)?, sum(dy)? [K]. */
  ETUDE_KERNEL_LAYER_NORM_GRAD,

  /* Likewise over each of a sample's `groups` of neighbouring channels; scalar: eps.
   * in: features x, statistics weight?, bias?; out: features y, statistics mean, scale, both
   * row-major [N, groups]. */
  ETUDE_KERNEL_GROUP_NORM,
  /* in: features dy and x, weight?, mean, scale; out: features dx, statistics sum(dy * z)?,
   * sum(dy)?. */
  ETUDE_KERNEL_GROUP_NORM_GRAD,

  /* To y's height and width, corners not aligned; variant: etude_interpolation. Nearest takes any
   * type. Only N may be 0. in: image x; out: image y. */
  ETUDE_KERNEL_RESIZE,
  /* in: image dy; out: image dx. */
  ETUDE_KERNEL_RESIZE_GRAD,

  /* y = dropout(softmax(scale * q k^T - slope * distance)) v, in memory linear in T and S. Query i
   * stands at position i + S - T, its distance from key j is |i + S - T - j|, and with variant 1
   * (causal) it sees no later key. One that sees no key gives 0, with a log-sum-exp of 0.
   * in: q [B, H, T, D], k, v [B, H, S, D], each of any strides but with a last of 1; row-major bool
   * mask? [B, S] of the keys that may be seen; statistic slopes? [H].
   * out: y [B, H, T, D], which lies like a row-major [B, T, H, D]; row-major statistic log-sum-exp
   * [B, H, T]. scalars: scale, p, key, first (both bits): the weights are dropped as
   * ETUDE_KERNEL_DROPOUT drops a [B, H, T, S]. */
  ETUDE_KERNEL_ATTENTION,
  /* in: q, k, v, mask?, slopes?, y, log-sum-exp, dy (strided like q); out: dq, dk, dv, each dense
   * and lying as y does. */
  ETUDE_KERNEL_ATTENTION_GRAD,

  /* in: row-major x [R, K] of any type; out: row-major int64 positions that sort each row; variant:
   * 1 for descending. Equals keep their order, and NaN counts as the largest. */
  ETUDE_KERNEL_ARGSORT,

  /* Running sums along the last axis of row-major [R, K], of floats or int64; variant: 1 for
   * products. in: x; out: y. */
  ETUDE_KERNEL_SCAN,

  /* Over the last axis of row-major [R, K]; variant: 1 for log-softmax. in: x; out: y. */
  ETUDE_KERNEL_SOFTMAX,
  /* in: dy, y; out: dx. */
  ETUDE_KERNEL_SOFTMAX_GRAD,

  /* in: row-major logits [R, K], target, statistic weight? [K]; out: statistics loss, mass and
   * log-sum-exp, each [R]; scalar: the ignored label (integer).
   * The target is dense int64 labels [R], or row-major t [R, K] of the statistics' type. A label
   * stands for its one-hot t, and the ignored one for zeros; any other outside [0, K) sets
   * ETUDE_FAULT_LABEL. mass = sum(weight * t), loss = sum(weight * t * (log-sum-exp - logit)),
   * where a term with t = 0 is 0 even if its logit is minus infinity. */
  ETUDE_KERNEL_CROSS_ENTROPY,
  /* in: dloss [R] of any stride, logits, target, weight?, mass, log-sum-exp; out: row-major
   * dloss * (mass * softmax - weight * t), which may be the very elements of an input; scalar: the
   * ignored label. Sets no fault. */
  ETUDE_KERNEL_CROSS_ENTROPY_GRAD,

  /* in: dense x; scalar: a tag (integer). Sets ETUDE_FAULT_NOT_FINITE, whose value it is. */
  ETUDE_KERNEL_CHECK_FINITE,

  /* The optimizers are gated. in: g; updates: p, steps, then their own state; scalars: lr, decay,
   * shrink, then their own. All but `steps`, an int64 [] that each raises by one to t, are dense
   * with one placement. The state has the statistics' type. Each adds decay * p to g, works out a
   * direction u, and sets p = shrink * p - lr * u.
   * state: b?; scalars: momentum, dampening; variant: 1 for Nesterov.
   * b = t is 1 ? g : momentum * b + (1 - dampening) * g;
   * u = b is absent ? g : Nesterov ? g + momentum * b : b. */
  ETUDE_KERNEL_SGD,
  /* state: m, v, top?; scalars: beta1, beta2, eps; variant: 1 for RAdam.
   * m = beta1 * m + (1 - beta1) * g; v = beta2 * v + (1 - beta2) * g * g; top = max(top, v), which
   * then stands for v; u = m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + eps).
   * RAdam has u = m / (1 - beta1^t) * r * sqrt(1 - beta2^t) / (sqrt(v) + eps), with r from
   * etude_adam_rectifier; while r is 0, u = m / (1 - beta1^t). */
  ETUDE_KERNEL_ADAM,
  /* state: v, b?, m?; scalars: alpha, momentum, eps. v = alpha * v + (1 - alpha) * g * g;
   * m = alpha * m + (1 - alpha) * g, or 0 if absent; u = g / (sqrt(max(v - m * m, 0)) + eps);
   * b = momentum * b + u, which then stands for u. */
  ETUDE_KERNEL_RMSPROP,

  ETUDE_KERNEL_COUNT,
} etude_kernel;

/** Functions of (a, b, c), with PyTorch's meaning. Inputs share a type, which y has too unless it
 * is said to be bool. An immediate is int64 or float64, and is first converted to the type that the
 *  function computes in. Integers are computed in int64 and wrap. */
typedef enum etude_map_function {
  /* Any type. */
  ETUDE_MAP_COPY, /* to any other type, by the rules of base/dtype.h */
  ETUDE_MAP_NEG,
  ETUDE_MAP_ABS,
  ETUDE_MAP_SIGN,
  ETUDE_MAP_RELU, /* keeps NaN */
  ETUDE_MAP_ADD,
  ETUDE_MAP_SUB,
  ETUDE_MAP_MUL,
  ETUDE_MAP_FLOOR_DIV, /* as Lua's // and %, so floats of any type divide in float64; but an
                          integer divided by 0 gives 0 */
  ETUDE_MAP_MOD,
  ETUDE_MAP_MINIMUM, /* these three keep NaN */
  ETUDE_MAP_MAXIMUM,
  ETUDE_MAP_CLAMP, /* minimum(maximum(a, b), c) */
  ETUDE_MAP_WHERE, /* a ? b : c, where a is bool */

  /* Any type, to bool. If every input is immediate or bool, it computes in int64. */
  ETUDE_MAP_EQ,
  ETUDE_MAP_NE,
  ETUDE_MAP_LT,
  ETUDE_MAP_LE,

  /* Floats. */
  ETUDE_MAP_DIV,
  ETUDE_MAP_POW,
  ETUDE_MAP_SQRT,
  ETUDE_MAP_EXP,
  ETUDE_MAP_LOG,
  ETUDE_MAP_SIN,
  ETUDE_MAP_COS,
  ETUDE_MAP_FLOOR,
  ETUDE_MAP_ROUND, /* ties to even */
  ETUDE_MAP_TANH,
  ETUDE_MAP_SIGMOID,
  ETUDE_MAP_SILU,
  ETUDE_MAP_GELU,
  ETUDE_MAP_GELU_TANH,
  ETUDE_MAP_LEAKY_RELU, /* a > 0 ? a : a * b */

  /* Floats: the gradient a, times the derivative at the function's output b. */
  ETUDE_MAP_RELU_GRAD, /* b > 0 ? a : 0 */
  ETUDE_MAP_TANH_GRAD,
  ETUDE_MAP_SIGMOID_GRAD,

  /* Floats: the gradient a, times the derivative at the function's input b. */
  ETUDE_MAP_SILU_GRAD,
  ETUDE_MAP_GELU_GRAD,
  ETUDE_MAP_GELU_TANH_GRAD,
  ETUDE_MAP_LEAKY_RELU_GRAD, /* b > 0 ? a : a * c */

  ETUDE_MAP_COUNT,
} etude_map_function;

typedef enum etude_reduction {
  ETUDE_REDUCE_SUM,
  ETUDE_REDUCE_MEAN, /* floats only; NaN over no elements */
  ETUDE_REDUCE_MAX,
  ETUDE_REDUCE_MIN,
} etude_reduction;

typedef enum etude_distribution {
  ETUDE_RANDOM_UNIFORM, /* a + b * etude_bits_to_uniform, in float32 or float64 */
  ETUDE_RANDOM_NORMAL,  /* a + b * etude_bits_to_normal, likewise */
  ETUDE_RANDOM_INTEGER, /* a + etude_bits_below(b), in int64, with integer scalars */
} etude_distribution;

typedef enum etude_averaging {
  ETUDE_AVERAGE_WINDOW,   /* by `window`, `stride` and `padding`; padding counts as zeros */
  ETUDE_AVERAGE_UNPADDED, /* likewise, but padding does not count */
  ETUDE_AVERAGE_ADAPTIVE, /* output i of O covers floor(i * I / O) to ceil((i + 1) * I / O) */
} etude_averaging;

typedef enum etude_interpolation {
  ETUDE_NEAREST,  /* output i of O takes floor(i * I / O) */
  ETUDE_BILINEAR, /* around max((i + 0.5) * I / O - 0.5, 0) */
} etude_interpolation;

#endif
