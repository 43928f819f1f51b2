local SelfAttention = require("etude.models.parts.self_attention")
local classifier = require("etude.models.parts.image_classifier")
local etude = require("etude")
local nn, option = etude.nn, etude.option

local OPTIONS = classifier.with_options({
  image_size = option.integer({ default = 224, min = 1, doc = "The side, in pixels." }),
  patch_size = option.integer({ default = 16, min = 1, doc = "The side of a patch." }),
  width = option.integer({ default = 384, min = 1, doc = "Of a token." }),
  depth = option.integer({ default = 12, min = 1, max = 10000, doc = "Blocks." }),
  heads = option.integer({ default = 6, min = 1, doc = "Of the attention." }),
  mlp_width = option.integer({ min = 1, doc = "Four times the width by default." }),
  num_classes = option.integer({ default = 1000, min = 1, doc = "The outputs." }),
  qkv_bias = option.boolean({ default = false, doc = "timm's models have one." }),
  dropout = option.number({
    default = 0,
    min = 0,
    below = 1,
    doc = "Of the embeddings, the attention, the MLP and each branch.",
  }),
  eps = option.number({ default = 1e-6, min = 0, doc = "That of the layer norms." }),
})

---@class etude.models.PatchEmbedding: etude.Module
local PatchEmbedding = nn.module("PatchEmbedding")

---@param options table
function PatchEmbedding:init(options)
  local side = options.patch_size
  self.proj = nn.Conv2d(options.channels, options.width, side, { stride = side })
end

---@param images etude.Tensor
---@return etude.Tensor Shape (batch, patches, width).
function PatchEmbedding:forward(images)
  return self.proj(images):permute({ 1, 3, 4, 2 }):flatten(2, 3)
end

---@class etude.models.ViTMLP: etude.Module
local MLP = nn.module("ViTMLP")

---@param options table
function MLP:init(options)
  self.fc1 = nn.Linear(options.width, options.mlp_width)
  self.drop = nn.Dropout(options.dropout)
  self.fc2 = nn.Linear(options.mlp_width, options.width)
end

---@param x etude.Tensor
---@return etude.Tensor
function MLP:forward(x)
  return self.fc2(self.drop(self.fc1(x):gelu()))
end

---@class etude.models.ViTBlock: etude.Module
local Block = nn.module("ViTBlock")

---@param options table
function Block:init(options)
  self.norm1 = nn.LayerNorm(options.width, { eps = options.eps })
  self.attn = SelfAttention(options.width, options.heads, options)
  self.drop1 = nn.Dropout(options.dropout)
  self.norm2 = nn.LayerNorm(options.width, { eps = options.eps })
  self.mlp = MLP(options)
  self.drop2 = nn.Dropout(options.dropout)
end

---@param x etude.Tensor Shape (batch, tokens, width).
---@return etude.Tensor
function Block:forward(x)
  x = x + self.drop1(self.attn(self.norm1(x)))
  return x + self.drop2(self.mlp(self.norm2(x)))
end

---The vision transformer (Dosovitskiy et al., 2021), with timm's names.
---@class etude.models.ViT: etude.models.ImageClassifier
local ViT = etude.model("ViT", classifier.ImageClassifier)

---@param options table
function ViT:init(options)
  classifier.ImageClassifier.init(self, "vit", options)
  local across = options.image_size // options.patch_size
  self.example_size = options.image_size

  self.patch_embed = PatchEmbedding(options)
  self.cls_token = nn.Parameter(etude.randn({ 1, 1, options.width }))
  self.pos_embed = nn.Parameter(etude.randn({ 1, 1 + across * across, options.width }))
  self.pos_drop = nn.Dropout(options.dropout)
  self.blocks = nn.Sequential()
  for _ = 1, options.depth do
    self.blocks:append(Block(options))
  end
  self.norm = nn.LayerNorm(options.width, { eps = options.eps })
  self.head = nn.Linear(options.width, options.num_classes)
end

---@param batch etude.Batch
---@return etude.Tensor
function ViT:forward(batch)
  local images, side = self:images_of(batch), self.options.image_size
  if images:size(3) ~= side or images:size(4) ~= side then
    local message = "vit has positions for images of %d by %d pixels, but the input is %s"
    etude.fail(message, side, side, images:describe())
  end
  local patches = self.patch_embed(images)
  local class_token = self.cls_token:to(patches:dtype()):expand({ #images, 1, self.options.width })
  local tokens = etude.cat({ class_token, patches }, 2) + self.pos_embed
  tokens = self.blocks(self.pos_drop(tokens))
  return self.head(self.norm(tokens:select(2, 1)))
end

---The vision transformer, by default ViT-S/16.
---@param options? table
---@return etude.models.ViT
return function(options)
  options = option.resolve("vit", OPTIONS, options)
  for _, pair in ipairs({ { "patch_size", "image_size" }, { "heads", "width" } }) do
    local part, whole = table.unpack(pair)
    if options[whole] % options[part] ~= 0 then
      etude.fail("vit: %s (%d) must divide %s (%d)", part, options[part], whole, options[whole])
    end
  end
  options.mlp_width = options.mlp_width or (4 * options.width)
  return ViT(options)
end
