local etude = require("etude")
local time_unit = require("etude.monitoring.time_unit")

---Logs how long the rest of the run will take, evaluations included.
---@class etude.callbacks.RuntimeEstimator: etude.Listener
---@field evaluations table<string, { seconds: number, progress: number }> By label, up to the last of each.
---@field _batches_to_skip integer
---@field _start? { seconds: number, progress: number, max_duration: string } Where measuring began.
---@field _is_standalone? boolean
---@overload fun(options?: { skip_batches?: integer, time_unit?: string }): etude.callbacks.RuntimeEstimator
local RuntimeEstimator = etude.callback("RuntimeEstimator", {
  skip_batches = etude.option.integer({
    default = 1,
    min = 0,
    doc = "The slow batches at the start of a fit.",
  }),
  time_unit = time_unit.OPTION,
})

function RuntimeEstimator:setup()
  self.evaluations = {}
end

---The pace is measured anew in each fit, since a resumed run may be on another machine.
---@param state etude.State
function RuntimeEstimator:fit_start(state)
  self._batches_to_skip, self._start = self.options.skip_batches, nil
  if self._batches_to_skip == 0 then
    self:_start_measuring(state)
  end
end

---@param state etude.State
function RuntimeEstimator:_start_measuring(state)
  self._start = {
    seconds = state.timestamp.total_wct,
    progress = state:elapsed_duration(),
    max_duration = tostring(state.max_duration),
  }
end

---@return number
function RuntimeEstimator:_evaluation_seconds_left()
  local seconds = 0
  for _, done in pairs(self.evaluations) do
    seconds = seconds
      + (done.progress > 0 and done.seconds * (1 - done.progress) / done.progress or 0)
  end
  return seconds
end

---@param state etude.State
---@param logger etude.Logger
function RuntimeEstimator:batch_end(state, logger)
  local start = self._start
  self._batches_to_skip = self._batches_to_skip - 1
  if self._batches_to_skip > 0 then
    return
  elseif not start or start.max_duration ~= tostring(state.max_duration) then
    return self:_start_measuring(state)
  end

  local progress = state:elapsed_duration()
  if progress > start.progress then
    local pace = (state.timestamp.total_wct - start.seconds) / (progress - start.progress)
    local seconds = pace * (1 - progress) + self:_evaluation_seconds_left()
    logger:log_metrics({
      ["time/remaining_estimate"] = seconds / time_unit.SECONDS_IN[self.options.time_unit],
    })
  end
end

function RuntimeEstimator:eval_standalone_start()
  self._is_standalone = true
end

function RuntimeEstimator:eval_before_all()
  self._is_standalone = false
end

---@param state etude.State
function RuntimeEstimator:eval_end(state)
  if self._is_standalone then
    return
  end
  local label = state.dataloader_label --[[@as string]]
  local earlier = self.evaluations[label] and self.evaluations[label].seconds or 0
  self.evaluations[label] =
    { seconds = earlier + state.eval_timestamp.total_wct, progress = state:elapsed_duration() }
end

return RuntimeEstimator
