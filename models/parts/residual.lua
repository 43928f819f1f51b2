---Residual blocks (He et al., 2016), with torchvision's names.
local etude = require("etude")
local layers = require("etude.models.parts.image_layers")
local nn = etude.nn

---@class etude.models.BlockOptions
---@field stride? integer
---@field dilation? integer
---@field shortcut_kernel? integer That of a shortcut that changes the shape; 1 by default.
---@field activation? fun(x: etude.Tensor): etude.Tensor ReLU by default.

---A block gives activation(branch(x) + shortcut(x)), so overriding either method changes one path.
---@class etude.models.ResidualBlock: etude.Module
---@field branch fun(self: etude.models.ResidualBlock, x: etude.Tensor): etude.Tensor
---@field downsample? etude.nn.Sequential
local ResidualBlock = nn.module("ResidualBlock")

---Comes last in a block's `init`, as the shortcut does in its forward pass.
---@param inputs integer
---@param outputs integer
---@param options etude.models.BlockOptions
function ResidualBlock:_join(inputs, outputs, options)
  local stride = options.stride or 1
  if stride ~= 1 or inputs ~= outputs then
    local kernel = options.shortcut_kernel or 1
    self.downsample = layers.conv_norm(inputs, outputs, kernel, { stride = stride })
  end
  self.activation = options.activation or etude.relu
  self.out_channels = outputs
end

---@param x etude.Tensor
---@return etude.Tensor
function ResidualBlock:shortcut(x)
  return self.downsample and self.downsample(x) or x
end

---@param x etude.Tensor
---@return etude.Tensor
function ResidualBlock:forward(x)
  return self.activation(self:branch(x) + self:shortcut(x))
end

---@class etude.models.ResNetBasicBlock: etude.models.ResidualBlock
---@overload fun(...: any): any
local BasicBlock = nn.module("ResNetBasicBlock", ResidualBlock)

---@param inputs integer
---@param width integer
---@param options? etude.models.BlockOptions
function BasicBlock:init(inputs, width, options)
  options = options or {}
  local stride, dilation = options.stride, options.dilation
  self.conv1 = layers.conv(inputs, width, 3, { stride = stride, dilation = dilation })
  self.bn1 = nn.BatchNorm2d(width)
  self.conv2 = layers.conv(width, width, 3, { dilation = dilation })
  self.bn2 = nn.BatchNorm2d(width)
  self:_join(inputs, width, options)
end

---@param x etude.Tensor
---@return etude.Tensor
function BasicBlock:branch(x)
  x = self.activation(self.bn1(self.conv1(x)))
  return self.bn2(self.conv2(x))
end

---@class etude.models.ResNetBottleneck: etude.models.ResidualBlock
---@overload fun(...: any): any
local Bottleneck = nn.module("ResNetBottleneck", ResidualBlock)

---@param inputs integer
---@param width integer A quarter of the outputs.
---@param options etude.models.BlockOptions
function Bottleneck:init(inputs, width, options)
  self.conv1 = layers.conv(inputs, width, 1)
  self.bn1 = nn.BatchNorm2d(width)
  self.conv2 =
    layers.conv(width, width, 3, { stride = options.stride, dilation = options.dilation })
  self.bn2 = nn.BatchNorm2d(width)
  self.conv3 = layers.conv(width, 4 * width, 1)
  self.bn3 = nn.BatchNorm2d(4 * width)
  self:_join(inputs, 4 * width, options)
end

---@param x etude.Tensor
---@return etude.Tensor
function Bottleneck:branch(x)
  x = self.activation(self.bn1(self.conv1(x)))
  x = self.activation(self.bn2(self.conv2(x)))
  return self.bn3(self.conv3(x))
end

return { BasicBlock = BasicBlock, Bottleneck = Bottleneck }
