#include "program/instructions.h"

#include "program/replay.h"

#include <string.h>

#define ROW(name, op, variant, signature, reach, replay)                                           \
  { (name), (op), (variant), ETUDE_REACH_##reach, (signature), etude_replay_##replay }
#define MAP(name, function, signature) ROW(name, NULL, ETUDE_MAP_##function, signature, OWN, map)

static const etude_instruction instructions[] = {
    ROW("copy", NULL, ETUDE_MAP_COPY, "x", OWN, copy),
    MAP("neg", NEG, "x"),
    MAP("abs", ABS, "x"),
    MAP("sign", SIGN, "x"),
    MAP("relu", RELU, "x"),
    MAP("add", ADD, "xx"),
    MAP("sub", SUB, "xx"),
    MAP("mul", MUL, "xx"),
    MAP("floor_divide", FLOOR_DIV, "xx"),
    MAP("remainder", MOD, "xx"),
    MAP("minimum", MINIMUM, "xx"),
    MAP("maximum", MAXIMUM, "xx"),
    MAP("clamp", CLAMP, "xxx"),
    MAP("where", WHERE, "txx"),
    MAP("eq", EQ, "xx"),
    MAP("ne", NE, "xx"),
    MAP("lt", LT, "xx"),
    MAP("le", LE, "xx"),
    MAP("div", DIV, "xx"),
    MAP("pow", POW, "xx"),
    MAP("sqrt", SQRT, "x"),
    MAP("exp", EXP, "x"),
    MAP("log", LOG, "x"),
    MAP("sin", SIN, "x"),
    MAP("cos", COS, "x"),
    MAP("floor", FLOOR, "x"),
    MAP("round", ROUND, "x"),
    MAP("tanh", TANH, "x"),
    MAP("sigmoid", SIGMOID, "x"),
    MAP("silu", SILU, "x"),
    MAP("gelu", GELU, "x"),
    MAP("gelu_tanh", GELU_TANH, "x"),
    MAP("leaky_relu", LEAKY_RELU, "xx"),

    ROW("arange", "arange", 0, "nn", ANY, arange),
    ROW("reshape", "reshape", 0, "t", RESHAPED, reshape),
    ROW("expand", "expand", 0, "t", OWN, expand),
    ROW("permute", "permute", 0, "ti*", OWN, permute),
    ROW("slice", "slice", 0, "tii", AXIS, slice),
    ROW("cat", "cat", 0, "tt*", AXIS, cat),
    ROW("gather", "gather", 0, "tt", AXIS, gather),
    ROW("index_select", "index_select", 0, "tt", AXIS, index_select),
    ROW("one_hot", "one_hot", 0, "t", OWN, one_hot),

    ROW("sum", "sum", ETUDE_REDUCE_SUM, "t", OWN, reduce),
    ROW("mean", "mean", ETUDE_REDUCE_MEAN, "t", OWN, reduce),
    ROW("max", "max", ETUDE_REDUCE_MAX, "t", OWN, reduce),
    ROW("min", "min", ETUDE_REDUCE_MIN, "t", OWN, reduce),
    ROW("argmax", "argmax or argmin", ETUDE_REDUCE_MAX, "t", AXIS, arg_reduce),
    ROW("argmin", "argmax or argmin", ETUDE_REDUCE_MIN, "t", AXIS, arg_reduce),
    ROW("argsort", "argsort", 0, "t", LAST_AXIS, argsort),
    ROW("argsort_descending", "argsort", 1, "t", LAST_AXIS, argsort),
    ROW("cumsum", "scan", 0, "t", LAST_AXIS, scan),
    ROW("cumprod", "scan", 1, "t", LAST_AXIS, scan),
    ROW("softmax", "softmax", 0, "t", LAST_AXIS, softmax),
    ROW("log_softmax", "softmax", 1, "t", LAST_AXIS, softmax),

    ROW("matmul", "matmul", 0, "tto", OWN, matmul),
    ROW("attention", "attention", 0, "tttoor", ANY, attention),
    ROW("causal_attention", "attention", 1, "tttoor", EARLIER, attention),
    ROW("conv2d", "conv2d", 0, "tto", ANY, conv2d),
    ROW("conv_transpose2d", "conv_transpose2d", 0, "tt", ANY, conv_transpose2d),
    ROW("resize_nearest", "resize", ETUDE_NEAREST, "t", ANY, resize),
    ROW("resize_bilinear", "resize", ETUDE_BILINEAR, "t", ANY, resize),
    ROW("max_pool2d", "max_pool2d", 0, "t", ANY, max_pool),
    ROW("avg_pool2d", "avg_pool2d", ETUDE_AVERAGE_WINDOW, "t", ANY, avg_pool),
    ROW("avg_pool2d_unpadded", "avg_pool2d", ETUDE_AVERAGE_UNPADDED, "t", ANY, avg_pool),
    ROW("adaptive_avg_pool2d", "avg_pool2d", ETUDE_AVERAGE_ADAPTIVE, "t", ANY, avg_pool),
    ROW("batch_norm", "batch_norm", 0, "tttoor", OWN, batch_norm),
    ROW("layer_norm", "layer_norm", 0, "toor", LAST_AXIS, layer_norm),
    ROW("rms_norm", "layer_norm", 1, "toor", LAST_AXIS, layer_norm),
    ROW("group_norm", "group_norm", 0, "toor", ANY, group_norm),
};

const etude_instruction *etude_instruction_named(const char *name) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(instructions); i++)
    if (strcmp(instructions[i].name, name) == 0) return &instructions[i];
  return NULL;
}

/* These share their operator's name with a call that a program can hold. */
static bool is_for_training(const etude_call *call) {
  const etude_kernel kernel = call->op->kernel;
  return kernel == ETUDE_KERNEL_MOMENTS ||
         (kernel == ETUDE_KERNEL_ATTENTION && call->scalars[1].real > 0);
}

const etude_instruction *etude_instruction_for(const etude_call *call) {
  if (is_for_training(call)) return NULL;
  for (size_t i = 0; i < ETUDE_COUNT_OF(instructions); i++) {
    const etude_instruction *row = &instructions[i];
    const bool same_op = row->op ? strcmp(row->op, call->op->name) == 0 : call->op->broadcasts;
    if (same_op && row->variant == call->attributes.variant) return row;
  }
  return NULL;
}
