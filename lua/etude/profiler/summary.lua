---Where the profiled time went. Each moment counts once, for the innermost span that holds it.
local tables = require("etude.tables")

---@class etude.ProfileRow
---@field category string
---@field name string
---@field calls integer
---@field seconds number Without the spans within it.
---@field share number Of all the profiled time.

---As text, through `tostring`, it is a table for people to read.
---@class etude.Profile
---@field batches integer
---@field seconds number
---@field categories table<string, number> The seconds of each.
---@field rows etude.ProfileRow[] The slowest first.
local Profile = {}

---@class etude.ProfileTotals
---@field batches integer
---@field private rows table<string, etude.ProfileRow>
local Totals = {}
Totals.__index = Totals

---@return etude.ProfileTotals
function Totals.new()
  return setmetatable({ batches = 0, rows = {} }, Totals)
end

---@param spans etude.Span[] Of one batch.
function Totals:add_batch(spans)
  self.batches = self.batches + 1
  for _, span in ipairs(spans) do
    local key = span.category .. "\0" .. span.name
    local row = self.rows[key]
      or { category = span.category, name = span.name, calls = 0, seconds = 0 }
    row.calls = row.calls + 1
    row.seconds = row.seconds + math.max(span.finish - span.start - span.inner, 0)
    self.rows[key] = row
  end
end

---@return etude.Profile
function Totals:profile()
  local rows, categories, seconds = {}, {}, 0.0
  for index, key in ipairs(tables.sorted_keys(self.rows)) do
    local row = tables.merge(self.rows[key])
    rows[index], seconds = row, seconds + row.seconds
    categories[row.category] = (categories[row.category] or 0) + row.seconds
  end
  for _, row in ipairs(rows) do
    row.share = seconds > 0 and row.seconds / seconds or 0
  end
  table.sort(rows, function(a, b)
    return a.seconds > b.seconds
  end)
  local profile =
    { batches = self.batches, seconds = seconds, categories = categories, rows = rows }
  return setmetatable(profile, Profile)
end

---With a point in any locale.
---@param format string
---@param value number
---@return string
local function decimal(format, value)
  return (format:format(value):gsub(",", "."))
end

---@param profile etude.Profile
---@param seconds number
---@param calls string
---@param name string
---@return string
local function line(profile, seconds, calls, name)
  local milliseconds = decimal("%9.3f", 1e3 * seconds / profile.batches)
  local percent = decimal("%6.1f", 100 * seconds / profile.seconds)
  return ("%s %s%% %12s  %s"):format(milliseconds, percent, calls, name)
end

---@return string
function Profile:__tostring()
  if self.batches == 0 then
    return "No batch has been profiled."
  end
  local categories = tables.sorted_keys(self.categories)
  table.sort(categories, function(a, b)
    return self.categories[a] > self.categories[b]
  end)

  local lines = {
    " ms/batch   share  calls/batch",
    line(self, self.seconds, "", ("all, over %d profiled batches"):format(self.batches)),
  }
  for _, category in ipairs(categories) do
    lines[#lines + 1] = "\n" .. line(self, self.categories[category], "", category)
    for _, row in ipairs(self.rows) do
      if row.category == category then
        local calls = decimal("%.4g", row.calls / self.batches)
        lines[#lines + 1] = line(self, row.seconds, calls, "  " .. row.name)
      end
    end
  end
  return table.concat(lines, "\n")
end

return Totals
