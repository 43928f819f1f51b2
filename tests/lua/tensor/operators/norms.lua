-- Layer, RMS and group norm, resizing, transposed convolution and embedding. See rows.lua.
local common = require("lua.tensor.operators.common")

local HALVES = common.HALVES
local ROWS = {
  { { 2, 3, 19 }, { 19 }, { 19 } },
  { { 2, 83 }, { 83 }, { 83 } },
  { { 5 }, { 5 }, { 5 } },
  { { 0, 4 }, { 4 }, { 4 } },
}
local BARE_ROWS = { { { 3, 16 } }, { { 2, 0 } } }
local FEATURES = {
  { { 2, 6, 5, 3 }, { 6 }, { 6 } },
  { { 3, 38 }, { 38 }, { 38 } },
  { { 1, 2, 67 }, { 2 }, { 2 } },
  { { 0, 4, 2, 2 }, { 4 }, { 4 } },
}
local IMAGES = { { { 2, 3, 4, 5 } }, { { 1, 19, 3, 2 } }, { { 2, 1, 1, 9 } }, { { 0, 2, 4, 4 } } }

-- stylua: ignore
return {
  { "layer_norm", "etude.layer_norm(a, { weight = b, bias = c })", shapes = ROWS, types = HALVES,
    torch = "F.layer_norm(a, a.shape[-1:], b, c)" },
  { "layer_norm", "etude.layer_norm(a, { eps = 0.5 })", shapes = BARE_ROWS,
    torch = "F.layer_norm(a, a.shape[-1:], eps=0.5)" },
  { "layer_norm", "etude.layer_norm(a, { bias = b })", shapes = { { { 3, 7 }, { 7 } } },
    torch = "F.layer_norm(a, (7,)) + b" },
  { "layer_norm", "etude.layer_norm(a, { weight = b, bias = c })", shapes = { ROWS[1] },
    torch = "F.layer_norm(a, (19,), b, c)", values = { "constant", "constant", "real" } },
  { "rms_norm", "etude.rms_norm(a, { weight = b, eps = 0.1 })", types = HALVES,
    torch = "F.rms_norm(a, a.shape[-1:], b, 0.1)",
    shapes = { { { 2, 3, 19 }, { 19 } }, { { 2, 83 }, { 83 } }, { { 0, 4 }, { 4 } } } },
  { "rms_norm", "etude.rms_norm(a / 4096) / 4", shapes = { { { 3, 16 } } },
    torch = "F.rms_norm(a / 4096, (16,)) / 4" },
  { "group_norm", "etude.group_norm(a, 2, { weight = b, bias = c })", shapes = FEATURES,
    torch = "F.group_norm(a, 2, b, c)", types = HALVES },
  { "group_norm", "etude.group_norm(a, a:size(2), { eps = 0.5 })",
    torch = "F.group_norm(a, a.shape[1], eps=0.5)",
    shapes = { { { 2, 3, 4, 5 } }, { { 2, 16, 2, 1, 3 } } } },
  { "interpolate", "etude.interpolate(a, { scale_factor = 2 })", shapes = IMAGES,
    torch = "F.interpolate(a.double(), scale_factor=2).to(a.dtype)", types = common.ALL },
  { "interpolate", "etude.interpolate(a, { size = { 5, 4 } })", shapes = IMAGES,
    torch = "F.interpolate(a, (5, 4))" },
  { "interpolate", "etude.interpolate(a, { scale_factor = { 3, 2 }, mode = 'bilinear' })",
    torch = "F.interpolate(a, None, (3, 2), 'bilinear')", shapes = IMAGES, types = HALVES },
  { "interpolate", "etude.interpolate(a, { size = { 2, 3 }, mode = 'bilinear' })",
    torch = "F.interpolate(a, (2, 3), None, 'bilinear')",
    shapes = { { { 2, 3, 11, 2 } }, { { 1, 9, 3, 10 } }, { { 1, 1, 2, 3 } } } },
  { "interpolate", "etude.interpolate(a, { scale_factor = 0.7, mode = 'bilinear' })",
    torch = "F.interpolate(a, None, 0.7, 'bilinear', recompute_scale_factor=True)",
    shapes = { { { 1, 2, 5, 8 } } } },
  { "conv_transpose2d", "etude.conv_transpose2d(a, b, c, { stride = 2 })", types = HALVES,
    torch = "F.conv_transpose2d(a, b, c, 2)", shapes = {
      { { 2, 3, 3, 2 }, { 3, 5, 2, 2 }, { 5 } }, { { 1, 2, 1, 2 }, { 2, 17, 1, 3 }, { 17 } },
      { { 0, 2, 3, 3 }, { 2, 2, 2, 2 }, { 2 } } } },
  { "conv_transpose2d", "etude.conv_transpose2d(a, b, { stride = 2, padding = 1 })",
    torch = "F.conv_transpose2d(a, b, None, 2, 1)",
    shapes = { { { 2, 3, 3, 2 }, { 3, 2, 4, 4 } } } },
  { "conv_transpose2d", [[etude.conv_transpose2d(a, b, { stride = { 3, 2 }, padding = { 0, 3 },
      output_padding = { 2, 1 }, dilation = { 1, 2 }, groups = 2 })]],
    torch = "F.conv_transpose2d(a, b, None, (3, 2), (0, 3), (2, 1), 2, (1, 2))", types = HALVES,
    shapes = { { { 2, 4, 2, 4 }, { 4, 3, 2, 2 } }, { { 1, 2, 3, 3 }, { 2, 1, 1, 3 } } } },
  { "embedding", "etude.embedding(a, b)", torch = "F.embedding(a, b)", values = { 5, "real" },
    types = HALVES,
    shapes = { { { 2, 7 }, { 5, 19 } }, { {}, { 5, 3 } }, { { 0 }, { 5, 3 } } } },
}
