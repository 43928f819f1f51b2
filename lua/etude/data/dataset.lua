---What a data set is, and the checks that all of them share.
local errors = require("etude.errors")
local option = require("etude.option")

---Any object with this method and a length, `#dataset`.
---@class etude.Dataset
---One sample, counted from 1, or from -1 at the end.
---@field get fun(self: etude.Dataset, index: integer): table<string, any>

local dataset = {}

local NAMES = option.list_of(option.string())

---The first part's share in a `split`.
dataset.FRACTION = option.number({ required = true, above = 0, below = 1 })

dataset.CLASSES = option.custom("a list of different names", function(value)
  local names, seen = NAMES.accept(value), {}
  for _, name in ipairs(names or {}) do
    if seen[name] then
      return nil
    end
    seen[name] = true
  end
  return names
end, { doc = "The names, in the order of their labels." })

---@param value any
---@return boolean
local function has_get(value)
  return value.get ~= nil
end

---@param value any
---@return boolean
function dataset.is_dataset(value)
  local indexed, found = pcall(has_get, value)
  return indexed and found
end

---@param value etude.Dataset
---@return integer
function dataset.size(value)
  local length = #value
  local size = type(length) == "number" and math.tointeger(length) or -1
  if size < 0 then
    errors.fail("the length of a data set must be a count, but is %s", errors.describe(length))
  end
  return size
end

---Returns the sample's number from 1, given that or its number from -1 at the end.
---@param index any
---@param size integer
---@return integer
function dataset.check_index(index, size)
  local number = type(index) == "number" and math.tointeger(index) or 0
  if number < 0 then
    number = number + size + 1
  end
  if number < 1 or number > size then
    errors.fail("get: there is no sample %s; they run from 1 to %d", errors.describe(index), size)
  end
  return number
end

---Our own data sets make whole batches at once, but an object that replaces their `get` must be
---asked for each sample. That is why such methods are not inherited.
---@param value any
---@param name string
---@return function?
function dataset.own_method(value, name)
  local own = getmetatable(value)
  local method = type(own) == "table" and rawget(own, name)
  return method and value.get == own.get and method or nil
end

---A data set that replaces `get` would lose that to a `with_steps` that it merely inherits.
---@param value any
---@return boolean
function dataset.takes_steps(value)
  if type(value) ~= "table" or not value.with_steps then
    return false
  end
  local holder = value
  while type(holder) == "table" and not rawget(holder, "with_steps") do
    if rawget(holder, "get") then
      return false
    end
    holder = (getmetatable(holder) or {}).__index
  end
  return true
end

---A data set whose samples are `change(sample)`.
---@param value etude.Dataset
---@param change fun(sample: table): table
---@return etude.MappedDataset
function dataset.map(value, change)
  return require("etude.data.mapped")(value, change)
end

return dataset
