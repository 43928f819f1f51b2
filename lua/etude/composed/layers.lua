---The operators behind layers that methods and models add.
local errors = require("etude.errors")
local etude = require("etude")
local option = require("etude.option")
local rules = require("etude.composed.rules")
local tables = require("etude.tables")

local layers = {}

local BLUR = { stride = option.any({ default = 1, doc = "One integer, or { height, width }." }) }
local STANDARDIZE =
  { eps = option.number({ min = 0, default = 1e-10, doc = "Added to the variance." }) }
local GHOST_SIZE = option.integer({ min = 1, required = true })
local NORM_OPTIONS = option.table({ default = {} })
local MOMENTUM = option.number({ min = 0, max = 1, default = 0.1 })
local PROBABILITY = option.number({ min = 0, max = 1, default = 0.5 })
local DROPOUT = {
  training = option.boolean({ default = true, doc = "False drops nothing." }),
  stream = option.integer({ doc = "Keeps one layer's masks apart from others'." }),
}
local DROP_PATH = tables.merge(
  DROPOUT,
  { scale_by_keep = option.boolean({ default = true, doc = "Divide the kept samples by 1 - p." }) }
)
local ROTARY = { base = option.number({ above = 0, default = 10000, doc = "Of the wavelengths." }) }

---@param operator string
---@param x etude.Tensor
---@param is_right boolean
---@param shape string
local function require_shape(operator, x, is_right, shape)
  rules.require_floats(operator, x)
  if not is_right then
    errors.fail("%s needs the shape %s, but got %s", operator, shape, x:describe())
  end
end

---Filters each channel with [1, 2, 1] / 4 both ways, over a border of zeros.
---@param x etude.Tensor
---@param options? { stride?: etude.Pair }
---@return etude.Tensor
function layers.blur2d(x, options)
  options = option.resolve("blur2d", BLUR, options)
  require_shape("blur2d", x, x:dim() == 4, "[batch, channels, height, width]")
  local channels = x:size(2)
  local taps = ((2 - (etude.arange(3) - 1):abs()) / 4):to(x:dtype())
  local filters = (taps:unsqueeze(2) * taps):expand({ channels, 1, 3, 3 })
  return etude.conv2d(x, filters, nil, { stride = options.stride, padding = 1, groups = channels })
end

---Gives each output channel's filter a mean of 0 and a variance of 1.
---@param weight etude.Tensor
---@param options? { eps?: number }
---@return etude.Tensor
function layers.standardize_weight(weight, options)
  local eps = option.resolve("standardize_weight", STANDARDIZE, options).eps
  require_shape("standardize_weight", weight, weight:dim() >= 2, "[outputs, inputs, ...]")
  local axes, wide = rules.other_axes(weight, 1), rules.widened(weight)
  local centred = wide - wide:mean(axes, { keepdim = true })
  local variance = (centred * centred):mean(axes, { keepdim = true })
  return (centred / (variance + eps):sqrt()):to(weight:dtype())
end

---In training, normalises each run of at most `ghost_batch_size` samples by its own statistics.
---@param x etude.Tensor
---@param ghost_batch_size integer
---@param options? etude.BatchNormOptions
---@return etude.Tensor
function layers.ghost_batch_norm(x, ghost_batch_size, options)
  local name = "ghost_batch_norm"
  ghost_batch_size = option.check(name, "ghost_batch_size", GHOST_SIZE, ghost_batch_size)
  options = option.check(name, "the options", NORM_OPTIONS, options)
  if not options.training or x:dim() < 2 or #x <= ghost_batch_size then
    return etude.batch_norm(x, options)
  end

  local chunks = x:chunk((#x + ghost_batch_size - 1) // ghost_batch_size)
  -- One value a channel has no variance, so such a remainder joins the chunk before it.
  if chunks[#chunks]:numel() == x:size(2) and #chunks[1] > 1 then
    table.remove(chunks)
    chunks[#chunks] = x:slice(1, -#chunks[1] - 1)
  end
  local momentum = option.check(name, "momentum", MOMENTUM, options.momentum) / #chunks
  options = tables.merge(options, { momentum = momentum })
  for index, chunk in ipairs(chunks) do
    chunks[index] = etude.batch_norm(chunk, options)
  end
  return etude.cat(chunks, 1)
end

---Dropout's factors, drawn for each position on the first axes and the same along the others.
---@param x etude.Tensor
---@param drawn_axes integer
---@param p number
---@param stream? integer
---@return etude.Tensor
local function shared_factors(x, drawn_axes, p, stream)
  local shape = x:shape()
  for axis = drawn_axes + 1, #shape do
    shape[axis] = 1
  end
  return etude.dropout(etude.ones(shape, x:dtype()), p, { stream = stream })
end

---Drops whole channels of each sample.
---@param x etude.Tensor
---@param p? number
---@param options? { training?: boolean, stream?: integer }
---@return etude.Tensor
function layers.dropout2d(x, p, options)
  p = option.check("dropout2d", "p", PROBABILITY, p)
  options = option.resolve("dropout2d", DROPOUT, options)
  require_shape("dropout2d", x, x:dim() >= 3, "[batch, channels, height, width]")
  if not options.training or p == 0 then
    return x
  end
  return x * shared_factors(x, 2, p, options.stream)
end

---Drops whole samples, as of a residual branch.
---@param x etude.Tensor
---@param p? number
---@param options? { training?: boolean, stream?: integer, scale_by_keep?: boolean }
---@return etude.Tensor
function layers.drop_path(x, p, options)
  p = option.check("drop_path", "p", PROBABILITY, p)
  options = option.resolve("drop_path", DROP_PATH, options)
  require_shape("drop_path", x, x:dim() >= 1, "[batch, ...]")
  if not options.training or p == 0 then
    return x
  end
  local factors = shared_factors(x, 1, p, options.stream)
  return x * (options.scale_by_keep and factors or factors:sign())
end

---Rotary positions (Su et al., 2021): feature i of the first half and of the second turn as a pair,
---by the position times base ^ (-i / half).
---@param x etude.Tensor
---@param options? { base?: number }
---@return etude.Tensor
function layers.rotary(x, options)
  local base = option.resolve("rotary", ROTARY, options).base
  local is_right = x:dim() == 4 and x:size(4) % 2 == 0 and x:size(4) > 0
  require_shape("rotary", x, is_right, "[batch, heads, positions, an even width]")

  local half, wide = x:size(4) // 2, x:dtype() == "float64" and "float64" or "float32"
  local rates = etude.pow(base, etude.arange(half, wide) / -half)
  local angles = etude.arange(x:size(3)):to(wide):unsqueeze(2) * rates
  local cos, sin = angles:cos():to(x:dtype()), angles:sin():to(x:dtype())

  -- The arithmetic is on whole rows: on halves, it takes twice the passes, each with shorter loops.
  local swapped = etude.cat({ x:narrow(4, half + 1, half), x:narrow(4, 1, half) }, 4)
  return x * etude.cat({ cos, cos }, 2) + swapped * etude.cat({ -sin, sin }, 2)
end

return layers
