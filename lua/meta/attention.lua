---@meta
---The functions of lua/bindings/attention.c.

---@class etude.AttentionOptions
---@field causal? boolean Hides later keys. The last query stands at the last key.
---@field mask? etude.Tensor Shape (batch, keys), not 0 where a key may be seen.
---@field alibi? etude.Tensor A slope for each head, by which scores fall with distance. It gets no gradient.
---@field scale? number Multiplies the product of a query and a key; 1 / sqrt(width) by default.
---@field dropout? number The share of weights to drop; 0 by default.
---@field training? boolean False switches dropout off.
---@field stream? integer Keeps one layer's masks apart from others'.

---@class etude.Functions
local functions = {}

---Scaled dot-product attention. It gives the query's shape.
---@param query etude.Tensor Shape (batch, heads, queries, width).
---@param key etude.Tensor Shape (batch, heads, keys, width).
---@param value etude.Tensor Of the key's shape.
---@param options? etude.AttentionOptions
---@return etude.Tensor
function functions.attention(query, key, value, options) end

---The published slopes of ALiBi.
---@param heads integer
---@return etude.Tensor
function functions.alibi_slopes(heads) end
