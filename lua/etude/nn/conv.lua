local etude = require("etude")
local sizes = require("etude.nn.sizes")
local tables = require("etude.tables")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  stride = sizes.pair(1, { default = 1, doc = "The window's step." }),
  padding = sizes.pair(0, { default = 0, doc = "Zeros added on each side." }),
  dilation = sizes.pair(1, { default = 1, doc = "The step within the window." }),
  groups = option.integer({ default = 1, min = 1, doc = "Sets of channels that do not mix." }),
  bias = option.boolean({ default = true, doc = "Whether to add a learned bias." }),
}

local TRANSPOSED_OPTIONS = tables.merge(OPTIONS, {
  padding = sizes.pair(0, { default = 0, doc = "Pixels cut from each side of the output." }),
  output_padding = sizes.pair(
    0,
    { default = 0, doc = "Pixels added at the bottom and right; less than the stride." }
  ),
})

---@class etude.nn.Conv: etude.Module
---@field _schema etude.Schema
---@field _transposed? boolean The weight's first axis is then the inputs.
local Conv = nn.module("Conv")

---@param in_channels integer
---@param out_channels integer
---@param kernel_size etude.Pair
---@param options? table
function Conv:init(in_channels, out_channels, kernel_size, options)
  local name = self.class_name
  self.in_channels = option.check(name, "in_channels", sizes.COUNT, in_channels)
  self.out_channels = option.check(name, "out_channels", sizes.COUNT, out_channels)
  self.kernel_size = option.check(name, "kernel_size", sizes.WINDOW, kernel_size)
  options = option.resolve(name, self._schema, options)
  self.stride, self.padding = options.stride, options.padding
  self.dilation, self.groups = options.dilation, options.groups
  self.output_padding = options.output_padding
  if self.in_channels % self.groups ~= 0 or self.out_channels % self.groups ~= 0 then
    etude.fail(
      "%s: %d groups must divide both %d and %d channels",
      name,
      self.groups,
      in_channels,
      out_channels
    )
  end

  local whole, grouped = self.out_channels, self.in_channels
  if self._transposed then
    whole, grouped = grouped, whole
  end
  local shape = { whole, grouped // self.groups, table.unpack(self.kernel_size) }
  local fan_in = shape[2] * shape[3] * shape[4]
  self.weight = nn.uniform_parameter(shape, fan_in):contiguous_("channels_last")
  self.bias = options.bias and nn.uniform_parameter({ self.out_channels }, fan_in) or nil
end

---@return string
function Conv:_summary()
  return ("%d -> %d, %s, stride %s, padding %s"):format(
    self.in_channels,
    self.out_channels,
    sizes.spell(self.kernel_size),
    sizes.spell(self.stride),
    sizes.spell(self.padding)
  )
end

---@class etude.nn.Conv2d: etude.nn.Conv
---@overload fun(x: etude.Tensor): etude.Tensor
local Conv2d = nn.module("Conv2d", Conv)
Conv2d._schema = OPTIONS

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

---@class etude.nn.ConvTranspose2d: etude.nn.Conv
---@overload fun(x: etude.Tensor): etude.Tensor
local ConvTranspose2d = nn.module("ConvTranspose2d", Conv)
ConvTranspose2d._schema = TRANSPOSED_OPTIONS
ConvTranspose2d._transposed = true

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor
function ConvTranspose2d:forward(x)
  return etude.conv_transpose2d(x, self.weight, self.bias, {
    stride = self.stride,
    padding = self.padding,
    output_padding = self.output_padding,
    dilation = self.dilation,
    groups = self.groups,
  })
end

return { Conv2d = Conv2d, ConvTranspose2d = ConvTranspose2d }
