---The layers that most convolutional networks are made of.
local etude = require("etude")
local nn = etude.nn

local layers = {}

---@class etude.models.ConvOptions
---@field stride? integer
---@field dilation? integer
---@field groups? integer
---@field bias? boolean False by default, since a norm mostly follows.

---A convolution, padded so that only its stride changes the size.
---@param inputs integer
---@param outputs integer
---@param kernel integer
---@param options? etude.models.ConvOptions
---@return etude.nn.Conv2d
function layers.conv(inputs, outputs, kernel, options)
  options = options or {}
  return nn.Conv2d(inputs, outputs, kernel, {
    stride = options.stride,
    dilation = options.dilation,
    padding = kernel // 2 * (options.dilation or 1),
    groups = options.groups,
    bias = options.bias or false,
  })
end

---A convolution and a batch norm, which torchvision names 0 and 1.
---@param inputs integer
---@param outputs integer
---@param kernel integer
---@param options? etude.models.ConvOptions
---@return etude.nn.Sequential
function layers.conv_norm(inputs, outputs, kernel, options)
  return nn.Sequential({ layers.conv(inputs, outputs, kernel, options), nn.BatchNorm2d(outputs) })
end

---@param inputs integer
---@param outputs integer
---@param kernel integer
---@param options? etude.models.ConvOptions
---@return etude.nn.Sequential
function layers.conv_norm_relu(inputs, outputs, kernel, options)
  local stack = layers.conv_norm(inputs, outputs, kernel, options)
  stack:append(nn.ReLU())
  return stack
end

---@param x etude.Tensor Shape (batch, channels, height, width).
---@return etude.Tensor Shape (batch, channels, 1, 1).
function layers.global_average(x)
  return etude.adaptive_avg_pool2d(x, 1)
end

---@param x etude.Tensor
---@return integer[] Its height and width.
function layers.size_of(x)
  return { x:size(3), x:size(4) }
end

return layers
