---The module `etude.nn`: layers, and the means to write more.
local Module = require("etude.nn.module")
local class = require("etude.class")
local errors = require("etude.errors")
local etude = require("etude")
local lazy = require("etude.lazy")
local members = require("etude.nn.members")
local native = require("etude.native")

---@class etude.nn
---@field AdaptiveAvgPool2d fun(output_size: etude.Pair): etude.nn.AdaptiveAvgPool2d Averages images down to that size.
---@field Attention fun(options?: table): etude.Module
---@field AvgPool2d fun(kernel_size: etude.Pair, options?: table): etude.nn.Pool The mean of each window.
---Normalises each channel of (batch, channels) or (batch, channels, length).
---@field BatchNorm1d fun(num_features: integer, options?: table): etude.nn.BatchNorm
---Normalises each channel of a batch of images.
---@field BatchNorm2d fun(num_features: integer, options?: table): etude.nn.BatchNorm
---Convolves images.
---@field Conv2d fun(inputs: integer, outputs: integer, kernel_size: etude.Pair, options?: table): etude.nn.Conv2d
---The transpose of a convolution, which a stride enlarges.
---@field ConvTranspose2d fun(inputs: integer, outputs: integer, kernel_size: etude.Pair, options?: table): etude.Module
---@field DropPath fun(p?: number, options?: { scale_by_keep?: boolean }): etude.nn.DropPath
---@field Dropout fun(p?: number): etude.nn.Dropout Drops elements; `p` is 0.5 by default.
---@field Dropout2d fun(p?: number): etude.nn.Dropout2d Drops channels; `p` is 0.5 by default.
---@field Embedding fun(count: integer, width: integer, options?: table): etude.nn.Embedding
---@field Flatten fun(first?: integer, last?: integer): etude.nn.Flatten
---@field GELU fun(options?: { approximate?: "none"|"tanh" }): etude.Module The operator of that name.
---Normalises each sample's groups of channels.
---@field GroupNorm fun(groups: integer, channels: integer, options?: table): etude.nn.GroupNorm
---@field Identity fun(): etude.Module Returns what it is given.
---@field LayerNorm fun(width: integer, options?: table): etude.nn.LayerNorm Normalises over the last axis.
---@field LeakyReLU fun(options?: { negative_slope?: number }): etude.Module A ReLU with a slope below 0.
---@field Linear fun(inputs: integer, outputs: integer, options?: { bias?: boolean }): etude.nn.Linear
---@field LogSoftmax fun(axis: integer): etude.Module The operator of that name.
---@field MaxPool2d fun(kernel_size: etude.Pair, options?: table): etude.nn.Pool The largest value in each window.
---@field ModuleList fun(modules?: etude.Module[]): etude.nn.ModuleList
---@field MultiheadAttention fun(width: integer, heads: integer, options?: table): etude.Module
---Divides by the root mean square of the last axis.
---@field RMSNorm fun(width: integer, options?: table): etude.nn.RMSNorm
---@field ReLU fun(): etude.Module The operator of that name.
---@field Sequential fun(layers?: etude.Module[]): etude.nn.Sequential
---@field SiLU fun(): etude.Module The operator of that name.
---@field Sigmoid fun(): etude.Module The operator of that name.
---@field Softmax fun(axis: integer): etude.Module The operator of that name.
---@field Tanh fun(): etude.Module The operator of that name.
---@field Upsample fun(options: etude.InterpolateOptions): etude.nn.Upsample Resizes images, with corners not aligned.
---A first convolution with frozen filters that whiten the images' patches, once it has been fitted.
---@field WhiteningConv2d fun(inputs: integer, kernel_size: etude.Pair, options?: table): etude.nn.WhiteningConv2d
---@field init etude.nn.init
local nn = { Module = Module, is_instance = class.is_instance }

---Defines a class of module. Calling the class makes one and runs its `init`.
---@param name string
---@param parent? any Another class to derive from.
---@return any
function nn.module(name, parent)
  if type(name) ~= "string" then
    errors.fail("a module class needs a name, but got %s", errors.describe(name))
  end
  if parent ~= nil and not class.derives_from(parent, Module) then
    errors.fail("%s must derive from a class of module, but got %s", name, errors.describe(parent))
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

nn.Buffer = native.keeping_caller(nn.Buffer)
nn.Parameter = native.keeping_caller(nn.Parameter)

local LAYERS = {
  activations = { "GELU", "LeakyReLU", "LogSoftmax", "ReLU", "SiLU", "Sigmoid", "Softmax", "Tanh" },
  attention = { "Attention", "MultiheadAttention" },
  batch_norm = { "BatchNorm1d", "BatchNorm2d" },
  containers = { "Flatten", "Identity", "ModuleList", "Sequential" },
  conv = { "Conv2d", "ConvTranspose2d" },
  dropout = { "DropPath", "Dropout", "Dropout2d" },
  embedding = { "Embedding" },
  linear = { "Linear" },
  norms = { "GroupNorm", "LayerNorm", "RMSNorm" },
  pooling = { "AdaptiveAvgPool2d", "AvgPool2d", "MaxPool2d" },
  upsample = { "Upsample" },
  whitening = { "WhiteningConv2d" },
}

local loaders = { init = lazy.from("etude.nn.initializers") }
for file, names in pairs(LAYERS) do
  for _, name in ipairs(names) do
    loaders[name] = function()
      return require("etude.nn." .. file)[name]
    end
  end
end

lazy.table("etude.nn", nn, loaders)
return nn
