local etude = require("etude")
local low_rank = require("etude.algorithms.parts.low_rank")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

---The algorithm and the functional form have different defaults, as in Composer.
---@param min_size integer
---@param latent_features number
---@return etude.Schema
local function schema(min_size, latent_features)
  return {
    factorize_convs = option.boolean({ default = true, doc = "Factorise Conv2d layers." }),
    factorize_linears = option.boolean({ default = true, doc = "Factorise Linear layers." }),
    min_channels = option.integer({
      default = min_size,
      min = 0,
      doc = "Convolutions with fewer inputs or outputs are left alone.",
    }),
    latent_channels = option.number({
      default = 0.25,
      above = 0,
      doc = "A convolution's rank; below 1, a fraction of the lesser of its inputs and outputs.",
    }),
    min_features = option.integer({
      default = min_size,
      min = 0,
      doc = "Linear layers with fewer inputs or outputs are left alone.",
    }),
    latent_features = option.number({
      default = latent_features,
      above = 0,
      doc = "A linear layer's rank, or a fraction likewise.",
    }),
  }
end

local Factorized = surgery.mixin("Factorize", { stage = "core" })

---@param layer any
---@param rank integer
function Factorized.init(layer, rank)
  local _ <close> = etude.scope()
  local weight, shape = layer.weight, layer.weight:shape()
  local up, down = low_rank(weight:flatten(2), rank)
  local format = "row_major"
  if #shape == 4 then
    up, down = up:unsqueeze(3):unsqueeze(4), down:reshape({ rank, table.unpack(shape, 2) })
    format = "channels_last"
  end

  local function like_weight(factor)
    local parameter = nn.Parameter(factor:to(weight:dtype()):contiguous(format))
    return parameter:requires_grad(weight:needs_grad())
  end
  layer.down_weight, layer.up_weight = like_weight(down), like_weight(up)
  layer.weight = nil
end

---@param layer any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Factorized.forward(layer, inner, x)
  if layer.weight then -- a mixin further out has formed the whole weight
    return inner(layer, x)
  elseif layer.down_weight:dim() == 2 then
    return etude.linear(etude.linear(x, layer.down_weight), layer.up_weight, layer.bias)
  end
  local geometry = { stride = layer.stride, padding = layer.padding, dilation = layer.dilation }
  return etude.conv2d(etude.conv2d(x, layer.down_weight, geometry), layer.up_weight, layer.bias)
end

---@param weight etude.Tensor Shape (outputs, inputs, ...).
---@param min_size integer
---@param latent number
---@return integer? rank Nothing if the layer is too narrow, or the factors would be no cheaper.
local function rank_for(weight, min_size, latent)
  local outputs, fan_in = #weight, weight:numel() // #weight
  local narrower = math.min(outputs, weight:size(2))
  local rank = math.max(math.floor(latent < 1 and latent * narrower or latent), 1)
  if narrower >= min_size and rank < fan_in * outputs / (fan_in + outputs) then
    return rank
  end
end

---@param model etude.Module
---@return table<etude.Tensor, integer> # How many modules have each tensor as their weight.
local function count_owners(model)
  local owners = {}
  for _, module in ipairs(model:modules()) do
    local weight = rawget(module, "weight")
    if etude.is_tensor(weight) then
      owners[weight] = (owners[weight] or 0) + 1
    end
  end
  return owners
end

---@param model etude.Module
---@param options table
---@return integer count
---@return string reason
local function factorize(model, options)
  local owners = count_owners(model)
  local function try(layer, min_size, latent)
    -- The other owners of a tied weight would keep it, so the model would only grow.
    local rank = owners[layer.weight] == 1 and rank_for(layer.weight, min_size, latent)
    return rank and surgery.extend(layer, Factorized, rank) or nil
  end

  local count = surgery.replace(model, {
    [nn.Conv2d] = function(conv)
      if options.factorize_convs and conv.groups == 1 then
        return try(conv, options.min_channels, options.latent_channels)
      end
    end,
    [nn.Linear] = function(linear)
      if options.factorize_linears then
        return try(linear, options.min_features, options.latent_features)
      end
    end,
  })
  return count, "no layer is both wide enough and cheaper at the chosen rank"
end

local apply_factorization = surgery.define("factorize", schema(512, 0.25), factorize)

---Splits wide layers into two thin ones (Jaderberg et al., 2014; Denton et al., 2014).
---@class Factorize: etude.Algorithm
---@overload fun(options?: table): Factorize
local Factorize = etude.algorithm("Factorize", schema(256, 128), { phase = "surgery" })

Factorize.functional = { apply_factorization = apply_factorization }

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function Factorize:init(state, logger)
  local changed = apply_factorization(state.model, self.options)
  logger:log_hyperparameters({
    ["factorize/num_conv2d_replacements"] = #mixed_in(state.model, Factorized, nn.Conv2d),
    ["factorize/num_linear_replacements"] = #mixed_in(state.model, Factorized, nn.Linear),
  })
  return changed > 0
end

return Factorize
