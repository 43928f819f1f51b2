---A data set whose samples are the rows of some tensors.
local class = require("etude.class")
local datasets = require("etude.data.dataset")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local is_tensor = native.functions.is_tensor

---@class etude.TensorDataset: etude.Dataset
---@field private _columns any[] Each field's name and then its tensor, in order of name.
---@field private _size integer
---@overload fun(fields: table<string, etude.Tensor>): etude.TensorDataset
local TensorDataset = class.new("TensorDataset")

---@param name any
---@param tensor any
local function check_field(name, tensor)
  if type(name) ~= "string" then
    errors.fail("data.tensors needs a name for each tensor, as in { input = x, target = y }")
  elseif not is_tensor(tensor) or tensor:dim() == 0 then
    errors.fail(
      "data.tensors: %s must be a tensor with a row for each sample, but is %s",
      name,
      errors.describe(tensor)
    )
  end
end

---@param fields table<string, etude.Tensor>
function TensorDataset:init(fields)
  if type(fields) ~= "table" or next(fields) == nil then
    errors.fail("data.tensors needs a table of tensors, such as { input = x, target = y }")
  end

  self._columns = {}
  local names = tables.sorted_keys(fields)
  for _, name in ipairs(names) do
    local tensor, first = fields[name], fields[names[1]]
    check_field(name, tensor)
    if tensor:size(1) ~= first:size(1) then
      errors.fail(
        "data.tensors: %s is %s but %s is %s; their first sizes must match",
        names[1],
        first:describe(),
        name,
        tensor:describe()
      )
    end
    table.insert(self._columns, name)
    table.insert(self._columns, tensor:detach():keep())
  end
  self._size = fields[names[1]]:size(1)
end

---@return integer
function TensorDataset:__len()
  return self._size
end

---@param index integer
---@return table<string, etude.Tensor>
function TensorDataset:get(index)
  index = datasets.check_index(index, self._size)
  local sample = {}
  for column = 1, #self._columns, 2 do
    local row <close> = self._columns[column + 1]:select(1, index)
    sample[self._columns[column]] = row:clone()
  end
  return sample
end

---@param cursor etude.Cursor
---@return function next_batch
---@return etude.Cursor state
function TensorDataset:_batches(cursor)
  return native.next_tensor_batch, cursor:bind_tensors(self._columns)
end

TensorDataset.map = datasets.map

return TensorDataset
