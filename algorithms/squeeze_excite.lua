local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local OPTIONS = {
  latent_channels = option.number({
    default = 64,
    above = 0,
    max = 1 << 20,
    doc = "The gate's hidden width; below 1, a fraction of the convolution's outputs.",
  }),
  min_channels = option.integer({
    default = 128,
    min = 0,
    doc = "Convolutions with fewer inputs or outputs are left alone.",
  }),
}

local Excited = surgery.mixin("SqueezeExcite", { stage = "output" })

---The gate has bare weights and no Linear layers, which other methods would take for the model's.
---@param conv any
---@param latent number
function Excited.init(conv, latent)
  local channels = conv.out_channels
  local width = math.max(math.floor(latent < 1 and latent * channels or latent), 1)
  conv.squeeze_weight = nn.uniform_parameter({ width, channels }, channels)
  conv.excite_weight = nn.uniform_parameter({ channels, width }, width)
end

---@param conv any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Excited.forward(conv, inner, x)
  local features = inner(conv, x)
  local means = etude.adaptive_avg_pool2d(features, 1):flatten(2)
  local hidden = etude.linear(means, conv.squeeze_weight):relu()
  local gates = etude.linear(hidden, conv.excite_weight):sigmoid()
  return features * gates:unsqueeze(3):unsqueeze(4)
end

local apply_squeeze_excite = surgery.define("squeeze_excite", OPTIONS, function(model, options)
  local count = surgery.replace(model, {
    [nn.Conv2d] = function(conv)
      if math.min(conv.in_channels, conv.out_channels) >= options.min_channels then
        return surgery.extend(conv, Excited, options.latent_channels)
      end
    end,
  })
  return count, ("it looks for Conv2d with %d channels or more"):format(options.min_channels)
end)

---Gates each channel of a convolution by the means of all its channels (Hu et al., 2018).
---@class SqueezeExcite: etude.Algorithm
---@overload fun(options?: { latent_channels?: number, min_channels?: integer }): SqueezeExcite
local SqueezeExcite = etude.algorithm("SqueezeExcite", OPTIONS, { phase = "surgery" })

SqueezeExcite.functional = { apply_squeeze_excite = apply_squeeze_excite }

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function SqueezeExcite:init(state, logger)
  local changed = apply_squeeze_excite(state.model, self.options)
  local count = #mixed_in(state.model, Excited)
  logger:log_hyperparameters({ ["squeeze_excite/num_squeeze_excite_layers"] = count })
  return changed > 0
end

return SqueezeExcite
