---A length of training, such as "10ep".
local errors = require("etude.errors")
local native = require("etude.native")

---@class etude.Time
---@field value number An integer, unless the unit is dur.
---@field unit "ep"|"ba"|"sp"|"tok"|"dur"
local Time = { class_name = "Time" }
Time.__index = Time

---@alias etude.TimeLike etude.Time|string|integer

---@return string
function Time:__tostring()
  return tostring(self.value):gsub(",", ".") .. self.unit
end

---@param other etude.Time
---@return boolean
function Time:__eq(other)
  return self.value == other.value and self.unit == other.unit
end

local time = {}

---The field of a timestamp that counts each unit.
time.COUNTERS = { ep = "epoch", ba = "batch", sp = "sample", tok = "token" }

---@param value number
---@param unit string
---@return etude.Time
function time.new(value, unit)
  return setmetatable({ value = value, unit = unit }, Time)
end

---@param given any
---@return etude.Time? time
---@return string? problem
function time.convert(given)
  if getmetatable(given) == Time then
    given = tostring(given)
  elseif type(given) == "number" and math.tointeger(given) then
    given = math.tointeger(given) .. "ep"
  elseif type(given) ~= "string" then
    return nil, errors.describe(given) .. " is not a time: write a string such as '10ep'"
  end

  local value, unit = native.parse_time(given)
  if not value then
    return nil, unit
  end
  return time.new(value, unit)
end

---Like `convert`, but raises the problem.
---@param given etude.TimeLike
---@return etude.Time
function time.parse(given)
  local converted, problem = time.convert(given)
  if not converted then
    errors.fail("%s", problem)
  end
  return converted --[[@as etude.Time]]
end

return time
