local etude = require("etude")
local sizes = require("etude.nn.sizes")
local tables = require("etude.tables")
local nn, option = etude.nn, etude.option

local WINDOW_OPTIONS = {
  stride = sizes.pair(1, { doc = "The kernel size by default." }),
  padding = sizes.pair(0, { default = 0, doc = "Added on each side." }),
}

---@class etude.nn.Pool: etude.Module
---@field _schema etude.Schema
---@overload fun(x: etude.Tensor): etude.Tensor
local Pool = nn.module("Pool")

---@param kernel_size etude.Pair
---@param options? table
function Pool:init(kernel_size, options)
  self.kernel_size = option.check(self.class_name, "kernel_size", sizes.WINDOW, kernel_size)
  options = option.resolve(self.class_name, self._schema, options)
  self.stride, self.padding = options.stride or self.kernel_size, options.padding
  self.count_include_pad = options.count_include_pad
end

---@return string
function Pool:_summary()
  return ("%s, stride %s"):format(sizes.spell(self.kernel_size), sizes.spell(self.stride))
end

---@class etude.nn.MaxPool2d: etude.nn.Pool
local MaxPool2d = nn.module("MaxPool2d", Pool)
MaxPool2d._schema = WINDOW_OPTIONS

---@param x etude.Tensor
---@return etude.Tensor
function MaxPool2d:forward(x)
  return etude.max_pool2d(x, self.kernel_size, { stride = self.stride, padding = self.padding })
end

---@class etude.nn.AvgPool2d: etude.nn.Pool
local AvgPool2d = nn.module("AvgPool2d", Pool)
AvgPool2d._schema = tables.merge(WINDOW_OPTIONS, {
  count_include_pad = option.boolean({ default = true, doc = "Whether padding counts as zeros." }),
})

---@param x etude.Tensor
---@return etude.Tensor
function AvgPool2d:forward(x)
  return etude.avg_pool2d(x, self.kernel_size, {
    stride = self.stride,
    padding = self.padding,
    count_include_pad = self.count_include_pad,
  })
end

---@class etude.nn.AdaptiveAvgPool2d: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local AdaptiveAvgPool2d = nn.module("AdaptiveAvgPool2d")

---@param output_size etude.Pair
function AdaptiveAvgPool2d:init(output_size)
  self.output_size = option.check(self.class_name, "output_size", sizes.WINDOW, output_size)
end

---@param x etude.Tensor
---@return etude.Tensor
function AdaptiveAvgPool2d:forward(x)
  return etude.adaptive_avg_pool2d(x, self.output_size)
end

---@return string
function AdaptiveAvgPool2d:_summary()
  return sizes.spell(self.output_size)
end

return { AdaptiveAvgPool2d = AdaptiveAvgPool2d, AvgPool2d = AvgPool2d, MaxPool2d = MaxPool2d }
