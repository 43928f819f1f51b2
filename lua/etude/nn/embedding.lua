local etude = require("etude")
local sizes = require("etude.nn.sizes")
local nn, option = etude.nn, etude.option

local OPTIONS = {
  padding_idx = option.integer({ min = 0, doc = "An id whose row is 0 and is not trained." }),
}

---Looks ids, which count from 0, up in a weight of shape (count, width).
---@class etude.nn.Embedding: etude.Module
---@overload fun(ids: etude.Tensor): etude.Tensor
local Embedding = nn.module("Embedding")

---@param num_embeddings integer
---@param embedding_dim integer
---@param options? { padding_idx?: integer }
function Embedding:init(num_embeddings, embedding_dim, options)
  local name = self.class_name
  self.num_embeddings = option.check(name, "num_embeddings", sizes.COUNT, num_embeddings)
  self.embedding_dim = option.check(name, "embedding_dim", sizes.COUNT, embedding_dim)
  local padding = option.resolve(name, OPTIONS, options).padding_idx
  if padding and padding >= self.num_embeddings then
    etude.fail("%s: padding_idx must be below %d, but is %d", name, num_embeddings, padding)
  end
  self.padding_idx = padding

  local _ <close> = etude.scope()
  local weight = etude.randn({ self.num_embeddings, self.embedding_dim })
  if padding then
    weight:narrow(1, padding + 1, 1):zero_()
  end
  self.weight = nn.Parameter(weight)
end

---@param ids etude.Tensor Integers, of any shape.
---@return etude.Tensor rows Shape (..., width).
function Embedding:forward(ids)
  local rows = etude.embedding(ids, self.weight)
  if self.padding_idx and etude.is_grad_enabled() then
    return etude.where(ids:eq(self.padding_idx):unsqueeze(-1), rows:detach(), rows)
  end
  return rows
end

---@return string
function Embedding:_summary()
  return ("%d, %d"):format(self.num_embeddings, self.embedding_dim)
end

return { Embedding = Embedding }
