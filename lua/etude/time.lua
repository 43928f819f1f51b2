---A length of training, such as "10ep".
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")

---@alias etude.Unit "ep"|"ba"|"sp"|"tok"|"iter"|"sec"|"dur"
---@alias etude.TimeMaker fun(value: number): etude.Time # So many of that unit.
---@alias etude.TimeLike etude.Time|string|number

---A length of training, such as "10ep". Times can be compared, added, scaled and divided.
---@class etude.Time: etude.Object
---@field value number An integer, unless the unit is dur.
---@field unit etude.Unit What it counts.
---@field from_batch etude.TimeMaker
---@field from_duration etude.TimeMaker
---@field from_epoch etude.TimeMaker
---@field from_iteration etude.TimeMaker
---@field from_sample etude.TimeMaker
---@field from_second etude.TimeMaker
---@field from_token etude.TimeMaker
---@operator add(etude.TimeLike): etude.Time
---@operator sub(etude.TimeLike): etude.Time
---@operator mul(etude.TimeLike): etude.Time
---@operator div(etude.TimeLike): etude.Time
---@operator mod(etude.TimeLike): etude.Time
---@overload fun(given: etude.TimeLike, unit?: etude.Unit): etude.Time
local Time = class.new("Time")

---The field of a timestamp that counts each unit.
local COUNTERS = {
  ep = "epoch",
  ba = "batch",
  sp = "sample",
  tok = "token",
  iter = "iteration",
  sec = "total_wct",
}

---Without any check, for values that have had one.
---@param value number
---@param unit etude.Unit
---@return etude.Time
function Time.new(value, unit)
  return setmetatable({ value = value, unit = unit }, Time --[[@as table]])
end
local new = Time.new

---In as few digits as give the number back, whatever the locale.
---@param value number
---@return string
local function spell(value)
  local text = tostring(value)
  if tonumber(text) ~= value then
    text = ("%.17g"):format(value)
  end
  return (text:gsub(",", "."))
end

---@param given any A time, a string, or a bare integer, which counts epochs.
---@return etude.Time? time
---@return string? problem
function Time.convert(given)
  if getmetatable(given) == Time then
    return new(given.value, given.unit), nil
  elseif type(given) == "number" then
    given = spell(given) .. "ep"
  elseif type(given) ~= "string" then
    return nil, errors.describe(given) .. " is not a time: write a string such as '10ep'"
  end

  local value, unit = native.parse_time(given)
  if not value then
    return nil, unit
  end
  return new(value, unit), nil
end

---@param given etude.TimeLike
---@param unit? etude.Unit For a number.
function Time:init(given, unit)
  if unit ~= nil and type(given) == "number" then
    given = spell(given) .. tostring(unit)
  end
  local converted, problem = Time.convert(given)
  if not converted then
    return errors.fail("%s", problem)
  end
  self.value, self.unit = converted.value, converted.unit
end

for name, unit in pairs({
  from_epoch = "ep",
  from_batch = "ba",
  from_sample = "sp",
  from_token = "tok",
  from_iteration = "iter",
  from_second = "sec",
  from_duration = "dur",
}) do
  Time[name] = function(value)
    return Time(value, unit)
  end
end

---Reads a string such as "10ep".
---@param text string
---@return etude.Time
function Time.from_timestring(text)
  return Time(text)
end

---What a timestamp shows in a unit other than dur.
---@param timestamp etude.Timestamp
---@param unit etude.Unit
---@return number
function Time.of(timestamp, unit)
  if not COUNTERS[unit] then
    errors.fail("a timestamp has no count in %s", errors.describe(unit))
  end
  return timestamp[COUNTERS[unit]]
end

---@return string
function Time:__tostring()
  return spell(self.value) .. self.unit
end

---@param a any
---@param b any
---@return string
function Time.__concat(a, b)
  return tostring(a) .. tostring(b)
end

---Two values in one unit. A bare number takes the other side's.
---@param a any
---@param b any
---@return number, number, etude.Unit
local function aligned(a, b)
  if type(a) == "number" then
    return a, b.value, b.unit
  elseif type(b) == "number" then
    return a.value, b, a.unit
  end
  a, b = Time(a), Time(b)
  if a.unit ~= b.unit then
    errors.fail("%s and %s have different units, so they cannot be compared or combined", a, b)
  end
  return a.value, b.value, a.unit
end

---@param value number
---@param unit etude.Unit
---@return etude.Time
local function truncated(value, unit)
  return Time(unit == "dur" and value or (math.modf(value)), unit)
end

function Time.__eq(a, b)
  if getmetatable(a) ~= getmetatable(b) then
    return false
  end
  local first, second = aligned(a, b)
  return first == second
end

function Time.__lt(a, b)
  local first, second = aligned(a, b)
  return first < second
end

function Time.__le(a, b)
  local first, second = aligned(a, b)
  return first <= second
end

function Time.__add(a, b)
  local first, second, unit = aligned(a, b)
  return Time(first + second, unit)
end

function Time.__sub(a, b)
  local first, second, unit = aligned(a, b)
  return Time(first - second, unit)
end

function Time.__mod(a, b)
  local first, second, unit = aligned(a, b)
  if second == 0 then
    errors.fail("a time cannot be divided by zero")
  end
  return Time(first % second, unit)
end

---One side is a number or in dur. The result is cut to a whole number.
function Time.__mul(a, b)
  a = type(a) == "number" and new(a, "dur") or Time(a)
  b = type(b) == "number" and new(b, "dur") or Time(b)
  if a.unit ~= "dur" and b.unit ~= "dur" then
    errors.fail("%s cannot be multiplied by %s: one side must be a number, or in dur", a, b)
  end
  return truncated(a.value * b.value, a.unit == "dur" and b.unit or a.unit)
end

---By a time it gives a fraction, in dur; by a number, a shorter time.
function Time.__div(a, b)
  local first, second, unit = aligned(a, b)
  if second == 0 then
    errors.fail("a time cannot be divided by zero")
  end
  return truncated(first / second, type(b) == "number" and unit or "dur")
end

return Time
