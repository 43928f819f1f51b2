local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  stride = sizes.pair(1, { default = 1 }),
  padding = sizes.pair(0, { default = 0, doc = "Zeros added on each side." }),
  dilation = sizes.pair(1, { default = 1 }),
  groups = option.integer({ default = 1, min = 1, doc = "Sets of channels that do not mix." }),
  bias = option.boolean({ default = true, doc = "Whether to add a learned bias." }),
}

---@class etude.nn.Conv2d: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local Conv2d = nn.module("Conv2d")

---@param in_channels integer
---@param out_channels integer
---@param kernel_size etude.Pair
---@param options? table
function Conv2d:init(in_channels, out_channels, kernel_size, options)
  self.in_channels = option.check("Conv2d", "in_channels", sizes.COUNT, in_channels)
  self.out_channels = option.check("Conv2d", "out_channels", sizes.COUNT, out_channels)
  self.kernel_size = option.check("Conv2d", "kernel_size", sizes.WINDOW, kernel_size)
  options = option.resolve("Conv2d", OPTIONS, options)
  self.stride, self.padding = options.stride, options.padding
  self.dilation, self.groups = options.dilation, options.groups
  if self.in_channels % self.groups ~= 0 or self.out_channels % self.groups ~= 0 then
    etude.fail(
      "Conv2d: %d groups must divide both %d and %d channels",
      self.groups,
      in_channels,
      out_channels
    )
  end

  local shape =
    { self.out_channels, self.in_channels // self.groups, table.unpack(self.kernel_size) }
  local fan_in = shape[2] * shape[3] * shape[4]
  self.weight = nn.uniform_parameter(shape, fan_in):contiguous_("channels_last")
  self.bias = options.bias and nn.uniform_parameter({ self.out_channels }, fan_in) or nil
end

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor
function Conv2d:forward(x)
  return etude.conv2d(x, self.weight, self.bias, {
    stride = self.stride,
    padding = self.padding,
    dilation = self.dilation,
    groups = self.groups,
  })
end

---@return string
function Conv2d:_summary()
  return ("%d -> %d, %s, stride %s, padding %s"):format(
    self.in_channels,
    self.out_channels,
    sizes.spell(self.kernel_size),
    sizes.spell(self.stride),
    sizes.spell(self.padding)
  )
end

return { Conv2d = Conv2d }
