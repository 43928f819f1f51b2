local etude = require("etude")
local nn = etude.nn

---Attention of every token to every other, in several heads, with timm's names.
---@class etude.models.SelfAttention: etude.Module
---@overload fun(...: any): any
local SelfAttention = nn.module("SelfAttention")

---@param width integer
---@param heads integer
---@param options { qkv_bias: boolean, dropout?: number }
function SelfAttention:init(width, heads, options)
  self.heads = heads
  self.qkv = nn.Linear(width, 3 * width, { bias = options.qkv_bias })
  self.attend = nn.Attention({ dropout = options.dropout })
  self.proj = nn.Linear(width, width)
end

---@param x etude.Tensor Shape (batch, tokens, width).
---@return etude.Tensor
function SelfAttention:forward(x)
  local batch, tokens, width = table.unpack(x:shape())
  local qkv = self.qkv(x):reshape({ batch, tokens, 3, self.heads, width // self.heads })
  qkv = qkv:permute({ 3, 1, 4, 2, 5 })
  local mixed = self.attend(qkv[1], qkv[2], qkv[3])
  return self.proj(mixed:transpose(2, 3):reshape({ batch, tokens, width }))
end

return SelfAttention
