local etude = require("etude")
local stopper = require("etude.monitoring.stopper")

local option = etude.option

---Ends the run once a metric has not improved for longer than `patience`.
---@class etude.callbacks.EarlyStopper: etude.Stopper
---@field best? number
---@field waiting? { unit: string, since: number, length: number } For the next best value.
---@overload fun(options: table): etude.callbacks.EarlyStopper
local EarlyStopper = stopper.define("EarlyStopper", {
  min_delta = option.number({
    default = 0,
    min = 0,
    doc = "A gain must be larger than this. NaN is never one.",
  }),
  patience = option.time({ default = "1ep", doc = "How long to wait for a gain." }),
})

function EarlyStopper:setup()
  local patience = self.options.patience
  if patience.unit == "dur" or patience.value < 0 then
    etude.fail("EarlyStopper: patience must not be negative or in dur, but is %s", patience)
  end
end

---@return boolean
function EarlyStopper:watches_batches()
  return self.options.patience.unit ~= "ep"
end

---@param value number
---@return boolean
function EarlyStopper:_is_gain(value)
  if not self.best then
    return value == value -- NaN would never be beaten
  end
  return self:is_better(value, self.best) and math.abs(value - self.best) > self.options.min_delta
end

---@param value number
---@param timestamp etude.Timestamp
function EarlyStopper:observe(value, timestamp)
  local unit, waiting = self.options.patience.unit, self.waiting
  local now = etude.Time.of(timestamp, unit)
  local since = waiting and waiting.unit == unit and math.min(waiting.since, now) or now
  if self:_is_gain(value) then
    self.best, since = value, now
  end
  self.waiting = { unit = unit, since = since, length = now - since }
end

---@return boolean
function EarlyStopper:is_done()
  local patience, waiting = self.options.patience, self.waiting
  return waiting ~= nil and waiting.unit == patience.unit and waiting.length > patience.value
end

return EarlyStopper
