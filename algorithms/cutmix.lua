local etude = require("etude")
local option, random = etude.option, etude.random

---Pixels from `first` up to but not including `stop`, counted from 0.
---@alias CutMix.Span { first: integer, stop: integer }

---@param side integer
---@param kept number The share of the area that is to stay.
---@param uniform boolean Lets the centre fall outside, so that edges are cut as often as the middle.
---@return CutMix.Span
local function draw_span(side, kept, uniform)
  local half = math.floor(side * math.sqrt(1 - kept)) // 2
  local margin = uniform and half or 0
  local centre = random.integer(-margin, side + margin - 1)
  return {
    first = math.min(math.max(centre - half, 0), side),
    stop = math.max(math.min(centre + half, side), 0),
  }
end

---@param side integer
---@param span CutMix.Span
---@return etude.Tensor
local function within(side, span)
  local positions = etude.arange(side)
  return positions:ge(span.first) & positions:lt(span.stop)
end

---The box is a mask and not a slice, so that its moving changes no shape, and so no plan.
---@param x etude.Tensor With the height and the width last.
---@param mix CutMix.Mix
---@return etude.Tensor
local function paste(x, mix)
  local box = within(x:size(-2), mix.rows):unsqueeze(2) & within(x:size(-1), mix.columns)
  return etude.where(box, x[mix.partners], x)
end

---@param target etude.Tensor
---@param classes integer
---@param mix CutMix.Mix
---@return etude.Tensor
local function blend(target, classes, mix)
  local dense = etude.dense_target(target, classes)
  return dense * mix.kept + dense[mix.partners] * (1 - mix.kept)
end

---@param batch etude.Batch
---@param key string
---@return etude.Tensor
local function tensor_field(batch, key)
  local value = etude.batch_field(batch, key)
  if not etude.is_tensor(value) then
    etude.fail("CutMix needs the batch's field '%s' to be a tensor", key)
  end
  return value
end

---@class CutMix.Mix
---@field partners etude.Tensor
---@field rows CutMix.Span
---@field columns CutMix.Span
---@field kept number The share of each image that is still its own.

---Pastes a box from another image of the batch, and mixes the targets by area (Yun et al., 2019).
---@class CutMix: etude.Algorithm
---@field _mix? CutMix.Mix
---@overload fun(options?: table): CutMix
local CutMix = etude.algorithm("CutMix", {
  alpha = option.number({
    default = 1,
    min = 0,
    max = 1e6,
    doc = "The area kept is drawn from Beta(alpha, alpha); 0 mixes nothing.",
  }),
  interpolate_loss = option.boolean({
    default = false,
    doc = "Mix two losses instead of the targets, for a loss that takes only labels.",
  }),
  uniform_sampling = option.boolean({ default = false, doc = "Cut every pixel equally often." }),
  input_key = option.string({ default = "input", doc = "The batch's field with the images." }),
  target_key = option.string({ default = "target", doc = "The batch's field with the targets." }),
}, { phase = "mix" })

---Both losses must see the targets as the other methods leave them. The partners' loss is computed
---afresh, so it would lack what a second CutMix did to the first loss.
function CutMix:setup()
  if self.options.interpolate_loss then
    self.phase, self.conflicts = "loss", { "CutMix" }
  end
end

---@param images etude.Tensor
---@return CutMix.Mix
function CutMix:draw(images)
  local alpha, uniform = self.options.alpha, self.options.uniform_sampling
  local height, width = images:size(3), images:size(4)
  local kept = alpha > 0 and random.beta(alpha, alpha) or 1
  local rows, columns = draw_span(height, kept, uniform), draw_span(width, kept, uniform)
  local area = (rows.stop - rows.first) * (columns.stop - columns.first)
  return {
    partners = etude.randperm(#images),
    rows = rows,
    columns = columns,
    kept = 1 - area / (height * width),
  }
end

---@param state etude.State
function CutMix:before_forward(state)
  local batch, options = state.batch, self.options
  local images, target =
    tensor_field(batch, options.input_key), tensor_field(batch, options.target_key)
  if images:dim() ~= 4 then
    etude.fail(
      "CutMix needs images of shape [batch, channels, height, width], but got %s",
      images:describe()
    )
  end
  local mix = self:draw(images)
  batch[options.input_key] = etude.scope(paste, images, mix)

  local is_mask = target:dim() >= 3
    and target:size(-2) == images:size(3)
    and target:size(-1) == images:size(4)
  if is_mask and options.interpolate_loss then
    etude.fail("CutMix pastes the box into masks too, so there are no losses to interpolate")
  elseif is_mask then
    batch[options.target_key] = etude.scope(paste, target, mix)
  end
  self._mix = not is_mask and mix or nil
end

---@param state etude.State
function CutMix:before_loss(state)
  if self._mix and not self.options.interpolate_loss then
    if not etude.is_tensor(state.outputs) or state.outputs:dim() < 2 then
      etude.fail("CutMix needs logits of shape [batch, classes, ...], or interpolate_loss = true")
    end
    local batch, key = state.batch, self.options.target_key
    self._own_target = batch[key]
    batch[key] = etude.scope(blend, self._own_target, state.outputs:size(2), self._mix)
  end
end

---@param state etude.State
---@return etude.Tensor
function CutMix:interpolate(state)
  local mix, key = assert(self._mix), self.options.target_key
  local partners_batch = {}
  for name, value in pairs(state.batch) do
    partners_batch[name] = value
  end
  partners_batch[key] = partners_batch[key][mix.partners]
  local partners_loss = state.model:loss(state.outputs, partners_batch)
  local loss = state.loss * mix.kept + partners_loss * (1 - mix.kept)
  if state.loss.count then
    loss.count = state.loss.count
  end
  return loss
end

---@param state etude.State
function CutMix:after_loss(state)
  if self._mix and self.options.interpolate_loss then
    state.loss = etude.scope(self.interpolate, self, state)
  elseif self._mix then
    state.batch[self.options.target_key] = self._own_target
  end
  self._mix, self._own_target = nil, nil
end

return CutMix
