local errors = require("etude.errors")
local etude = require("etude")
local native = require("etude.native")
local sizes = require("etude.nn.sizes")
local tables = require("etude.tables")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  causal = option.boolean({ default = false, doc = "Whether to hide later positions." }),
  dropout = option.number({
    default = 0,
    min = 0,
    max = 1,
    doc = "The share of attention weights that training drops.",
  }),
  alibi = option.boolean({ default = false, doc = "Whether to favour nearby positions by ALiBi." }),
}

---Scaled dot-product attention, without weights of its own.
---@class etude.nn.Attention: etude.Module
---@overload fun(...: any): any
local Attention = nn.module("Attention")

---@param options? { causal?: boolean, dropout?: number, alibi?: boolean }
function Attention:init(options)
  options = option.resolve("Attention", OPTIONS, options)
  self.causal, self.dropout, self.alibi = options.causal, options.dropout, options.alibi
  -- A stream of its own, so that its masks do not depend on which other layers have run.
  self.stream = native.random_key()
end

---@param query etude.Tensor Shape (batch, heads, queries, width).
---@param key etude.Tensor Shape (batch, heads, keys, width).
---@param value etude.Tensor
---@param mask? etude.Tensor Shape (batch, keys), not 0 where a key may be seen.
---@return etude.Tensor
function Attention:forward(query, key, value, mask)
  return etude.attention(query, key, value, {
    causal = self.causal,
    mask = mask,
    alibi = self.alibi and etude.alibi_slopes(query:size(2)) or nil,
    dropout = self.dropout,
    training = self.training,
    stream = self.stream,
  })
end

---@return string
function Attention:_summary()
  local sight = self.causal and "causal" or "both ways"
  return ("%s, dropout %s%s"):format(sight, self.dropout, self.alibi and ", ALiBi" or "")
end

local MULTIHEAD_OPTIONS = tables.merge(OPTIONS, {
  bias = option.boolean({ default = true, doc = "Whether the projections add a learned bias." }),
})

---Self-attention between two projections.
---@class etude.nn.MultiheadAttention: etude.Module
---@overload fun(x: etude.Tensor, mask?: etude.Tensor): etude.Tensor
local MultiheadAttention = nn.module("MultiheadAttention")

---Starts the projections as PyTorch does: the first by Xavier's rule, and the biases at 0.
---@param in_proj etude.nn.Linear
---@param out_proj etude.nn.Linear
local function initialize(in_proj, out_proj)
  local _ <close> = etude.no_grad()
  local inputs, outputs = in_proj.in_features, in_proj.out_features
  in_proj.weight:mul_(math.sqrt(6 * inputs / (inputs + outputs)))
  if in_proj.bias then
    in_proj.bias:zero_()
    out_proj.bias:zero_()
  end
end

---@param width integer
---@param heads integer
---@param options? { causal?: boolean, dropout?: number, alibi?: boolean, bias?: boolean }
function MultiheadAttention:init(width, heads, options)
  self.width = option.check("MultiheadAttention", "width", sizes.COUNT, width)
  self.heads = option.check("MultiheadAttention", "heads", sizes.COUNT, heads)
  options = option.resolve("MultiheadAttention", MULTIHEAD_OPTIONS, options)
  if self.width % self.heads ~= 0 then
    errors.fail("MultiheadAttention: %d heads cannot share a width of %d evenly", heads, width)
  end
  self.in_proj = nn.Linear(self.width, 3 * self.width, { bias = options.bias })
  self.attend =
    Attention({ causal = options.causal, dropout = options.dropout, alibi = options.alibi })
  self.out_proj = nn.Linear(self.width, self.width, { bias = options.bias })
  initialize(self.in_proj, self.out_proj)
end

---@param x etude.Tensor Shape (batch, positions, width).
---@param mask? etude.Tensor Shape (batch, positions), not 0 where a position may be seen.
---@return etude.Tensor
function MultiheadAttention:forward(x, mask)
  if x:dim() ~= 3 then
    errors.fail(
      "MultiheadAttention needs input of shape [batch, positions, width], but got %s",
      errors.describe(x)
    )
  end
  local batch, positions = x:size(1), x:size(2)
  local shape = { batch, positions, 3, self.heads, self.width // self.heads }
  local parts = self.in_proj(x):reshape(shape):transpose(2, 4)
  local y = self.attend(parts:select(3, 1), parts:select(3, 2), parts:select(3, 3), mask)
  return self.out_proj(y:transpose(2, 3):reshape({ batch, positions, self.width }))
end

---@return string
function MultiheadAttention:_summary()
  return ("%d, %d heads"):format(self.width, self.heads)
end

return { Attention = Attention, MultiheadAttention = MultiheadAttention }
