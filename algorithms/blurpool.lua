local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local OPTIONS = {
  replace_convs = option.boolean({ default = true, doc = "Blur at strided convolutions." }),
  replace_maxpools = option.boolean({ default = true, doc = "Blur at max pooling." }),
  blur_first = option.boolean({
    default = true,
    doc = "Blur before a convolution. Otherwise it runs at stride 1, and the blur subsamples.",
  }),
  min_channels = option.integer({
    default = 16,
    min = 0,
    doc = "Convolutions with fewer inputs, such as the first, are left alone.",
  }),
}

local Blurred = surgery.mixin("BlurPool", { stage = "input" })

---@param layer any
---@param blur_first boolean
function Blurred.init(layer, blur_first)
  layer.blur_first = blur_first
end

---@param layer any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Blurred.forward(layer, inner, x)
  if layer.blur_first then
    return inner(layer, etude.blur2d(x))
  end
  return etude.blur2d(inner(surgery.with(layer, { stride = 1 }), x), { stride = layer.stride })
end

---@param options table
local function require_a_target(options)
  if not (options.replace_convs or options.replace_maxpools) then
    etude.fail("BlurPool would change nothing: replace_convs and replace_maxpools are both false")
  end
end

local apply_blurpool = surgery.define("blurpool", OPTIONS, function(model, options)
  require_a_target(options)
  local count = surgery.replace(model, {
    [nn.Conv2d] = function(conv)
      local is_strided = math.max(table.unpack(conv.stride)) > 1
      if options.replace_convs and is_strided and conv.in_channels >= options.min_channels then
        return surgery.extend(conv, Blurred, options.blur_first)
      end
    end,
    [nn.MaxPool2d] = function(pool)
      if options.replace_maxpools then
        return surgery.extend(pool, Blurred, false)
      end
    end,
  })
  local reason = "it looks for MaxPool2d, and for strided Conv2d with %d inputs or more"
  return count, reason:format(options.min_channels)
end)

---Filters out high frequencies wherever the model subsamples (Zhang, 2019).
---@class BlurPool: etude.Algorithm
---@overload fun(options?: table): BlurPool
local BlurPool = etude.algorithm("BlurPool", OPTIONS, { phase = "surgery" })

BlurPool.functional = { apply_blurpool = apply_blurpool }

function BlurPool:setup()
  require_a_target(self.options)
end

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function BlurPool:init(state, logger)
  local changed = apply_blurpool(state.model, self.options)
  logger:log_hyperparameters({
    ["blurpool/num_blurpool_layers"] = #mixed_in(state.model, Blurred, nn.MaxPool2d),
    ["blurpool/num_blurconv_layers"] = #mixed_in(state.model, Blurred, nn.Conv2d),
  })
  return changed > 0
end

return BlurPool
