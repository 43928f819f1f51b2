---The module `etude.nn`: layers, and the means to write more.
local Module = require("etude.nn.module")
local class = require("etude.class")
local errors = require("etude.errors")
local etude = require("etude")
local lazy = require("etude.lazy")
local members = require("etude.nn.members")

---@class etude.nn
local nn = { Module = Module, is_instance = class.is_instance }

---Defines a class of module. Calling the class makes one and runs its `init`.
---@param name string
---@param parent? etude.Module Another class to derive from.
---@return any
function nn.module(name, parent)
  if type(name) ~= "string" then
    errors.fail("a module class needs a name, but got %s", errors.describe(name))
  end
  return class.new(name, parent or Module)
end

---A copy of the tensor that a module's field makes trainable.
---@param tensor etude.Tensor
---@return etude.Tensor
function nn.Parameter(tensor)
  return members.mark(tensor, "parameter"):requires_grad()
end

---A copy of the tensor that a module's field saves with the weights, without training it.
---@param tensor etude.Tensor
---@return etude.Tensor
function nn.Buffer(tensor)
  return members.mark(tensor, "buffer")
end

---A parameter drawn as PyTorch draws those of linear and convolutional layers.
---@param shape integer[]
---@param fan_in integer How many inputs each output sums over.
---@return etude.Tensor
function nn.uniform_parameter(shape, fan_in)
  local bound = 1 / math.sqrt(fan_in)
  return etude.scope(function()
    return nn.Parameter(etude.rand(shape) * (2 * bound) - bound)
  end)
end

local LAYERS = {
  activations = { "GELU", "LeakyReLU", "LogSoftmax", "ReLU", "SiLU", "Sigmoid", "Softmax", "Tanh" },
  batch_norm = { "BatchNorm1d", "BatchNorm2d" },
  containers = { "Flatten", "Identity", "ModuleList", "Sequential" },
  conv = { "Conv2d" },
  dropout = { "Dropout" },
  linear = { "Linear" },
  pooling = { "AdaptiveAvgPool2d", "AvgPool2d", "MaxPool2d" },
}

local loaders = {}
for file, names in pairs(LAYERS) do
  for _, name in ipairs(names) do
    loaders[name] = function()
      return require("etude.nn." .. file)[name]
    end
  end
end

return lazy.table("etude.nn", nn, loaders)
