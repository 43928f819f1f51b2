---An axis of a chart: its range, its round ticks and their labels.

---@class etude.cli.Axis
---@field ticks { value: number, label: string }[]
---@field share fun(value: number): number From 0 at the low end to 1 at the high one.

local axis = {}

local MOST_TICKS = 6
local SUFFIXES = { { 1e9, "G" }, { 1e6, "M" }, { 1e3, "k" } }
local TIME_UNITS = { { 3600, "h" }, { 60, "min" } }

---Differences below these are rounding, and no room for ticks.
local FLAT_SHARE, LEAST_SPAN = 1e-7, 1e-300
local LARGEST = 0x1.fffffffffffffp1023

---@param value number
---@param largest number Of the axis, so that all its labels agree.
---@return string
local function label_of(value, largest)
  if value == 0 then
    return "0"
  end
  if largest >= 1e4 and largest < 1e12 then
    for _, suffix in ipairs(SUFFIXES) do
      if largest >= suffix[1] then
        return ("%.9g%s"):format(value / suffix[1], suffix[2])
      end
    end
  end
  return (("%.9g"):format(value):gsub("e%+?(%-?)0*", "e%1"))
end

---@param least number
---@return number step The first of 1, 2, 5, 10 and so on that is no smaller.
local function round_step(least)
  local power = 10 ^ math.floor(math.log(least, 10))
  for _, factor in ipairs({ 1, 2, 5 }) do
    if factor * power >= least then
      return factor * power
    end
  end
  return 10 * power
end

---@param low number
---@param high number
---@param least_step? number
---@return etude.cli.Axis
function axis.linear(low, high, least_step)
  local largest = math.max(math.abs(low), math.abs(high))
  if high / 2 - low / 2 <= math.max(largest * FLAT_SHARE, LEAST_SPAN) then
    local margin = largest > LEAST_SPAN and largest / 10 or 1
    low, high = math.max(low - margin, -LARGEST), math.min(high + margin, LARGEST)
  end

  local half_span = high / 2 - low / 2 -- the whole may overflow
  local step = round_step(math.max(half_span / MOST_TICKS * 2, least_step or 0))
  local ticks = {}
  for index = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    ticks[#ticks + 1] = { value = index * step, label = label_of(index * step, largest) }
  end
  return {
    ticks = ticks,
    share = function(value)
      return (value / 2 - low / 2) / half_span
    end,
  }
end

---Like `linear`, but reaches out to a tick on a side that would end far from one.
---@param low number
---@param high number
---@return etude.cli.Axis
function axis.rounded(low, high)
  local tight = axis.linear(low, high)
  local ticks = tight.ticks
  local first, last = ticks[1].value, ticks[#ticks].value
  local step = (ticks[2] or ticks[1]).value - first
  low = first - low > step / 3 and first - step or math.min(low, first)
  high = high - last > step / 3 and last + step or math.max(high, last)
  return high - low < math.huge and axis.linear(low, high) or tight
end

---@param low number Above 0.
---@param high number At least ten times `low`.
---@return etude.cli.Axis
function axis.logarithmic(low, high)
  local first, last = math.log(low, 10), math.log(high, 10)
  local stride = math.ceil((last - first) / MOST_TICKS)
  local factors = last - first < 3 and { 1, 3 } or { 1 }
  local ticks = {}
  for power = math.floor(first / stride) * stride, math.ceil(last), stride do
    for _, factor in ipairs(factors) do
      local value = factor * 10 ^ power
      if value >= low and value <= high then
        ticks[#ticks + 1] = { value = value, label = label_of(value, value) }
      end
    end
  end
  return {
    ticks = ticks,
    share = function(value)
      return (math.log(value, 10) - first) / (last - first)
    end,
  }
end

---@param seconds number The latest time.
---@return etude.cli.Axis
function axis.time(seconds)
  local size, name = 1, "s"
  for _, unit in ipairs(TIME_UNITS) do
    if size == 1 and seconds >= 3 * unit[1] then
      size, name = unit[1], unit[2]
    end
  end

  local in_units = axis.linear(0, seconds > 0 and seconds / size or 1)
  local ticks = {}
  for index, tick in ipairs(in_units.ticks) do
    ticks[index] = { value = tick.value * size, label = tick.label .. " " .. name }
  end
  return {
    ticks = ticks,
    share = function(value)
      return in_units.share(value / size)
    end,
  }
end

return axis
