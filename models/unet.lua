local etude = require("etude")
local layers = require("etude.models.parts.image_layers")
local residual = require("etude.models.parts.residual")
local segmenter = require("etude.models.parts.segmenter")
local nn, option = etude.nn, etude.option

local OPTIONS = segmenter.with_options({
  channels = option.integer({ default = 4, min = 1, doc = "Those of the images." }),
  num_classes = option.integer({ default = 4, min = 2, doc = "The background is class 0." }),
  widths = option.list_of(option.integer({ min = 1 }), {
    default = { 32, 64, 128, 256, 512, 512 },
    doc = "The channels at the image's size, and after each halving.",
  }),
}, 1)

---Doubles the size, and merges in the encoder's features of that size.
---@class etude.models.UNetUpBlock: etude.Module
local UpBlock = nn.module("UNetUpBlock")

---@param inputs integer
---@param width integer
function UpBlock:init(inputs, width)
  self.upsample = nn.ConvTranspose2d(inputs, width, 2, { stride = 2 })
  self.conv1 = layers.conv(2 * width, width, 3)
  self.bn1 = nn.BatchNorm2d(width)
  self.conv2 = layers.conv(width, width, 3)
  self.bn2 = nn.BatchNorm2d(width)
end

---@param x etude.Tensor
---@param skip etude.Tensor
---@return etude.Tensor
function UpBlock:forward(x, skip)
  x = self.upsample(x)
  for axis = 3, 4 do
    if x:size(axis) > skip:size(axis) then -- halving an odd side rounded it up
      x = x:narrow(axis, 1, skip:size(axis))
    end
  end
  x = self.bn1(self.conv1(etude.cat({ x, skip }, 2))):leaky_relu()
  return self.bn2(self.conv2(x)):leaky_relu()
end

---A U-Net (Ronneberger et al., 2015) whose encoder is made of residual blocks.
---@class etude.models.UNet: etude.models.Segmenter
local UNet = etude.model("UNet", segmenter.Segmenter)

---@param options table
function UNet:init(options)
  segmenter.Segmenter.init(self, "unet", options)
  local widths = options.widths
  self.example_size, self.dice_has_background = 192, false
  self.metrics = { etude.metrics.Dice({ ignore_index = options.ignore_index }) }

  self.encoder = nn.ModuleList()
  for level, width in ipairs(widths) do
    self.encoder:append(residual.BasicBlock(widths[level - 1] or options.channels, width, {
      stride = level > 1 and 2 or 1,
      shortcut_kernel = 3,
      activation = etude.leaky_relu,
    }))
  end
  self.decoder = nn.ModuleList()
  for level = #widths - 1, 1, -1 do
    self.decoder:append(UpBlock(widths[level + 1], widths[level]))
  end
  self.classifier = nn.Conv2d(widths[1], options.num_classes, 1)
  nn.init.apply(self, { "kaiming_normal" })
end

---@param batch etude.Batch
---@return etude.Tensor Shape (batch, classes, height, width).
function UNet:forward(batch)
  local x, skips = self:images_of(batch), {}
  for level, block in ipairs(self.encoder) do
    x = block(x)
    skips[level] = x
  end
  for position, block in ipairs(self.decoder) do
    x = block(x, skips[#skips - position])
  end
  return self.classifier(x)
end

---A residual U-Net for segmentation. Its Dice loss leaves out class 0.
---@param options? table
---@return etude.models.UNet
return function(options)
  return UNet(option.resolve("unet", OPTIONS, options))
end
