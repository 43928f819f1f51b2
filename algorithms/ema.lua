local averaging = require("etude.algorithms.parts.averaging")
local etude = require("etude")
local option = etude.option

local DEFAULT_HALF_LIFE = "1000ba"

local FUNCTIONAL_OPTIONS = {
  smoothing = option.number({
    default = 0.99,
    min = 0,
    max = 1,
    doc = "The share of the old average that stays.",
  }),
}

---@param smoothing number
---@return { parameters: number, buffers: number }
local function shares_for(smoothing)
  return { parameters = 1 - smoothing, buffers = 1 - smoothing }
end

---@param model etude.Module
---@param ema_model etude.Module|Weights
---@param options? { smoothing?: number }
local function compute_ema(model, ema_model, options)
  options = option.resolve("compute_ema", FUNCTIONAL_OPTIONS, options)
  averaging.update_target(model, ema_model, shares_for(options.smoothing))
end

---Keeps an exponential moving average of the weights, and evaluates that.
---@class EMA: etude.Algorithm
---@field evaluated_weights? Weights The average, which loads of weights alone look for by this name.
---@field training_weights? Weights While the model holds the average.
---@field _model? etude.Module The run's.
---@field _interval etude.Time
---@field _smoothing number
---@overload fun(options?: table): EMA
local EMA = etude.algorithm("EMA", {
  half_life = option.time({
    doc = "In ba or ep: how long a weight's share takes to halve. 1000ba without `smoothing`.",
  }),
  smoothing = option.number({
    min = 0,
    max = 1,
    doc = "In place of `half_life`: the share of the average that each update keeps.",
  }),
  ema_start = option.time({ default = "0.0dur", doc = "When the average starts, as a copy." }),
  update_interval = option.time({
    doc = "In the half-life's unit, and by default one of it, or 1ba.",
  }),
}, { claims = { averaging.CLAIM } })

EMA.functional = { compute_ema = compute_ema }

function EMA:setup()
  local options = self.options
  if options.half_life and options.smoothing then
    etude.fail("EMA takes half_life or smoothing, but not both")
  elseif
    options.ema_start.value < 0 or options.ema_start.unit == "dur" and options.ema_start.value > 1
  then
    etude.fail("EMA: ema_start must lie within the run, but is %s", options.ema_start)
  end
  local half_life = options.half_life or etude.Time(DEFAULT_HALF_LIFE)
  averaging.check_interval("EMA", "half_life", half_life)
  local interval = options.update_interval or etude.Time(1, half_life.unit)
  averaging.check_interval("EMA", "update_interval", interval)
  if not options.smoothing and interval.unit ~= half_life.unit then
    etude.fail(
      "EMA: half_life is %s and update_interval %s; give them one unit",
      half_life,
      interval
    )
  end
  self._interval = interval
  self._smoothing = options.smoothing or (2 ^ (-interval.value / half_life.value))
end

---Puts the average into a model. The run's own gets its training weights back when it trains on.
---@generic M: etude.Module
---@param model M
---@return M
function EMA:get_ema_model(model)
  local average = self.evaluated_weights
  if not average then
    etude.warn("EMA has no average yet, so the model keeps its own weights")
    return model
  end
  if model == self._model and not self.training_weights then
    self.training_weights = averaging.back_up(model, average)
  end
  averaging.copy_into(model, average)
  return model
end

---Undoes `get_ema_model` on the run's model.
---@generic M: etude.Module
---@param model M
---@return M
function EMA:get_training_model(model)
  if model ~= self._model then
    etude.fail("EMA: get_training_model takes the model that the run trains")
  elseif self.training_weights then
    averaging.copy_into(model, self.training_weights)
    self.training_weights = nil
  end
  return model
end

---A sweep may give one EMA to several Trainers, and each model needs an average of its own.
---@param state etude.State
---@return false
function EMA:init(state)
  if self._model and self._model ~= state.model then
    self.evaluated_weights, self.training_weights = nil, nil
  end
  return false
end

---A run may have been saved, or left, with the average in its model.
---@param state etude.State
---@return boolean acted
function EMA:_hold_training_weights(state)
  local held_average = self.training_weights ~= nil
  self._model = state.model
  self:get_training_model(state.model)
  return held_average
end

EMA.fit_start = EMA._hold_training_weights
EMA.before_dataloader = EMA._hold_training_weights

---A file's tensors are row-major, and an update is faster in the weight's own order.
---@param state etude.State
---@return boolean acted
function EMA:after_load(state)
  for name, parameter in state.model:named_parameters() do
    local average = self.evaluated_weights and self.evaluated_weights[name]
    if average and parameter:dim() == 4 and parameter:is_contiguous("channels_last") then
      average:contiguous_("channels_last")
    end
  end
  return self:_hold_training_weights(state)
end

---@param state etude.State
---@param unit "ba"|"ep" Of which one has just ended.
---@return boolean acted
function EMA:_update(state, unit)
  if unit ~= self._interval.unit then
    return false
  end
  local is_due
  if self.evaluated_weights then
    is_due = etude.Time.of(state.timestamp, unit) % self._interval.value == 0
  else
    is_due = averaging.has_reached(state, self.options.ema_start)
  end
  if is_due then
    self:_hold_training_weights(state)
    self.evaluated_weights =
      averaging.update(self.evaluated_weights or {}, state.model, shares_for(self._smoothing))
  end
  return is_due
end

---@param state etude.State
---@return boolean acted
function EMA:batch_end(state)
  return self:_update(state, "ba")
end

---@param state etude.State
---@return boolean acted
function EMA:epoch_end(state)
  return self:_update(state, "ep")
end

---@param state etude.State
---@return boolean acted
function EMA:eval_start(state)
  local model = state.model
  if not self.evaluated_weights or self.training_weights then
    return false
  end
  self._model = model
  state:defer(function()
    self:get_training_model(model)
  end)
  self:get_ema_model(model)
  return true
end

EMA.predict_start = EMA.eval_start

return EMA
