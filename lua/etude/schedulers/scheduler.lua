---The base of the schedulers. Each is a function of the clock alone, so none has state to save.
local Clock = require("etude.schedulers.clock")
local class = require("etude.class")
local etude = require("etude")

---@alias etude.Curve fun(timestamp: etude.Timestamp): number

---@class etude.Scheduler: etude.Object
---@field schema etude.Schema
---@field options table
---@field curve fun(options: table, clock: etude.ScheduleClock): etude.Curve Converts the times.
---@field check_run? fun(options: table, clock: etude.ScheduleClock) Refuses a run that does not suit.
---@field _clock? etude.ScheduleClock
---@field _curve etude.Curve
---@overload fun(state: etude.State, ratio?: number): number
local Scheduler = class.new("Scheduler")

---@param options? table
function Scheduler:init(options)
  self.options = etude.option.resolve(self.class_name, self.schema, options)
end

---@param state etude.State
---@return boolean
local function has_ended(state)
  local duration = state.max_duration
  return duration ~= nil and etude.Time.of(state.timestamp, duration.unit) >= duration.value
end

---@param state etude.State
---@param ratio number
function Scheduler:_convert_times(state, ratio)
  local clock = Clock(self.class_name, state, ratio)
  self._clock, self._curve = clock, self.curve(self.options, clock)
end

---Refuses times that make no sense for this run. The Trainer calls it before the first step.
---@param state etude.State
---@param ratio? number
function Scheduler:check(state, ratio)
  if has_ended(state) then
    return
  end
  self:_convert_times(state, ratio or 1)
  if self.check_run then
    self.check_run(self.options, self._clock)
  end
end

---The multiplier of the initial rate, for the batch that starts at state.timestamp.
---@param state etude.State
---@param ratio? number The scale_schedule_ratio.
---@return number
function Scheduler:__call(state, ratio)
  ratio = ratio or 1
  -- stop_training() lowers max_duration to the present. The batch under way stays on the old curve.
  if not (self._clock and (self._clock:fits(state, ratio) or has_ended(state))) then
    self:_convert_times(state, ratio)
  end
  return self._curve(state.timestamp)
end

return Scheduler
