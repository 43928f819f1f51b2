---Where each call of `fit` ends. A resumed recipe runs from its first line again, so the calls that
---the saved run had finished must do nothing, and the one that it was in must keep its end.
local Time = require("etude.time")
local class = require("etude.class")
local errors = require("etude.errors")
local loaders = require("etude.trainer.loaders")

---@class etude.FitRecord
---@field number integer Which call it is, from 1; one that fails is not counted.
---@field origin table The timestamp at its start.
---@field planned string Its end, as the recipe gave it.
---@field max_duration? string Its end, as listeners have left it.
---@field done? boolean
---@field fingerprint? string Of its training data.

---@class etude.Fits: etude.Object
---@field completed integer
---@field left_at? string The max_duration when the last of those ended.
---@field current? etude.FitRecord
---@field saved? etude.FitRecord From the checkpoint that was loaded.
---@field resuming? boolean That checkpoint is the run's own, and its fit has not been reached.
---@overload fun(workload: etude.Workload): etude.Fits
local Fits = class.new("Fits")

---@param workload etude.Workload
function Fits:init(workload)
  self.workload, self.completed = workload, 0
end

---@return etude.FitRecord?
function Fits:state_dict()
  local current = self.current
  if self.resuming or not current then
    return self.resuming and self.saved or nil
  end
  return {
    number = current.number,
    origin = current.origin,
    planned = current.planned,
    fingerprint = current.fingerprint,
    max_duration = tostring(self.workload.state.max_duration),
    done = self.completed == current.number or self.workload.loop:event() == "fit_end",
  }
end

---Whole epochs would cut a short run by too much, so a fraction of one is counted in batches.
---@param duration etude.Time
---@return etude.Time
function Fits:scaled(duration)
  local ratio, length =
    self.workload.options.scale_schedule_ratio, self.workload.state.train_dataloader_len
  if ratio == 1 then
    return duration
  end
  local exact = duration.value * ratio * (1 + 2 ^ -50)
  local scaled = Time(math.floor(exact), duration.unit)
  if duration.unit == "ep" and length and exact - scaled.value > 1e-9 then
    scaled = Time(math.floor(exact * length), "ba")
  end
  if scaled.value == 0 then
    errors.fail("scale_schedule_ratio %s leaves nothing of %s", ratio, duration)
  end
  return scaled
end

---@param duration? etude.Time
---@param origin table
---@return etude.Time?
function Fits:_end_for(duration, origin)
  if not duration then
    return self.workload.state.max_duration
  elseif duration.unit == "dur" then
    errors.fail("fit: the duration cannot be in dur")
  end
  duration = self:scaled(duration)
  return duration + math.floor(Time.of(origin, duration.unit) + 0.5) -- seconds have fractions
end

---A fresh clock runs to the recipe's end, and not to where an earlier fit happened to stop.
---@param saved? etude.FitRecord Of this same fit.
function Fits:_forget_earlier_end(saved)
  local state, own = self.workload.state, self.workload.options.max_duration
  local was_assigned = tostring(state.max_duration) ~= self.left_at
  if self.completed == 0 or was_assigned then
    return
  elseif own then
    state.max_duration = self:scaled(own)
  elseif saved or self.current then
    state.max_duration = Time((saved or self.current).planned)
  end
end

---@param number integer
function Fits:_complete(number)
  self.completed, self.left_at = number, tostring(self.workload.state.max_duration)
end

---A run that is loaded may turn to other data, but not from the middle of a stream: it would skip
---samples there that it has never seen.
---@return etude.FitRecord?
function Fits:_loaded_in_mid_stream()
  local saved = self.saved
  if self.current or not saved then
    return nil
  end
  local is_stream = tostring(saved.fingerprint):find(loaders.STREAM_MARK, 1, true) == 1
  return is_stream and self.workload.state.timestamp.batch_in_epoch > 0 and saved or nil
end

---@param saved? etude.FitRecord That this fit goes on from.
---@param fingerprint? string
function Fits:_check_data(saved, fingerprint)
  if saved and saved.fingerprint and fingerprint and saved.fingerprint ~= fingerprint then
    errors.fail(
      "the run '%s' cannot be resumed: its training data, tokenizer or data options have changed; "
        .. "restore them, or give another run_name, perhaps with load_path and load_weights_only",
      self.workload.run_name
    )
  end
end

---Sets max_duration for this call.
---@param duration? etude.Time
---@param reset_time boolean
---@return boolean goes_ahead False if the resumed run has done this fit already.
function Fits:begin(duration, reset_time)
  local state, loop = self.workload.state, self.workload.loop
  local saved = self.resuming and self.saved or nil
  local number = self.completed + 1
  if saved and number < saved.number then
    self:_complete(number)
    return false
  end
  local fingerprint = loaders.fingerprint_of(self.workload.options.train_dataloader)
  self:_check_data(saved or not reset_time and self:_loaded_in_mid_stream() or nil, fingerprint)
  self.resuming = false

  if reset_time and not duration then
    self:_forget_earlier_end(saved)
  end
  if reset_time and not saved then
    loop:set_timestamp("timestamp", {})
    loop:set_timestamp("previous_timestamp", {})
    loop:set_progress({})
  end
  local origin = saved and saved.origin or loop:timestamp("timestamp")
  local planned = self:_end_for(duration, origin)
  if not planned then
    errors.fail("fit needs the Trainer's max_duration, or a duration of its own")
  end
  ---@cast planned etude.Time
  local unchanged = saved and saved.planned == tostring(planned)
  state.max_duration = saved and unchanged and Time(saved.max_duration) or planned
  self.current =
    { number = number, origin = origin, planned = tostring(planned), fingerprint = fingerprint }

  if not loop:is_finished() or saved and not saved.done then
    return true
  elseif not saved then
    errors.fail(
      "the run has reached its max_duration, %s; to train on, call fit({ duration = ... })",
      planned
    )
  end
  self:_complete(number)
  return false
end

function Fits:finish()
  self:_complete(self.current.number)
end

return Fits
