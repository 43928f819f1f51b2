-- The operators behind layers and losses. See rows.lua.
local common = require("lua.tensor.operators.common")

local ONE, AXES, HALVES = common.ONE, common.AXES, common.HALVES
local IMAGES = { { { 2, 3, 7, 5 } }, { { 1, 19, 4, 3 } }, { { 0, 2, 4, 4 } } }
local NORMED = {
  { { 3, 5, 2, 3 }, { 5 }, { 5 }, { 5 }, { 5 } },
  { { 7, 19 }, { 19 }, { 19 }, { 19 }, { 19 } },
}
local CLASSES = { { { 7, 5 }, { 7 }, { 5 } }, { { 2, 5, 3, 2 }, { 2, 3, 2 }, { 5 } } }
local PAIR = { { { 3, 19 }, { 3, 19 } }, { { 2, 3, 2, 3 }, { 2, 3, 2, 3 } } }

-- stylua: ignore
return {
  { "matmul", "a:matmul(b)", types = HALVES, shapes = {
    { { 7, 19 }, { 19, 5 } }, { { 5 }, { 5 } }, { { 5 }, { 2, 5, 3 } }, { { 2, 3, 5 }, { 5 } },
    { { 2, 1, 3, 5 }, { 3, 5, 2 } }, { { 3, 0 }, { 0, 2 } }, { { 0, 2, 3 }, { 1, 3, 2 } } } },
  { "linear", "etude.linear(a, b, c)", torch = "F.linear(a, b, c)", types = HALVES, shapes = {
    { { 2, 3, 7 }, { 19, 7 }, { 19 } }, { { 7 }, { 1, 7 }, { 1 } }, { { 0, 3 }, { 2, 3 }, { 2 } },
    { { 3, 0 }, { 2, 0 }, { 2 } } } },
  { "conv2d", "etude.conv2d(a, b, c, { padding = 1 })", torch = "F.conv2d(a, b, c, padding=1)",
    types = HALVES, shapes = {
      { { 2, 3, 5, 4 }, { 5, 3, 3, 3 }, { 5 } }, { { 1, 1, 3, 3 }, { 17, 1, 1, 1 }, { 17 } },
      { { 0, 2, 3, 3 }, { 2, 2, 3, 3 }, { 2 } } } },
  { "conv2d", "etude.conv2d(a, b, { stride = { 2, 1 }, dilation = { 1, 2 }, groups = 2 })",
    torch = "F.conv2d(a, b, None, (2, 1), 0, (1, 2), 2)", types = HALVES,
    shapes = { { { 2, 4, 6, 5 }, { 6, 2, 3, 2 } }, { { 1, 2, 5, 5 }, { 2, 1, 2, 3 } } } },
  { "max_pool2d", "etude.max_pool2d(a, 2)", torch = "F.max_pool2d(a, 2)", shapes = IMAGES,
    types = HALVES },
  { "max_pool2d", "etude.max_pool2d(a, 3, { stride = 2, padding = 1 })",
    torch = "F.max_pool2d(a, 3, 2, 1)", shapes = IMAGES },
  { "avg_pool2d", "etude.avg_pool2d(a, { 3, 2 }, { padding = 1 })",
    torch = "F.avg_pool2d(a, (3, 2), padding=1)", shapes = IMAGES, types = HALVES },
  { "avg_pool2d", "etude.avg_pool2d(a, 3, { stride = 1, padding = 1, count_include_pad = false })",
    torch = "F.avg_pool2d(a, 3, 1, 1, count_include_pad=False)", shapes = IMAGES },
  { "adaptive_avg_pool2d", "etude.adaptive_avg_pool2d(a, { 3, 4 })",
    torch = "F.adaptive_avg_pool2d(a, (3, 4))", shapes = IMAGES, types = HALVES },
  { "batch_norm", "etude.batch_norm(a, { weight = b, bias = c, training = true })",
    torch = "F.batch_norm(a, None, None, b, c, True)", shapes = NORMED, types = HALVES },
  { "batch_norm",
    "etude.batch_norm(a, { weight = b, bias = c, running_mean = d, running_var = e })",
    torch = "F.batch_norm(a, d, e, b, c)", shapes = NORMED, types = HALVES,
    values = { "real", "real", "real", "constant", "constant" } },
  { "dropout", "etude.dropout(a, 0.3)", torch = false, shapes = ONE, types = HALVES },
  { "softmax", "a:softmax(2)", torch = "a.softmax(1)", shapes = AXES, types = HALVES },
  { "log_softmax", "a:log_softmax(-1)", shapes = AXES, types = HALVES },
  { "cross_entropy", "etude.cross_entropy(a, b, { weight = c, ignore_index = 1 })",
    torch = "F.cross_entropy(a, b, c, ignore_index=1)", shapes = CLASSES,
    values = { "real", 5, "constant" } },
  { "cross_entropy", "etude.cross_entropy(a, b, { reduction = 'none' }):to(a:dtype())",
    torch = "F.cross_entropy(a, b, reduction='none')", values = { "real", 5 }, types = HALVES,
    shapes = { { { 7, 19 }, { 7 } }, { { 0, 5 }, { 0 } } } },
  { "cross_entropy", "etude.cross_entropy(a, b, { reduction = 'sum' })", shapes = PAIR,
    torch = "F.cross_entropy(a, b, reduction='sum')", values = { "real", "constant" } },
  { "cross_entropy", "etude.cross_entropy(a, b:softmax(2))",
    torch = "F.cross_entropy(a, b.softmax(1))", shapes = PAIR },
  { "mse_loss", "etude.mse_loss(a, b)", torch = "F.mse_loss(a, b)", shapes = PAIR, types = HALVES },
  { "mse_loss", "etude.mse_loss(a, b, { reduction = 'none' })",
    torch = "F.mse_loss(a, b, reduction='none')", shapes = PAIR },
}
