---How often something happens: a time, or a function of the state and the event.
local Time = require("etude.time")
local class = require("etude.class")

---@class etude.Interval: etude.Object
---@field time? etude.Time
---@field test? fun(state: etude.State, event: string): boolean
local Interval = class.new("Interval")

---@param given any
---@return etude.Interval?
function Interval.convert(given)
  if class.is_instance(given, Interval) then
    return given
  elseif type(given) == "function" then
    return setmetatable({ test = given }, Interval)
  end
  local time = Time.convert(given)
  return time and time.value >= 0 and setmetatable({ time = time }, Interval) or nil
end

---At the end of a batch, an epoch or an iteration, and at its checkpoint event: whether the clock
---has just passed a multiple of the interval. An interval of 0 is never due.
---@param state etude.State
---@return boolean
function Interval:is_due(state)
  if self.test then
    return self.test(state, state.event) and true or false
  end
  return state:has_passed(self.time)
end

---@return string
function Interval:__tostring()
  return tostring(self.time or "a function")
end

return Interval
