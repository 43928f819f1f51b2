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

---Blends targets with the uniform distribution (Szegedy et al., 2016).
---@class LabelSmoothing: etude.Algorithm
---@field options { smoothing: number, target_key: string }
---@overload fun(options?: { smoothing?: number, target_key?: string }): LabelSmoothing
local LabelSmoothing = etude.algorithm("LabelSmoothing", {
  smoothing = SMOOTHING,
  target_key = option.string({ default = "target", doc = "The batch's field with the targets." }),
}, { phase = "target" })

---@param state etude.State
function LabelSmoothing:before_loss(state)
  local batch, key = state.batch, self.options.target_key
  if not are_logits(state.outputs) then
    etude.fail("LabelSmoothing needs the model to return logits of shape [batch, classes, ...]")
  end
  self._hard_target = etude.batch_field(batch, key)
  batch[key] = etude.scope(smooth_labels, state.outputs, self._hard_target, self.options.smoothing)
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
  return etude.scope(smooth_labels, logits, target, options.smoothing)
end

return LabelSmoothing
