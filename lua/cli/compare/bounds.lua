---What is known of a time, or of a ratio of times, when the runs may not pin it down.

---It lies between the two. They are equal if it is known, and otherwise `low` is 0, `high` is
---infinite, or both.
---@class etude.cli.Bounds
---@field low number
---@field high number

local bounds = {}

---@type etude.cli.Bounds
bounds.UNKNOWN = { low = 0, high = math.huge }

---@param value number
---@return boolean
function bounds.is_finite(value)
  return math.abs(value) < math.huge
end

---When a curve first reaches the target, on straight lines between its points and never beyond them.
---@param curve { seconds: number, quality: number }[] In any order.
---@param target number
---@param sign 1|-1 1 if higher is better.
---@return etude.cli.Bounds
function bounds.time_to(curve, target, sign)
  if not bounds.is_finite(target) then
    return bounds.UNKNOWN
  end
  local points = table.move(curve, 1, #curve, 1, {})
  table.sort(points, function(a, b)
    return a.seconds < b.seconds
  end)

  local before
  for _, point in ipairs(points) do
    if bounds.is_finite(point.quality) and sign * point.quality >= sign * target then
      if not before or not bounds.is_finite(before.quality) then
        return { low = 0, high = point.seconds }
      end
      local spare = (point.quality - target) / (point.quality - before.quality)
      local seconds = point.seconds - spare * (point.seconds - before.seconds)
      return { low = seconds, high = seconds }
    end
    before = point
  end
  return { low = before and before.seconds or 0, high = math.huge }
end

---@param slower etude.cli.Bounds
---@param faster etude.cli.Bounds
---@return etude.cli.Bounds ratio How many times sooner the second is.
function bounds.ratio(slower, faster)
  return { low = slower.low / faster.high, high = slower.high / faster.low }
end

---@param all etude.cli.Bounds[] One or more.
---@return etude.cli.Bounds lowest
---@return etude.cli.Bounds highest
function bounds.extremes(all)
  local lowest, highest = all[1], all[1]
  for _, one in ipairs(all) do
    if one.low < lowest.low or one.low == lowest.low and one.high < lowest.high then
      lowest = one
    end
    if one.high > highest.high or one.high == highest.high and one.low > highest.low then
      highest = one
    end
  end
  return lowest, highest
end

return bounds
