---Batches of token sequences: which fields run along them, and how they fold into other rows.
local etude = require("etude")

local sequences = {}

sequences.INPUT_KEY = etude.option.string({
  default = "input",
  doc = "The batch's field with the tokens, if it has no `input_ids`.",
})

---@class sequences.Extent
---@field rows integer
---@field length integer

---@param owner string
---@param batch etude.Batch
---@param key string
---@return sequences.Extent
function sequences.extent_of(owner, batch, key)
  local tokens = batch.input_ids or etude.batch_field(batch, key)
  if not etude.is_tensor(tokens) or tokens:dim() < 2 then
    local given = etude.is_tensor(tokens) and tokens:describe() or "a " .. type(tokens)
    etude.fail("%s needs tokens of shape [batch, length], but got %s", owner, given)
  end
  return { rows = tokens:size(1), length = tokens:size(2) }
end

---@param batch etude.Batch
---@return string[] # In an order that is the same in every process, as the tape's must be.
local function tensor_names(batch)
  local names = {}
  for name, value in pairs(batch) do
    names[#names + 1] = etude.is_tensor(value) and value:dim() > 0 and name or nil
  end
  table.sort(names)
  return names
end

---@param x etude.Tensor
---@param extent sequences.Extent
---@return boolean
local function is_sequence(x, extent)
  return x:dim() >= 2 and x:size(1) == extent.rows and x:size(2) == extent.length
end

---A new batch, in which each tensor that has a value for every token has been through `change`.
---@param batch etude.Batch
---@param extent sequences.Extent
---@param change fun(x: etude.Tensor): etude.Tensor
---@return etude.Batch
function sequences.map(batch, extent, change)
  local changed = {}
  for name, value in pairs(batch) do
    changed[name] = value
  end
  for _, name in ipairs(tensor_names(batch)) do
    if is_sequence(batch[name], extent) then
      changed[name] = etude.scope(change, batch[name])
    end
  end
  return changed
end

---Lays the rows end to end and cuts them into rows of `length`, dropping the remainder.
---@param batch etude.Batch
---@param extent sequences.Extent
---@param length integer
---@param refusal string The error for a tensor with one value a row, given its name and its type.
---@return etude.Batch
function sequences.refold(batch, extent, length, refusal)
  for _, name in ipairs(tensor_names(batch)) do
    if #batch[name] == extent.rows and not is_sequence(batch[name], extent) then
      etude.fail(refusal, name, batch[name]:describe())
    end
  end
  local rows = extent.rows * extent.length // length
  return sequences.map(batch, extent, function(x)
    local shape = x:shape()
    shape[1], shape[2] = rows, length
    return x:flatten(1, 2):narrow(1, 1, rows * length):reshape(shape)
  end)
end

return sequences
