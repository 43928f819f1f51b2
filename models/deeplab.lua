local etude = require("etude")
local image_model = require("etude.models.parts.image_model")
local layers = require("etude.models.parts.image_layers")
local segmenter = require("etude.models.parts.segmenter")
local nn, option = etude.nn, etude.option
local conv_norm_relu = layers.conv_norm_relu

local OPTIONS = segmenter.with_options({
  backbone = option.custom("a ResNet, such as models.from_pretrained gives", function(value)
    return nn.is_instance(value, nn.Module) and value.family == "resnet" and value or nil
  end, { doc = "Its weights are copied." }),
  depth = image_model.integer_in({ 18, 34, 50, 101, 152 }, { doc = "The backbone's, or 101." }),
  channels = option.integer({ min = 1, doc = "The backbone's, or 3." }),
  output_stride = image_model.integer_in(
    { 8, 16, 32 },
    { default = 8, doc = "A larger one is cheaper and coarser." }
  ),
  plus = option.boolean({ default = true, doc = "DeepLabv3+, or else v3." }),
  num_classes = option.integer({ default = 150, min = 1, doc = "The channels of the logits." }),
  head_width = option.integer({ default = 512, min = 1, doc = "The head's channels." }),
  dilations = option.list_of(
    option.integer({ min = 1 }),
    { default = { 12, 24, 36 }, doc = "One for each branch. Halve them at stride 16." }
  ),
  dropout = option.number({ default = 0.1, min = 0, below = 1, doc = "Of whole channels." }),
}, 0)

local DETAIL_WIDTH = 48

---@param inputs integer
---@param outputs integer
---@param dilation? integer
---@return etude.nn.Sequential
local function separable(inputs, outputs, dilation)
  return nn.Sequential({
    conv_norm_relu(inputs, inputs, 3, { dilation = dilation, groups = inputs }),
    conv_norm_relu(inputs, outputs, 1),
  })
end

---@param x etude.Tensor
---@param model etude.Tensor Whose height and width are wanted.
---@return etude.Tensor
local function resize_like(x, model)
  return etude.interpolate(x, { size = layers.size_of(model), mode = "bilinear" })
end

---Atrous spatial pyramid pooling: the features, seen at several ranges at once.
---@class etude.models.ASPP: etude.Module
local ASPP = nn.module("ASPP")

---@param inputs integer
---@param options table
function ASPP:init(inputs, options)
  local width = options.head_width
  self.global = conv_norm_relu(inputs, width, 1)
  self.branches = nn.ModuleList({ conv_norm_relu(inputs, width, 1) })
  for _, dilation in ipairs(options.dilations) do
    self.branches:append(
      options.plus and separable(inputs, width, dilation)
        or conv_norm_relu(inputs, width, 3, { dilation = dilation })
    )
  end
  self.merge = conv_norm_relu((1 + #self.branches) * width, width, 3)
end

---@param x etude.Tensor
---@return etude.Tensor
function ASPP:forward(x)
  local overall = self.global(layers.global_average(x))
  local views = { overall:expand({ #x, overall:size(2), x:size(3), x:size(4) }) }
  for _, branch in ipairs(self.branches) do
    table.insert(views, branch(x))
  end
  return self.merge(etude.cat(views, 2))
end

---The "plus": sharpens the coarse features with those of the backbone's first stage.
---@class etude.models.DeepLabDecoder: etude.Module
local Decoder = nn.module("DeepLabDecoder")

---@param fine_channels integer
---@param width integer
function Decoder:init(fine_channels, width)
  self.reduce = conv_norm_relu(fine_channels, DETAIL_WIDTH, 1)
  self.refine = nn.Sequential({ separable(width + DETAIL_WIDTH, width), separable(width, width) })
end

---@param coarse etude.Tensor
---@param fine etude.Tensor
---@return etude.Tensor
function Decoder:forward(coarse, fine)
  return self.refine(etude.cat({ resize_like(coarse, fine), self.reduce(fine) }, 2))
end

---@class etude.models.DeepLabHead: etude.Module
local Head = nn.module("DeepLabHead")

---@param stage_channels integer[]
---@param options table
function Head:init(stage_channels, options)
  self.aspp = ASPP(stage_channels[#stage_channels], options)
  self.decoder = options.plus and Decoder(stage_channels[1], options.head_width) or nil
  self.dropout = nn.Dropout2d(options.dropout)
  self.classifier = nn.Conv2d(options.head_width, options.num_classes, 1)
  nn.init.apply(self, { "kaiming_normal", "bn_ones" })
end

---@param features etude.Tensor[] Those of the backbone's stages.
---@return etude.Tensor
function Head:forward(features)
  local x = self.aspp(features[#features])
  if self.decoder then
    x = self.decoder(x, features[1])
  end
  return self.classifier(self.dropout(x))
end

---DeepLabv3 and v3+ (Chen et al., 2017 and 2018).
---@class etude.models.DeepLab: etude.models.Segmenter
local DeepLab = etude.model("DeepLab", segmenter.Segmenter)

---@param options table
function DeepLab:init(options)
  segmenter.Segmenter.init(self, "deeplab", options)
  self.example_size, self.dice_has_background = 224, true
  local ignoring = { ignore_index = options.ignore_index }
  self.metrics = { etude.metrics.MIoU(ignoring), etude.metrics.CrossEntropy(ignoring) }

  self.backbone = etude.models.resnet({
    depth = options.depth,
    channels = options.channels,
    output_stride = options.output_stride,
    num_classes = 0,
  })
  self.head = Head(self.backbone.stage_channels, options)
end

---@param batch etude.Batch
---@return etude.Tensor Shape (batch, classes, height, width).
function DeepLab:forward(batch)
  local images = self:images_of(batch)
  return resize_like(self.head(self.backbone:features(images)), images)
end

---@param options table Takes over the backbone's depth and channels.
---@param backbone etude.models.ResNet
local function adopt_shape(options, backbone)
  for _, name in ipairs({ "channels", "depth" }) do
    local own =
      option.check("deeplab", "the backbone's " .. name, OPTIONS[name], backbone.options[name])
    if options[name] and options[name] ~= own then
      etude.fail("deeplab: %s is %d, but the backbone's is %d", name, options[name], own)
    end
    options[name] = own
  end
end

---DeepLabv3+ or v3, on a ResNet.
---@param options? table
---@return etude.models.DeepLab
return function(options)
  options = option.resolve("deeplab", OPTIONS, options)
  local source = options.backbone
  options.backbone = nil
  if source then
    adopt_shape(options, source)
  end
  options.depth, options.channels = options.depth or 101, options.channels or 3

  local model = DeepLab(options)
  if source then
    local weights = source:state_dict()
    weights["fc.weight"], weights["fc.bias"] = nil, nil
    model.backbone:load_state_dict(weights)
  end
  return model
end
