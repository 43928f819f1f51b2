local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local option = etude.option

local SMOOTHING = option.number({
  default = 0.1,
  min = 0,
  max = 1,
  doc = "Probability mass shared among all classes.",
})

---@param value any
---@return boolean
local function are_logits(value)
  return etude.is_tensor(value) and value:dim() >= 2
end

---Ignored labels stay all zero, and so stay out of the loss.
---@param logits etude.Tensor
---@param target etude.Tensor
---@param smoothing number
---@return etude.Tensor
local function smooth_labels(logits, target, smoothing)
  local classes = logits:size(2)
  local dense = etude.dense_target(target, classes)
  return dense * (1 - smoothing) + dense:sum(2, { keepdim = true }) * (smoothing / classes)
end

---For a language model, whose logits are [batch, length, classes].
---@param logits etude.Tensor
---@param target etude.Tensor
---@param smoothing number
---@return etude.Tensor
local function smooth_tokens(logits, target, smoothing)
  return smooth_labels(logits:flatten(1, 2), target:flatten(1, 2), smoothing):reshape(
    logits:shape()
  )
end

---@param logits etude.Tensor
---@param target etude.Tensor
---@param model? etude.Model Its `max_length` decides where the shapes cannot.
---@return function
local function smoother_for(logits, target, model)
  if logits:dim() ~= 3 or target:dim() < 2 or target:size(2) ~= logits:size(2) then
    return smooth_labels
  end
  local only_fits_tokens = target:dim() == 2 and target:size(2) ~= logits:size(3)
  return (only_fits_tokens or model and model.max_length) and smooth_tokens or smooth_labels
end

---Blends targets with the uniform distribution (Szegedy et al., 2016).
---@class LabelSmoothing: etude.Algorithm
---@field options { smoothing: number, target_key: string }
---@overload fun(options?: { smoothing?: number, target_key?: string }): LabelSmoothing
local LabelSmoothing = etude.algorithm("LabelSmoothing", {
  smoothing = SMOOTHING,
  target_key = batches.TARGET_KEY,
}, { phase = "target" })

---@param state etude.State
function LabelSmoothing:before_loss(state)
  local batch, key = state.batch, self.options.target_key
  if not are_logits(state.outputs) then
    etude.fail("LabelSmoothing needs the model to return logits of shape [batch, classes, ...]")
  end
  self._hard_target = batches.tensor_field("LabelSmoothing", batch, key)
  local smooth = smoother_for(state.outputs, self._hard_target, state.model)
  batch[key] = etude.scope(smooth, state.outputs, self._hard_target, self.options.smoothing)
end

---@param state etude.State
function LabelSmoothing:after_loss(state)
  state.batch[self.options.target_key], self._hard_target = self._hard_target, nil
end

LabelSmoothing.functional = {}

---@param logits etude.Tensor Of shape [batch, classes, ...].
---@param target etude.Tensor Labels, or probabilities in the logits' shape.
---@param options? { smoothing?: number }
---@return etude.Tensor
function LabelSmoothing.functional.smooth_labels(logits, target, options)
  options = option.resolve("smooth_labels", { smoothing = SMOOTHING }, options)
  if not are_logits(logits) then
    etude.fail("smooth_labels needs logits of shape [batch, classes, ...] first")
  end
  batches.check_tensor("smooth_labels", "the target", target)
  return etude.scope(smoother_for(logits, target), logits, target, options.smoothing)
end

return LabelSmoothing
