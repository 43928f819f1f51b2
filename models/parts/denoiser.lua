---The U-Net of a diffusion model (Ho et al., 2020), which is told how noisy its input is.
local SelfAttention = require("etude.models.parts.self_attention")
local etude = require("etude")
local layers = require("etude.models.parts.image_layers")
local nn = etude.nn

local BIASED = { bias = true }
local CHANNELS_PER_HEAD = 32
local LONGEST_PERIOD = 10000

---@param channels integer A multiple of 4.
---@return etude.Module
local function group_norm(channels)
  return nn.GroupNorm(4, channels)
end

---Starts a branch at zero, so that the network starts shallow.
---@param layer etude.Module
---@return etude.Module
local function zeroed(layer)
  for _, parameter in ipairs(layer:parameters()) do
    nn.init.zeros_(parameter)
  end
  return layer
end

---The time, and the class if there are any, as one vector.
---@class etude.models.Condition: etude.Module
local Condition = nn.module("Condition")

---@param width integer
---@param classes? integer
function Condition:init(width, classes)
  self.waves = width // 2
  self.fc1 = nn.Linear(width, width)
  self.fc2 = nn.Linear(width, width)
  self.labels = classes and nn.Embedding(classes, width)
end

---@param time etude.Tensor Shape (batch).
---@param labels? etude.Tensor
---@return etude.Tensor
function Condition:forward(time, labels)
  local dtype = self.fc1.bias:dtype()
  local frequencies = (etude.arange(self.waves) * (-math.log(LONGEST_PERIOD) / self.waves)):exp()
  local phases = time:unsqueeze(2) * frequencies
  local x = self.fc2(self.fc1(etude.cat({ phases:sin(), phases:cos() }, 2):to(dtype)):silu())
  return (self.labels and x + self.labels(labels) or x):silu()
end

---A residual block in which the condition scales and shifts each channel.
---@class etude.models.DenoiserBlock: etude.Module
local Block = nn.module("DenoiserBlock")

---@param inputs integer
---@param width integer
---@param condition_width integer
function Block:init(inputs, width, condition_width)
  self.norm1 = group_norm(inputs)
  self.conv1 = layers.conv(inputs, width, 3, BIASED)
  self.modulation = nn.Linear(condition_width, 2 * width)
  self.norm2 = group_norm(width)
  self.conv2 = zeroed(layers.conv(width, width, 3, BIASED))
  self.shortcut = inputs == width and nn.Identity() or layers.conv(inputs, width, 1)
end

---@param x etude.Tensor
---@param condition etude.Tensor
---@return etude.Tensor
function Block:forward(x, condition)
  local h = self.conv1(self.norm1(x):silu())
  local modulation = self.modulation(condition):reshape({ #h, 2, h:size(2), 1, 1 })
  h = self.norm2(h) * (1 + modulation:select(2, 1)) + modulation:select(2, 2)
  return self.conv2(h:silu()) + self.shortcut(x)
end

---@class etude.models.PixelAttention: etude.Module
local PixelAttention = nn.module("PixelAttention")

---@param width integer
function PixelAttention:init(width)
  local heads = width % CHANNELS_PER_HEAD == 0 and width // CHANNELS_PER_HEAD or 1
  self.norm = group_norm(width)
  self.attn = SelfAttention(width, heads, { qkv_bias = true })
  zeroed(self.attn.proj)
end

---@param x etude.Tensor
---@return etude.Tensor
function PixelAttention:forward(x)
  local pixels = self.norm(x):permute({ 1, 3, 4, 2 })
  return x + self.attn(pixels:flatten(2, 3)):reshape(pixels:shape()):permute({ 1, 4, 2, 3 })
end

---One size of the U: a block, everything at the smaller sizes, and a block that merges the two.
---At the smallest size, attention takes the place of what lies below.
---@class etude.models.DenoiserLevel: etude.Module
---@overload fun(...: any): any
local Level = nn.module("DenoiserLevel")

---@param widths integer[] This level's, then those below it.
---@param condition_width integer
function Level:init(widths, condition_width)
  local width, below = widths[1], widths[2]
  self.first = Block(width, width, condition_width)
  if below then
    self.down = layers.conv(width, below, 3, { stride = 2, bias = true })
    self.inner = Level({ table.unpack(widths, 2) }, condition_width)
    self.up = layers.conv(below, width, 1, BIASED)
  else
    self.attention = PixelAttention(width)
  end
  self.second = Block(below and 2 * width or width, width, condition_width)
end

---@param x etude.Tensor
---@param condition etude.Tensor
---@return etude.Tensor
function Level:forward(x, condition)
  x = self.first(x, condition)
  if self.attention then
    return self.second(self.attention(x), condition)
  end
  local coarse = self.up(self.inner(self.down(x), condition))
  coarse = etude.interpolate(coarse, { size = layers.size_of(x), mode = "nearest" })
  return self.second(etude.cat({ coarse, x }, 2), condition)
end

---@class etude.models.Denoiser: etude.Module
---@overload fun(...: any): any
local Denoiser = nn.module("Denoiser")

---@param options table Those of models.diffusion.
function Denoiser:init(options)
  local widths, condition_width = {}, 4 * options.width
  for level, multiplier in ipairs(options.multipliers) do
    widths[level] = options.width * multiplier
  end
  self.condition = Condition(condition_width, options.num_classes)
  self.stem = layers.conv(options.channels, widths[1], 3, BIASED)
  self.levels = Level(widths, condition_width)
  self.norm = group_norm(widths[1])
  self.head = zeroed(layers.conv(widths[1], options.channels, 3, BIASED))
end

---@param noisy etude.Tensor Shape (batch, channels, height, width).
---@param time etude.Tensor Shape (batch).
---@param labels? etude.Tensor Shape (batch).
---@return etude.Tensor In the shape of `noisy`.
function Denoiser:forward(noisy, time, labels)
  local condition = self.condition(time, labels)
  return self.head(self.norm(self.levels(self.stem(noisy), condition)):silu())
end

return Denoiser
