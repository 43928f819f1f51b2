---The median and the least of many durations, in memory that does not grow with their number.

---@class etude.cli.Histogram
---@field count integer
---@field total number
---@field least number
---@field private bins table<integer, integer>
local Histogram = {}
Histogram.__index = Histogram

---Bins are 0.1% wide, which bounds the error of the median.
local BINS_PER_E_FOLD = 1000
local SHORTEST_SECONDS = 1e-9

---@return etude.cli.Histogram
function Histogram.new()
  return setmetatable({ count = 0, total = 0, least = math.huge, bins = {} }, Histogram)
end

---@param seconds number
function Histogram:add(seconds)
  local bin = math.floor(math.log(math.max(seconds, SHORTEST_SECONDS)) * BINS_PER_E_FOLD)
  self.bins[bin] = (self.bins[bin] or 0) + 1
  self.count, self.total = self.count + 1, self.total + seconds
  self.least = math.min(self.least, seconds)
end

---Rounded up to the edge of its bin, so that it never flatters.
---@return number
function Histogram:median()
  local used = {}
  for bin in pairs(self.bins) do
    used[#used + 1] = bin
  end
  table.sort(used)

  local seen = 0
  for _, bin in ipairs(used) do
    seen = seen + self.bins[bin]
    if 2 * seen > self.count then
      return math.exp((bin + 1) / BINS_PER_E_FOLD)
    end
  end
  error("an empty histogram has no median")
end

return Histogram
