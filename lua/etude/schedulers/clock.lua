---Puts a scheduler's times into the units that the timestamp counts, for one length of run.
local class = require("etude.class")
local etude = require("etude")

---A converted time. Its unit is never ep or dur, and only seconds have fractions.
---@alias etude.Length { value: number, unit: string }

---@class etude.ScheduleClock: etude.Object
---@field owner string The scheduler's name, for messages.
---@field max_duration etude.Time Already scaled by the ratio.
---@field batches_per_epoch? integer
---@field ratio number
---@overload fun(owner: string, state: etude.State, ratio: number): etude.ScheduleClock
local Clock = class.new("Clock")

---0.29 * 100 is a hair below 29, and must not round down to 28.
local ROUNDING_MARGIN = 1 + 2 ^ -50

---@param owner string
---@param state etude.State
---@param ratio number
function Clock:init(owner, state, ratio)
  self.owner, self.ratio = owner, ratio
  self.max_duration = state.max_duration or etude.fail("%s needs a max_duration", owner)
  self.batches_per_epoch = state.train_dataloader_len
end

---@param length etude.Length
---@param factor number
---@return etude.Length
function Clock.scaled(length, factor)
  local value = length.value * factor
  if length.unit ~= "sec" then
    value = math.floor(value * ROUNDING_MARGIN)
  end
  return { value = value, unit = length.unit }
end

---@param length etude.Length
---@return string
function Clock.describe(length)
  return (math.tointeger(length.value) or length.value) .. length.unit
end

---@param state etude.State
---@param ratio number
---@return boolean
function Clock:fits(state, ratio)
  local own, current = self.max_duration, state.max_duration
  return own.value == current.value
    and own.unit == current.unit
    and self.ratio == ratio
    and self.batches_per_epoch == state.train_dataloader_len
end

---@param time etude.Time
---@return etude.Length? length Nil for epochs of unknown length.
function Clock:_without_epochs(time)
  if time.unit ~= "ep" then
    return { value = time.value, unit = time.unit }
  end
  return self.batches_per_epoch and { value = time.value * self.batches_per_epoch, unit = "ba" }
end

---The length of the run, if that is known in the unit of another length.
---@param other etude.Length
---@return etude.Length?
function Clock:run_in_unit_of(other)
  local run = self:_without_epochs(self.max_duration)
  return run and run.unit == other.unit and run or nil
end

---@param name string The option that the time was given as.
---@param time etude.Time
---@param ratio? number In place of the run's scale_schedule_ratio.
---@return etude.Length
function Clock:convert(name, time, ratio)
  if time.value < 0 then
    etude.fail("%s: %s must not be negative, but is %s", self.owner, name, time)
  elseif time.unit == "sec" and self.max_duration.unit ~= "sec" then
    etude.fail(
      "%s: %s is %s, which needs a max_duration by the clock too, but that is %s",
      self.owner,
      name,
      time,
      self.max_duration
    )
  end

  local is_share = time.unit == "dur"
  local length = self:_without_epochs(is_share and self.max_duration or time)
  if not length then
    local advice = "give the train_dataloader a length, or count in ba, sp or tok"
    etude.fail(
      "%s: %s is %s, which needs the number of batches in an epoch; %s",
      self.owner,
      name,
      time,
      advice
    )
  end
  ---@cast length etude.Length
  return Clock.scaled(length, is_share and time.value or ratio or self.ratio)
end

---Like `convert`, for a time that the schedule divides by.
---@param name string
---@param time etude.Time
---@return etude.Length
function Clock:convert_period(name, time)
  local period = self:convert(name, time)
  if period.value == 0 then
    etude.fail(
      "%s: %s is %s, which comes to %s in this run; it must be longer",
      self.owner,
      name,
      time,
      Clock.describe(period)
    )
  end
  return period
end

return Clock
