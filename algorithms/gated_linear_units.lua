local etude = require("etude")
local language = require("etude.models.parts.language")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

---@type table<string, fun(): etude.Module>
local ACTIVATIONS = {
  gelu = nn.GELU,
  gelu_tanh = function()
    return nn.GELU({ approximate = "tanh" })
  end,
  relu = nn.ReLU,
  sigmoid = nn.Sigmoid,
  silu = nn.SiLU,
}

local OPTIONS = {
  act_fn = option.choice({
    choices = { "gelu", "gelu_tanh", "relu", "sigmoid", "silu" },
    doc = "The gate's activation; the model's own by default.",
  }),
  gated_layer_bias = option.boolean({ default = false, doc = "Whether the gate keeps its bias." }),
  non_gated_layer_bias = option.boolean({
    default = false,
    doc = "Whether the added layer has a bias.",
  }),
}

---For the first half of the feed-forward block, whose `dense` becomes the gate.
local Gated = surgery.mixin("GatedLinearUnits", { stage = "adapter" })

---@param options table
---@param sizes table The model's options.
function Gated:init(options, sizes)
  self.non_gated = language.linear(
    sizes.hidden_size,
    sizes.intermediate_size,
    sizes.initializer_range,
    options.non_gated_layer_bias
  )
  if not options.gated_layer_bias then
    self.dense.bias = nil
  end
  if options.act_fn then
    self.act = ACTIVATIONS[options.act_fn]()
  end
end

---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Gated:forward(inner, x)
  return inner(self, x) * self.non_gated(x)
end

---For the second half, which then drops the gated units and not their projection.
local DropsFirst = surgery.mixin("DropsFirst", { stage = "core" })

---@param x etude.Tensor
---@param residual etude.Tensor
---@return etude.Tensor
function DropsFirst:forward(_, x, residual)
  return self.LayerNorm(self.dense(self.dropout(x)) + residual)
end

---@param layers any[]
local function require_one_activation(layers)
  local first = layers[1].intermediate.act.class_name
  for _, layer in ipairs(layers) do
    local own = layer.intermediate.act.class_name
    if own ~= first then
      etude.fail("GatedLinearUnits: the layers use both %s and %s; choose by act_fn", first, own)
    end
  end
end

---@param model any A BERT.
---@param options table
---@return integer count
local function gate_layers(model, options)
  local layers, count = model.bert.encoder.layer, 0
  if not options.act_fn then
    require_one_activation(layers)
  end
  for _, layer in ipairs(layers) do
    if surgery.extend(layer.intermediate, Gated, options, model.options) then
      surgery.extend(layer.output, DropsFirst)
      count = count + 1
    end
  end
  return count
end

local apply = surgery.define("gated_linear_units", OPTIONS, function(root, options)
  local count
  for _, model in ipairs(root:modules()) do
    if model.family == "bert" then
      count = (count or 0) + gate_layers(model, options)
    end
  end
  if not count then
    etude.fail("GatedLinearUnits needs a BERT, but the model is a %s", root.class_name)
  end
  return count, "its layers are gated already"
end)

---Multiplies the activations of BERT's feed-forward blocks by a second projection (Shazeer, 2020).
---@class GatedLinearUnits: etude.Algorithm
---@overload fun(options?: table): GatedLinearUnits
local GatedLinearUnits = etude.algorithm("GatedLinearUnits", OPTIONS, { phase = "rebuild" })

GatedLinearUnits.functional = { apply_gated_linear_units = apply }

---@param state etude.State
---@return boolean acted
function GatedLinearUnits:init(state)
  return apply(state.model, self.options) > 0
end

return GatedLinearUnits
