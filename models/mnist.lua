local etude = require("etude")
local nn, option = etude.nn, etude.option

local OPTIONS = { num_classes = option.integer({ default = 10, min = 1, doc = "The outputs." }) }

---Composer's small convolutional network for grey images of 5 by 5 pixels or more.
---@class etude.models.MNIST: etude.Module
local MNIST = nn.module("MNIST")

---@param classes integer
function MNIST:init(classes)
  self.conv1 = nn.Conv2d(1, 16, 3)
  self.conv2 = nn.Conv2d(16, 32, 3)
  self.bn = nn.BatchNorm2d(32)
  self.fc1 = nn.Linear(32 * 4 * 4, 32)
  self.fc2 = nn.Linear(32, classes)
end

---@param images etude.Tensor Shape (batch, 1, height, width).
---@return etude.Tensor
function MNIST:forward(images)
  local features = self.bn(self.conv2(self.conv1(images):relu())):relu()
  local pooled = etude.adaptive_avg_pool2d(features, 4):flatten(2)
  return self.fc2(self.fc1(pooled):relu())
end

---Two convolutions, for grey images of 5 by 5 pixels or more.
---@param options? { num_classes?: integer }
---@return etude.Model
return function(options)
  return etude.Classifier(MNIST(option.resolve("mnist", OPTIONS, options).num_classes))
end
