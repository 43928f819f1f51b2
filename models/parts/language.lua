---What the language models share.
local etude = require("etude")
local nn = etude.nn

local EXAMPLE_LENGTH = 8

local language = {}

---A linear layer with normal weights and a bias of zero.
---@param inputs integer
---@param outputs integer
---@param std number
---@param bias? boolean
---@return etude.Module
function language.linear(inputs, outputs, std, bias)
  local layer = nn.Linear(inputs, outputs, { bias = bias })
  layer.weight:detach():normal_(0, std)
  if layer.bias then
    layer.bias:detach():zero_()
  end
  return layer
end

---@param count integer
---@param width integer
---@param std number
---@return etude.Module
function language.embedding(count, width, std)
  local layer = nn.Embedding(count, width)
  layer.weight:detach():normal_(0, std)
  return layer
end

---@param x etude.Tensor Shape (batch, length, width).
---@param heads integer
---@return etude.Tensor view Shape (batch, heads, length, width / heads).
function language.split_heads(x, heads)
  return x:reshape({ x:size(1), x:size(2), heads, x:size(3) // heads }):transpose(2, 3)
end

---Undoes `split_heads`.
---@param x etude.Tensor
---@return etude.Tensor
function language.merge_heads(x)
  return x:transpose(2, 3):flatten(3)
end

---A batch's token ids, checked against the model's `max_length`.
---@param model table
---@param batch etude.Batch
---@return etude.Tensor
function language.ids_of(model, batch)
  local ids = etude.batch_field(batch, "input")
  if not etude.is_tensor(ids) or ids:dim() ~= 2 or ids:is_floating_point() then
    etude.fail(
      "%s needs token ids of shape [batch, length] in the batch's input, but got %s",
      model.class_name,
      etude.is_tensor(ids) and ids:describe() or "a " .. type(ids)
    )
  elseif ids:size(2) > model.max_length then
    etude.fail(
      "%s takes at most %d tokens (its max_length), but the input has %d",
      model.class_name,
      model.max_length,
      ids:size(2)
    )
  end
  return ids
end

---Each position becomes a row. The logits are only viewed, since they are the step's largest tensor.
---@param logits etude.Tensor Shape (batch, length, vocabulary).
---@param batch etude.Batch
---@return etude.Tensor
function language.token_loss(logits, batch)
  local target = etude.batch_field(batch, "target")
  if target:dim() < 2 or target:size(1) ~= logits:size(1) or target:size(2) ~= logits:size(2) then
    etude.fail("the logits are %s, but the target is %s", logits:describe(), target:describe())
  end
  return etude.cross_entropy(logits:flatten(1, 2), target:flatten(1, 2))
end

---@param model table
---@return etude.Tensor
function language.example_ids(model)
  return etude.zeros({ 1, math.min(EXAMPLE_LENGTH, model.max_length) }, "int64")
end

return language
