---What follows from sorting and running sums.
local errors = require("etude.errors")
local etude = require("etude")
local option = require("etude.option")
local rules = require("etude.composed.rules")

local order = {}

local SORT = { descending = option.boolean({ default = false, doc = "The largest first." }) }
local TOPK = { largest = option.boolean({ default = true, doc = "False gives the smallest." }) }
local MULTINOMIAL =
  { replacement = option.boolean({ default = false, doc = "Whether a position may come twice." }) }
local DRAWS = option.integer({ min = 1, required = true })
local HISTC = {
  bins = option.integer({ min = 1, default = 100, doc = "How many." }),
  min = option.number({ default = 0, doc = "The first bin's lower edge." }),
  max = option.number({ default = 0, doc = "The last bin's upper edge." }),
}

---Lets the options stand in place of the axis, which is the last by default.
---@param axis? integer|table
---@param options? table
---@return integer axis
---@return table? options
local function axis_and_options(axis, options)
  if type(axis) == "table" and options == nil then
    return -1, axis
  end
  ---@cast axis integer?
  return axis or -1, options
end

---@param x etude.Tensor
---@param axis? integer
---@param options? { descending?: boolean }
---@return etude.Tensor values
---@return etude.Tensor positions
function order.sort(x, axis, options)
  axis, options = axis_and_options(axis, options)
  local positions = x:argsort(axis, option.resolve("sort", SORT, options))
  return x:gather(axis, positions), positions
end

---@param x etude.Tensor
---@param k integer
---@param axis? integer
---@param options? { largest?: boolean }
---@return etude.Tensor values
---@return etude.Tensor positions
function order.topk(x, k, axis, options)
  axis, options = axis_and_options(axis, options)
  local largest = option.resolve("topk", TOPK, options).largest
  k = option.check("topk", "k", option.integer({ min = 0, max = x:size(axis), required = true }), k)
  local positions = x:argsort(axis, { descending = largest }):narrow(axis, 1, k)
  return x:gather(axis, positions), positions
end

---For each bound, how many elements of its row are at most that, by binary search.
---@param sorted etude.Tensor Rising along its last axis.
---@param bounds etude.Tensor Of the same shape, but for the last axis.
---@return etude.Tensor
local function count_at_most(sorted, bounds)
  local length, step = sorted:size(-1), 1
  while step * 2 <= length do
    step = step * 2
  end
  local counts = etude.zeros(bounds:shape(), "int64")
  while step >= 1 and length > 0 do
    local further = (counts + step):clamp(nil, length)
    counts = etude.where(sorted:gather(-1, further - 1):le(bounds), further, counts)
    step = step // 2
  end
  return counts
end

---@param weights etude.Tensor
---@param needed integer How many weights of each row must be above 0.
local function check_weights(weights, needed)
  rules.require_floats("multinomial", weights)
  if weights:dim() ~= 1 and weights:dim() ~= 2 then
    errors.fail("multinomial needs weights in a row or a matrix, but got %s", weights:describe())
  end
  local are_sound = (weights:ge(0) & weights:isfinite()):all()
  local are_enough = weights:gt(0):sum(-1):ge(needed):all()
  if not are_sound:item() then
    errors.fail("multinomial: a weight is negative, infinite or NaN")
  elseif not are_enough:item() then
    errors.fail("multinomial: each row needs %d or more weights above 0 for this draw", needed)
  end
end

---Positions drawn from each row in proportion to its weights, which are read in order to check them.
---@param weights etude.Tensor
---@param count integer
---@param options? { replacement?: boolean }
---@return etude.Tensor
function order.multinomial(weights, count, options)
  count = option.check("multinomial", "the count", DRAWS, count)
  local independent = option.resolve("multinomial", MULTINOMIAL, options).replacement or count == 1
  weights = weights:detach()
  check_weights(weights, independent and 1 or count)

  local shape = weights:shape()
  if independent then
    shape[#shape] = count
    local totals = weights:double():cumsum(-1)
    return count_at_most(totals, etude.rand(shape, "float64") * totals:narrow(-1, -1, 1))
  end
  -- A race: each position waits an exponential time at the rate of its weight.
  local waits = -etude.rand(shape):clamp(2.0 ^ -25, nil):log()
  return (waits:log() - rules.widened(weights):log()):argsort():narrow(-1, 1, count)
end

---Counts in bins of equal width. If `min` and `max` are equal, the values' own range is used.
---@param x etude.Tensor
---@param options? { bins?: integer, min?: number, max?: number }
---@return etude.Tensor
function order.histc(x, options)
  options = option.resolve("histc", HISTC, options)
  local values = rules.widened(x:detach()):flatten()
  local bins, low, high = options.bins, options.min, options.max
  if low == high and x:numel() > 0 then
    low, high = values:min():item(), values:max():item()
  end
  if low == high then
    low, high = low - 1, high + 1
  end
  if not (low < high and high - low < math.huge) then
    errors.fail("histc needs a finite range with min below max, but it is %s to %s", low, high)
  end

  local places = ((values - low) * bins / (high - low)):floor():clamp(0, bins - 1)
  places = etude.where(values:ge(low) & values:le(high), places, bins)
  local so_far = count_at_most((order.sort(places)), etude.arange(-1, bins, values:dtype()))
  return (so_far:slice(1, 2) - so_far:slice(1, 1, -2)):to(values:dtype())
end

return order
