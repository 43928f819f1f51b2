---The figures of a comparison in words, which say no more than the runs show.
local bounds = require("etude.cli.compare.bounds")
local tables = require("etude.tables")
local units = require("etude.cli.units")

local wording = {}

---@param value number
---@return string
function wording.quality(value)
  return value ~= value and "nan" or ("%#.5g"):format(value):gsub("%.$", "")
end

---@param ratio number
---@return string
local function times(ratio)
  return (ratio < 10 and "%.2fx" or "%.1fx"):format(ratio)
end

---@param known etude.cli.Bounds
---@param show fun(value: number): string
---@param above string The format of a lower bound.
---@param below string That of an upper bound.
---@return string
local function describe(known, show, above, below)
  if known.low == known.high then
    return show(known.low)
  elseif known.high < math.huge then
    return below:format(show(known.high))
  end
  return known.low > 0 and above:format(show(known.low)) or "unknown"
end

---@param time etude.cli.Bounds
---@return string
function wording.time(time)
  return describe(time, units.seconds, "not reached in %s", "at most %s")
end

---@param ratio etude.cli.Bounds
---@return string
function wording.speed_up(ratio)
  return describe(ratio, times, "at least %s", "at most %s")
end

---@param estimate etude.cli.Estimate
---@param show fun(value: number): string
---@return string
local function spread(estimate, show)
  local all = {}
  for index, seed in ipairs(tables.sorted_keys(estimate.by_seed)) do
    all[index] = estimate.by_seed[seed]
  end
  if #all < 2 then
    return "-"
  end
  local lowest, highest = bounds.extremes(all)
  local from, to = describe(lowest, show, ">%s", "<%s"), describe(highest, show, ">%s", "<%s")
  return from == to and from or from .. " to " .. to
end

---@param time etude.cli.Estimate
---@return string
function wording.time_spread(time)
  return spread(time, units.seconds)
end

---@param ratio etude.cli.Estimate
---@return string
function wording.speed_up_spread(ratio)
  return spread(ratio, times)
end

return wording
