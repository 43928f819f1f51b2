local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  size = sizes.pair(1, { doc = "The output's height and width." }),
  scale_factor = sizes.pair_of(
    option.number({ above = 0 }),
    "a number above 0",
    { doc = "In place of size." }
  ),
  mode = option.choice({
    choices = { "nearest", "bilinear" },
    default = "nearest",
    doc = "How it samples.",
  }),
}

---@class etude.nn.Upsample: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local Upsample = nn.module("Upsample")

---@param options etude.InterpolateOptions
function Upsample:init(options)
  options = option.resolve(self.class_name, OPTIONS, options)
  if (options.size == nil) == (options.scale_factor == nil) then
    etude.fail("%s needs either size or scale_factor, and not both", self.class_name)
  end
  self.size, self.scale_factor, self.mode = options.size, options.scale_factor, options.mode
end

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor
function Upsample:forward(x)
  local options = { size = self.size, scale_factor = self.scale_factor, mode = self.mode }
  return etude.interpolate(x, options)
end

---@return string
function Upsample:_summary()
  if self.size then
    return ("to %s, %s"):format(sizes.spell(self.size), self.mode)
  end
  return ("by %gx%g, %s"):format(self.scale_factor[1], self.scale_factor[2], self.mode)
end

return { Upsample = Upsample }
