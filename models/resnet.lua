local classifier = require("etude.models.parts.image_classifier")
local etude = require("etude")
local image_model = require("etude.models.parts.image_model")
local layers = require("etude.models.parts.image_layers")
local residual = require("etude.models.parts.residual")
local nn, option = etude.nn, etude.option
local BasicBlock, Bottleneck = residual.BasicBlock, residual.Bottleneck

local OPTIONS = classifier.with_options({
  depth = image_model.integer_in(
    { 9, 18, 20, 34, 50, 56, 101, 152 },
    { default = 50, doc = "9, 20 and 56 are for small images." }
  ),
  num_classes = option.integer({
    min = 0,
    doc = "By default 1000, or 10 for small images. With 0 there is no `fc`.",
  }),
  initializers = option.list({
    doc = "For nn.init.apply; kaiming_normal and bn_uniform, or none at depth 9.",
  }),
  output_stride = image_model.integer_in({ 8, 16, 32 }, {
    default = 32,
    doc = "The stages that would shrink the image further are dilated instead.",
  }),
  width = option.integer({
    min = 1,
    doc = "For small images, the stem's channels: 64 at depth 9, or else 16.",
  }),
  whitening = option.custom("a batch of images, or a boolean", function(value)
    if etude.is_tensor(value) or type(value) == "boolean" then
      return value
    end
  end, { doc = "At depth 9, makes the stem a WhiteningConv2d that is fitted to these images." }),
})

---@class etude.models.ResNetLayout
---@field block? any
---@field blocks? integer[] How many each stage has.
---@field small? boolean For images of CIFAR's size, which the stem does not shrink.
---@field width integer That of the stem and of the first stage.

---@type table<integer, etude.models.ResNetLayout>
local LAYOUTS = {
  [9] = { width = 64, small = true },
  [20] = { width = 16, block = BasicBlock, blocks = { 3, 3, 3 }, small = true },
  [56] = { width = 16, block = BasicBlock, blocks = { 9, 9, 9 }, small = true },
  [18] = { width = 64, block = BasicBlock, blocks = { 2, 2, 2, 2 } },
  [34] = { width = 64, block = BasicBlock, blocks = { 3, 4, 6, 3 } },
  [50] = { width = 64, block = Bottleneck, blocks = { 3, 4, 6, 3 } },
  [101] = { width = 64, block = Bottleneck, blocks = { 3, 4, 23, 3 } },
  [152] = { width = 64, block = Bottleneck, blocks = { 3, 8, 36, 3 } },
}

---ResNet-9 trains in few steps, so the statistics outside its blocks follow the batches closely.
local QUICK_MOMENTUM = 0.9
local WHITENING_KERNEL = 2

---Residual networks (He et al., 2016), with torchvision's names.
---@class etude.models.ResNet: etude.models.ImageClassifier
---@field stage_channels integer[] Those of each stage's features.
local ResNet = etude.model("ResNet", classifier.ImageClassifier)

---@param options table
function ResNet:init(options)
  classifier.ImageClassifier.init(self, "resnet", options)
  local layout = LAYOUTS[options.depth]
  self.example_size, self.stage_channels = layout.small and 32 or 224, {}

  local width = options.width or layout.width
  if options.whitening then
    self.whitening = nn.WhiteningConv2d(options.channels, WHITENING_KERNEL)
  elseif layout.small then
    self.conv1 = layers.conv(options.channels, width, 3)
    self.bn1 = nn.BatchNorm2d(width, { momentum = not layout.blocks and QUICK_MOMENTUM or nil })
  else
    self.conv1 = layers.conv(options.channels, width, 7, { stride = 2 })
    self.bn1 = nn.BatchNorm2d(width)
    self.maxpool = nn.MaxPool2d(3, { stride = 2, padding = 1 })
  end
  if layout.blocks then
    self:_add_residual_stages(layout, width)
  else
    self:_add_pooled_stages(width)
  end
  if options.num_classes > 0 then
    self.fc = nn.Linear(self.stage_channels[#self.stage_channels], options.num_classes)
  end
  nn.init.apply(self, options.initializers)
end

---@param stage etude.Module
---@param channels integer
function ResNet:_add_stage(stage, channels)
  table.insert(self.stage_channels, channels)
  self["layer" .. #self.stage_channels] = stage
end

---Each stage after the first has twice the width, and half the size or twice the dilation.
---@param layout etude.models.ResNetLayout
---@param first_width integer
function ResNet:_add_residual_stages(layout, first_width)
  local channels, dilation = first_width, 1
  for index, count in ipairs(layout.blocks) do
    local width, shrinkage = first_width << (index - 1), 4 << (index - 1)
    local first = { stride = index > 1 and 2 or 1, dilation = dilation }
    if shrinkage > self.options.output_stride then
      first.stride, dilation = 1, 2 * dilation
    end

    local entry = layout.block(channels, width, first)
    local stage = nn.Sequential({ entry })
    channels = entry.out_channels
    for _ = 2, count do
      stage:append(layout.block(channels, width, { dilation = dilation }))
    end
    self:_add_stage(stage, channels)
  end
end

---Those of ResNet-9.
---@param width integer
function ResNet:_add_pooled_stages(width)
  local function pooled(inputs, outputs)
    local stage = layers.conv_norm_relu(inputs, outputs, 3)
    stage[2].momentum = QUICK_MOMENTUM
    return stage:append(nn.MaxPool2d(2))
  end
  local stem = self.whitening and self.whitening.out_channels or width
  local narrow, wide = 2 * width, 4 * width
  self:_add_stage(pooled(stem, narrow):append(BasicBlock(narrow, narrow)), narrow)
  self:_add_stage(pooled(narrow, wide), wide)
  self:_add_stage(pooled(wide, wide):append(BasicBlock(wide, wide)), wide)
end

---What each stage gives, from the finest to the coarsest.
---@param images etude.Tensor
---@return etude.Tensor[]
function ResNet:features(images)
  local stem = self.whitening and self.whitening(images) or self.bn1(self.conv1(images))
  local x = stem:relu()
  if self.maxpool then
    x = self.maxpool(x)
  end
  local features = {}
  for index in ipairs(self.stage_channels) do
    x = self["layer" .. index](x)
    features[index] = x
  end
  return features
end

---@param batch etude.Batch
---@return etude.Tensor
function ResNet:forward(batch)
  local features = self:features(self:images_of(batch))
  local pooled = layers.global_average(features[#features]):flatten(2)
  return self.fc and self.fc(pooled) or pooled
end

---A residual network, for CIFAR or for ImageNet.
---@param options? table
---@return etude.models.ResNet
return function(options)
  options = option.resolve("resnet", OPTIONS, options)
  local layout = LAYOUTS[options.depth]
  if layout.small and options.output_stride ~= 32 then
    etude.fail("resnet: output_stride is for the ImageNet depths, and %d is not one", options.depth)
  elseif options.width and not layout.small then
    etude.fail("resnet: width is for the depths 9, 20 and 56, and not for %d", options.depth)
  elseif options.whitening and layout.blocks then
    etude.fail("resnet: whitening is for depth 9, and not for %d", options.depth)
  end
  options.num_classes = options.num_classes or (layout.small and 10 or 1000)
  options.initializers = options.initializers
    or (layout.blocks and { "kaiming_normal", "bn_uniform" } or {})

  -- The options are stored with the model, whose weights then hold the fitted filters.
  local images = etude.is_tensor(options.whitening) and options.whitening
  options.whitening = options.whitening and true
  local model = ResNet(options)
  if images then
    model.whitening:fit(images)
  end
  return model
end
