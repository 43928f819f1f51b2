local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local EPS = 1e-10

local OPTIONS = {
  n_last_layers_ignore = option.integer({
    default = 0,
    min = 0,
    doc = "How many of the last convolutions to leave alone, in the order of the model's fields.",
  }),
}

---Factors of the standardised product, so that a factorised layer stays cheap. A row of the product
---is a sum of rows of `down`, so centring those centres it; its scale then goes into `up`.
---@param conv any
---@return table<string, etude.Tensor>
local function standardized_factors(conv)
  local _ <close> = etude.autocast("float32")
  local dtype = conv.up_weight:dtype()
  local wide = dtype == "float64" and dtype or "float32"
  local up, down = conv.up_weight:to(wide), conv.down_weight:to(wide)
  down = down - down:mean({ 2, 3, 4 }, { keepdim = true })
  local variance = up:flatten(2):matmul(down:flatten(2)):square():mean(2)
  up = up / (variance + EPS):sqrt():reshape({ -1, 1, 1, 1 })
  return { up_weight = up:to(dtype), down_weight = down:to(dtype) }
end

local Standardized = surgery.mixin("WeightStandardization", { stage = "weight" })

---@param conv any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Standardized.forward(conv, inner, x)
  if not conv.weight then
    return inner(surgery.with(conv, standardized_factors(conv)), x)
  end
  local weight = etude.standardize_weight(conv.weight, { eps = EPS })
  return inner(surgery.with(conv, { weight = weight }), x)
end

---@param model etude.Module
---@param options { n_last_layers_ignore: integer }
---@return integer count
---@return string reason
local function standardize(model, options)
  local convs = {}
  for _, module in ipairs(model:modules()) do
    if nn.is_instance(module, nn.Conv2d) then
      table.insert(convs, module)
    end
  end

  local count = 0
  for index = 1, #convs - options.n_last_layers_ignore do
    local conv = convs[index]
    -- A filter of one number would become 0.
    local fan_in = conv.in_channels // conv.groups * conv.kernel_size[1] * conv.kernel_size[2]
    if fan_in > 1 and surgery.extend(conv, Standardized) then
      count = count + 1
    end
  end
  local reason = "it has %d Conv2d, and the last %d are ignored"
  return count, reason:format(#convs, options.n_last_layers_ignore)
end

local apply_weight_standardization = surgery.define("weight_standardization", OPTIONS, standardize)

---Gives each filter of a convolution a mean of 0 and a variance of 1 (Qiao et al., 2019).
---@class WeightStandardization: etude.Algorithm
---@overload fun(options?: { n_last_layers_ignore?: integer }): WeightStandardization
local WeightStandardization =
  etude.algorithm("WeightStandardization", OPTIONS, { phase = "surgery" })

WeightStandardization.functional = { apply_weight_standardization = apply_weight_standardization }

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function WeightStandardization:init(state, logger)
  local changed = apply_weight_standardization(state.model, self.options)
  local count = #mixed_in(state.model, Standardized)
  logger:log_hyperparameters({ ["WeightStandardization/num_weights_standardized"] = count })
  return changed > 0
end

return WeightStandardization
