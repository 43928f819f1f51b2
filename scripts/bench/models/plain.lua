---The models of `resnet56` and `gpt-small`, as a user would write them from plain layers.
local etude = require("etude")
local nn = etude.nn

local plain = {}

---@param inputs integer
---@param outputs integer
---@param size integer
---@param stride integer
---@return etude.Module
local function conv_bn(inputs, outputs, size, stride)
  return nn.Sequential({
    nn.Conv2d(inputs, outputs, size, { stride = stride, padding = size // 2, bias = false }),
    nn.BatchNorm2d(outputs),
  })
end

---@class bench.ResidualBlock: etude.Module
local ResidualBlock = nn.module("ResidualBlock")

---@param inputs integer
---@param width integer
function ResidualBlock:init(inputs, width)
  local stride = width // inputs
  self.body = nn.Sequential({
    conv_bn(inputs, width, 3, stride),
    nn.ReLU(),
    conv_bn(width, width, 3, 1),
  })
  self.skip = stride > 1 and conv_bn(inputs, width, 1, stride) or nn.Identity()
end

---@param x etude.Tensor
---@return etude.Tensor
function ResidualBlock:forward(x)
  return (self.body(x) + self.skip(x)):relu()
end

---@param blocks_a_stage integer
---@return etude.Model
function plain.resnet(blocks_a_stage)
  local layers, inputs = { conv_bn(3, 16, 3, 1), nn.ReLU() }, 16
  for _, width in ipairs({ 16, 32, 64 }) do
    for _ = 1, blocks_a_stage do
      layers[#layers + 1], inputs = ResidualBlock(inputs, width), width
    end
  end
  layers[#layers + 1] = nn.Sequential({ nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10) })
  return etude.Classifier(nn.Sequential(layers))
end

---@class bench.TransformerBlock: etude.Module
local TransformerBlock = nn.module("TransformerBlock")

---@param width integer
---@param heads integer
function TransformerBlock:init(width, heads)
  self.attend = nn.Sequential({
    nn.LayerNorm(width),
    nn.MultiheadAttention(width, heads, { causal = true }),
  })
  self.feed = nn.Sequential({
    nn.LayerNorm(width),
    nn.Linear(width, 4 * width),
    nn.GELU({ approximate = "tanh" }),
    nn.Linear(4 * width, width),
  })
end

---@param x etude.Tensor
---@return etude.Tensor
function TransformerBlock:forward(x)
  x = x + self.attend(x)
  return x + self.feed(x)
end

---@class bench.Transformer: etude.Model
local Transformer = etude.model("Transformer")

---@param size integer The vocabulary, the length and the width.
---@param depth integer
function Transformer:init(size, depth)
  self.tokens, self.positions = nn.Embedding(size, size), nn.Embedding(size, size)
  local layers = {}
  for index = 1, depth do
    layers[index] = TransformerBlock(size, 4)
  end
  self.blocks, self.norm = nn.Sequential(layers), nn.LayerNorm(size)
  nn.init.normal_(self.tokens.weight, { std = 0.02 })
end

---@param batch etude.Batch
---@return etude.Tensor
function Transformer:forward(batch)
  local x = self.tokens(batch.input) + self.positions(etude.arange(batch.input:size(2)))
  return etude.linear(self.norm(self.blocks(x)), self.tokens.weight)
end

---@param logits etude.Tensor
---@param batch etude.Batch
---@return etude.Tensor
function Transformer.loss(_, logits, batch)
  return etude.cross_entropy(logits:flatten(1, 2), batch.target:flatten(1, 2))
end

plain.transformer = Transformer

return plain
