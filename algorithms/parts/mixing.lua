---What MixUp and CutMix share. Each mixes the inputs at before_forward, and at before_loss does the
---same to the target as the method before it has left it. So in either order the labels'
---weights are the sources' shares of the input.
local batches = require("etude.algorithms.parts.batches")
local etude = require("etude")
local option = etude.option

local mixing = {}

---@class etude.Mix
---@field partners etude.Tensor The row that each row is mixed with.
---@field kept number The share of each input that is still its own.
---@field mix_mask? fun(mask: etude.Tensor, mix: etude.Mix): etude.Tensor In place of a blend.

---@class etude.Mixer: etude.Algorithm
---@field mix_input fun(self: any, input: etude.Tensor, target: etude.Tensor): etude.Tensor, etude.Mix
---@field _mix? etude.Mix
---@field _own_target? etude.Tensor

mixing.INDICES = option.tensor({ doc = "Each row's partner, from 0." })

---@param default number
---@param doc string
---@return etude.Option
function mixing.alpha_option(default, doc)
  return option.number({ default = default, min = 0, max = 1e6, doc = doc })
end

---Checks the arguments of a functional form.
---@param owner string
---@param input etude.Tensor
---@param target etude.Tensor
---@param indices? etude.Tensor
function mixing.check_rows(owner, input, target, indices)
  batches.check_tensor(owner, "the target", target)
  if target:dim() == 0 or #target ~= #input then
    etude.fail("%s: the input has %d rows, but the target is %s", owner, #input, target:describe())
  elseif indices and (indices:dim() ~= 1 or #indices ~= #input) then
    etude.fail("%s: the input has %d rows, but indices is %s", owner, #input, indices:describe())
  end
end

---@param x etude.Tensor
---@param mix etude.Mix
---@return etude.Tensor
function mixing.blend(x, mix)
  return x * mix.kept + x[mix.partners] * (1 - mix.kept)
end

---@param labels etude.Tensor
---@param classes integer
---@param mix etude.Mix
---@return etude.Tensor
local function blend_labels(labels, classes, mix)
  return mixing.blend(etude.dense_target(labels, classes), mix)
end

---Both losses must see the targets as the other methods leave them. The partners' loss is computed
---afresh, so it would lack what a second method did to the first loss.
---@param self etude.Mixer
local function setup(self)
  if self.options.interpolate_loss then
    self.phase, self.claims = "loss", { "interpolate the loss" }
  end
end

---@param self etude.Mixer
---@param state etude.State
local function before_forward(self, state)
  local batch, options = state.batch, self.options
  local input = batches.tensor_field(self.class_name, batch, options.input_key)
  local target = batches.tensor_field(self.class_name, batch, options.target_key)
  batch[options.input_key], self._mix = self:mix_input(input, target)
end

---@param self etude.Mixer
---@param state etude.State
---@return boolean acted
local function before_loss(self, state)
  if self.options.interpolate_loss then
    return false
  end
  local batch, key, mix = state.batch, self.options.target_key, assert(self._mix)
  local target, logits = batch[key], state.outputs
  self._own_target = target
  if mix.mix_mask then
    batch[key] = etude.scope(mix.mix_mask, target, mix)
  elseif target:is_floating_point() then
    batch[key] = etude.scope(mixing.blend, target, mix)
  elseif etude.is_tensor(logits) and logits:dim() >= 2 then
    batch[key] = etude.scope(blend_labels, target, logits:size(2), mix)
  else
    local message = "%s needs logits of shape [batch, classes, ...], or interpolate_loss = true"
    etude.fail(message, self.class_name)
  end
  return true
end

---@param state etude.State
---@param key string
---@param mix etude.Mix
local function interpolate_loss(state, key, mix)
  local partners_batch = {}
  for name, value in pairs(state.batch) do
    partners_batch[name] = value
  end
  partners_batch[key] = partners_batch[key][mix.partners]

  -- The model may return several losses, which the state joins as it did the first ones.
  local own, model = state.loss, state.model
  state.loss = batches.in_precision(state, model.loss, model, state.outputs, partners_batch)
  local loss = own * mix.kept + state.loss * (1 - mix.kept)
  if own.count then
    loss.count = own.count
  end
  state.loss = loss
end

---@param self etude.Mixer
---@param state etude.State
local function after_loss(self, state)
  if self.options.interpolate_loss then
    interpolate_loss(state, self.options.target_key, assert(self._mix))
  else
    state.batch[self.options.target_key] = self._own_target
  end
  self._mix, self._own_target = nil, nil
end

---Defines a class of algorithm, which needs the method `mix_input`.
---@param name string
---@param schema etude.Schema
---@return any
function mixing.define(name, schema)
  schema.input_key, schema.target_key = batches.INPUT_KEY, batches.TARGET_KEY
  schema.interpolate_loss = option.boolean({
    default = false,
    doc = "Mix two losses instead of the targets, for a loss that takes only labels.",
  })
  local Mixer = etude.algorithm(name, schema, { phase = "mix" })
  Mixer.setup, Mixer.before_forward = setup, before_forward
  Mixer.before_loss, Mixer.after_loss = before_loss, after_loss
  return Mixer
end

return mixing
