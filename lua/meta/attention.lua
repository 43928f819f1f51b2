---@meta
---The functions of lua/bindings/attention.c.

---@class etude.AttentionOptions
---@field causal? boolean Hides later keys. The last query stands at the last key.
---@field mask? etude.Tensor Shape (batch, keys), not 0 where a key may be seen.
---@field alibi? etude.Tensor A slope for each head.
---@field scale? number 1 / sqrt(width) by default.
---@field dropout? number
---@field training? boolean False switches dropout off.
---@field stream? integer

---@class etude.Functions
local functions = {}

---@param query etude.Tensor Shape (batch, heads, queries, width).
---@param key etude.Tensor Shape (batch, heads, keys, width).
---@param value etude.Tensor Of the key's shape.
---@param options? etude.AttentionOptions
---@return etude.Tensor
function functions.attention(query, key, value, options) end

---@param heads integer
---@return etude.Tensor
function functions.alibi_slopes(heads) end
