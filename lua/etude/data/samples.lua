---Makes batches from a data set written in Lua, by asking it for one sample after another.
local Column = require("etude.data.column")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local etude = native.functions

---@param dataset etude.Dataset
---@param index integer
---@param key integer
---@return table
local function read_sample(dataset, index, key)
  local ok, sample = pcall(native.with_random_place, key, etude.scope, dataset.get, dataset, index)
  if not ok then
    errors.fail("reading sample %d failed: %s", index, tostring(sample))
  elseif type(sample) ~= "table" or next(sample) == nil then
    errors.fail(
      "sample %d must be a table of fields, such as { input = x, target = y }, but is %s",
      index,
      type(sample) == "table" and "empty" or errors.describe(sample)
    )
  end
  return sample
end

---@param sample table
---@param index integer
---@return etude.Column[] columns In order of name.
local function columns_for(sample, index)
  local columns = {}
  for position, name in ipairs(tables.sorted_keys(sample)) do
    if type(name) ~= "string" then
      errors.fail("sample %d needs a name for each field, as in { input = x, target = y }", index)
    end
    columns[position] = Column(name)
  end
  return columns
end

---@param sample table
---@param columns etude.Column[]
---@return boolean
local function has_same_fields(sample, columns)
  for _, column in ipairs(columns) do
    if sample[column.name] == nil then
      return false
    end
  end
  local count = 0
  for _ in pairs(sample) do
    count = count + 1
  end
  return count == #columns
end

---@param columns etude.Column[]
---@return string
local function list_names(columns)
  local names = {}
  for position, column in ipairs(columns) do
    names[position] = column.name
  end
  return table.concat(names, ", ")
end

---@param dataset etude.Dataset
---@param indices integer[]
---@param keys integer[]
---@return table<string, any>
local function read_batch(dataset, indices, keys)
  local columns
  for row, index in ipairs(indices) do
    local sample = read_sample(dataset, index, keys[row])
    columns = columns or columns_for(sample, index)
    if not has_same_fields(sample, columns) then
      errors.fail(
        "sample %d has the fields %s, but sample %d has %s",
        index,
        list_names(columns_for(sample, index)),
        indices[1],
        list_names(columns)
      )
    end
    for _, column in ipairs(columns) do
      column:add(sample[column.name], index)
    end
  end

  local batch = {}
  for _, column in ipairs(columns) do
    batch[column.name] = column:join()
  end
  return batch
end

---@param dataset etude.Dataset
---@param cursor etude.Cursor
---@return fun(): table<string, any>? next_batch
return function(dataset, cursor)
  return function()
    local indices, keys = cursor:next_samples()
    if not indices then
      return nil
    end
    -- What a data set computes must not become part of the training step's plan.
    etude.flush()
    local batch = etude.no_grad(read_batch, dataset, indices, keys)
    etude.flush()
    return batch
  end
end
