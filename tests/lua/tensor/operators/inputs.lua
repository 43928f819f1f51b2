-- The inputs of a row's case: seeded values, and the ways that they can lie in memory.
local etude = require("etude")

local inputs = {}

local SPOTS = 1021 -- a prime, so that no two elements of an input are equal

-- From a fraction between 0 and 1 to a value. A constant is positive and gets no gradient.
local KINDS = {
  real = { low = -2, high = 2 },
  positive = { low = 0.5, high = 2.5 },
  constant = { low = 0.5, high = 2.5 },
  bool = { low = 0, high = 2 },
}

function inputs.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

local function value_at(kind, dtype, fraction)
  local range = KINDS[kind] or { low = 0, high = kind }
  local value = range.low + fraction * (range.high - range.low)
  if dtype:find("float") then
    return value
  elseif not KINDS[kind] or kind == "bool" then
    return math.floor(value)
  elseif dtype == "bool" then
    return fraction < 0.5 and 0 or 1
  end
  return math.floor(2 * (dtype == "uint8" and math.abs(value) or value))
end

-- Plain data: { shape, dtype, values, learns }. `number` tells the inputs of a case apart.
function inputs.describe(number, shape, kind, dtype)
  if kind == "bool" then
    dtype = "bool"
  elseif not KINDS[kind] then
    dtype = "int64"
  end
  local values = {}
  for index = 1, inputs.count(shape) do
    local spot = (index * (377 + 96 * number) + 211 * number) % SPOTS
    values[index] = value_at(kind, dtype, (spot + 0.13 * number + 0.1) / SPOTS)
  end
  local learns = dtype:find("float") ~= nil and kind ~= "constant"
  return { shape = shape, dtype = dtype, values = values, learns = learns }
end

-- Each gives a tensor of the same values.
inputs.LAYOUTS = {
  row_major = function(x)
    return x
  end,
  channels_last = function(x)
    return x:contiguous("channels_last")
  end,
  transposed = function(x)
    return x:dim() < 2 and x or x:transpose(-2, -1):contiguous():transpose(-2, -1)
  end,
  sliced = function(x)
    return etude.stack({ etude.zeros_like(x), x }, -1):select(-1, 2)
  end,
}

function inputs.build(input, layout)
  local x = etude.tensor(input.values, input.dtype):reshape(input.shape)
  return inputs.LAYOUTS[layout](x):requires_grad(input.learns)
end

return inputs
