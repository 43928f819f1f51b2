local classifier = require("etude.models.parts.image_classifier")
local etude = require("etude")
local layers = require("etude.models.parts.image_layers")
local nn, option = etude.nn, etude.option

local OPTIONS = classifier.with_options({
  num_classes = option.integer({ default = 1000, min = 1, doc = "The outputs." }),
  width_multiplier = option.number({
    default = 1,
    above = 0,
    max = 16,
    doc = "Scales the channels: 1.1 in B2.",
  }),
  depth_multiplier = option.number({
    default = 1,
    above = 0,
    max = 16,
    doc = "Scales the blocks: 1.2 in B2.",
  }),
  dropout = option.number({ default = 0.2, min = 0, below = 1, doc = "Before the classifier." }),
  drop_path = option.number({
    default = 0.2,
    min = 0,
    below = 1,
    doc = "Block i of n, counted from 0, drops its branch at this rate times i / n.",
  }),
})

local STAGES = {
  { repeats = 1, kernel = 3, stride = 1, expansion = 1, outputs = 16 },
  { repeats = 2, kernel = 3, stride = 2, expansion = 6, outputs = 24 },
  { repeats = 2, kernel = 5, stride = 2, expansion = 6, outputs = 40 },
  { repeats = 3, kernel = 3, stride = 2, expansion = 6, outputs = 80 },
  { repeats = 3, kernel = 5, stride = 1, expansion = 6, outputs = 112 },
  { repeats = 4, kernel = 5, stride = 2, expansion = 6, outputs = 192 },
  { repeats = 1, kernel = 3, stride = 1, expansion = 6, outputs = 320 },
}
local STEM_WIDTH, HEAD_WIDTH = 32, 1280

---@class etude.models.MobileShape
---@field inputs integer
---@field outputs integer
---@field kernel integer
---@field stride integer

---Scales each channel by a gate that sees the whole image.
---@class etude.models.ChannelGate: etude.Module
local ChannelGate = nn.module("ChannelGate")

---@param channels integer
---@param latent integer
function ChannelGate:init(channels, latent)
  self.conv_reduce = nn.Conv2d(channels, latent, 1)
  self.conv_expand = nn.Conv2d(latent, channels, 1)
end

---@param x etude.Tensor
---@return etude.Tensor
function ChannelGate:forward(x)
  return x * self.conv_expand(self.conv_reduce(layers.global_average(x)):silu()):sigmoid()
end

---A block that keeps its input's shape adds that input to its branch.
---@class etude.models.MobileBlock: etude.Module
---@field branch fun(self: etude.models.MobileBlock, x: etude.Tensor): etude.Tensor
---@field drop_path? etude.Module
local MobileBlock = nn.module("MobileBlock")

---@param x etude.Tensor
---@return etude.Tensor
function MobileBlock:forward(x)
  return self.drop_path and x + self.drop_path(self:branch(x)) or self:branch(x)
end

---@param channels integer
---@param shape etude.models.MobileShape
---@return etude.nn.Conv2d
local function depthwise(channels, shape)
  return layers.conv(channels, channels, shape.kernel, { stride = shape.stride, groups = channels })
end

---@class etude.models.SeparableBlock: etude.models.MobileBlock
local SeparableBlock = nn.module("SeparableBlock", MobileBlock)

---@param shape etude.models.MobileShape
function SeparableBlock:init(shape)
  self.conv_dw = depthwise(shape.inputs, shape)
  self.bn1 = nn.BatchNorm2d(shape.inputs)
  self.se = ChannelGate(shape.inputs, shape.inputs // 4)
  self.conv_pw = layers.conv(shape.inputs, shape.outputs, 1)
  self.bn2 = nn.BatchNorm2d(shape.outputs)
end

---@param x etude.Tensor
---@return etude.Tensor
function SeparableBlock:branch(x)
  x = self.se(self.bn1(self.conv_dw(x)):silu())
  return self.bn2(self.conv_pw(x)):silu()
end

---@class etude.models.MBConvBlock: etude.models.MobileBlock
local MBConvBlock = nn.module("MBConvBlock", MobileBlock)

---@param shape etude.models.MobileShape
---@param expansion integer
function MBConvBlock:init(shape, expansion)
  local wide = shape.inputs * expansion
  self.conv_pw = layers.conv(shape.inputs, wide, 1)
  self.bn1 = nn.BatchNorm2d(wide)
  self.conv_dw = depthwise(wide, shape)
  self.bn2 = nn.BatchNorm2d(wide)
  self.se = ChannelGate(wide, shape.inputs // 4)
  self.conv_pwl = layers.conv(wide, shape.outputs, 1)
  self.bn3 = nn.BatchNorm2d(shape.outputs)
end

---@param x etude.Tensor
---@return etude.Tensor
function MBConvBlock:branch(x)
  x = self.bn1(self.conv_pw(x)):silu()
  x = self.se(self.bn2(self.conv_dw(x)):silu())
  return self.bn3(self.conv_pwl(x))
end

---The nearest multiple of 8, but at most a tenth less than was asked for.
---@param channels integer
---@param multiplier number
---@return integer
local function scaled(channels, multiplier)
  local wanted = channels * multiplier
  local rounded = math.max(8, math.floor(wanted / 8 + 0.5) * 8)
  return rounded < 0.9 * wanted and rounded + 8 or rounded
end

---@param module any
local function initialize(module)
  if nn.is_instance(module, nn.Conv2d) then
    local fan_out = module.weight:numel() // module.in_channels
    nn.init.normal_(module.weight, { std = math.sqrt(2 / fan_out) })
  elseif nn.is_instance(module, nn.Linear) then
    local bound = 1 / math.sqrt(#module.weight)
    nn.init.uniform_(module.weight, { a = -bound, b = bound })
  end
  if module.bias then
    nn.init.zeros_(module.bias)
  end
end

---EfficientNet (Tan and Le, 2019), with timm's names. Without multipliers it is B0.
---@class etude.models.EfficientNet: etude.models.ImageClassifier
local EfficientNet = etude.model("EfficientNet", classifier.ImageClassifier)

---@param options table
function EfficientNet:init(options)
  classifier.ImageClassifier.init(self, "efficientnet", options)
  self.example_size = 224
  local stem_width = scaled(STEM_WIDTH, options.width_multiplier)
  local head_width = scaled(HEAD_WIDTH, options.width_multiplier)

  self.conv_stem = layers.conv(options.channels, stem_width, 3, { stride = 2 })
  self.bn1 = nn.BatchNorm2d(stem_width)
  self.blocks = nn.Sequential()
  self.conv_head = layers.conv(self:_add_stages(stem_width), head_width, 1)
  self.bn2 = nn.BatchNorm2d(head_width)
  self.dropout = nn.Dropout(options.dropout)
  self.classifier = nn.Linear(head_width, options.num_classes)
  self:apply(initialize)
end

---@param inputs integer
---@return integer outputs
function EfficientNet:_add_stages(inputs)
  local repeats, total, built = {}, 0, 0
  for index, stage in ipairs(STAGES) do
    repeats[index] = math.ceil(stage.repeats * self.options.depth_multiplier)
    total = total + repeats[index]
  end

  for index, stage in ipairs(STAGES) do
    local blocks, outputs = nn.Sequential(), scaled(stage.outputs, self.options.width_multiplier)
    for position = 1, repeats[index] do
      local stride = position == 1 and stage.stride or 1
      local shape = { inputs = inputs, outputs = outputs, kernel = stage.kernel, stride = stride }
      local block = stage.expansion == 1 and SeparableBlock(shape)
        or MBConvBlock(shape, stage.expansion)
      if stride == 1 and inputs == outputs then
        block.drop_path = nn.DropPath(self.options.drop_path * built / total)
      end
      blocks:append(block)
      inputs, built = outputs, built + 1
    end
    self.blocks:append(blocks)
  end
  return inputs
end

---@param batch etude.Batch
---@return etude.Tensor
function EfficientNet:forward(batch)
  local x = self.bn1(self.conv_stem(self:images_of(batch))):silu()
  x = self.bn2(self.conv_head(self.blocks(x))):silu()
  return self.classifier(self.dropout(layers.global_average(x):flatten(2)))
end

---EfficientNet-B0, and its wider and deeper kin.
---@param options? table
---@return etude.models.EfficientNet
return function(options)
  return EfficientNet(option.resolve("efficientnet", OPTIONS, options))
end
