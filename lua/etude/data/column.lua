local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local etude = native.functions

local MAX_SAMPLE_RANK = 7

---Gathers one field of the samples in a batch.
---@class etude.Column
---@field name string
---@field private values any[] One for each sample, except that numbers lie end to end.
---@field private count integer
---@field private first? etude.FieldType
---@field private first_index integer
---@overload fun(name: string): etude.Column
local Column = class.new("Column")

---@class etude.FieldType
---@field kind "tensor"|"numbers"|"other"
---@field dtype? string
---@field shape integer[]

---@type etude.FieldType
local OTHER = { kind = "other", shape = {} }

---@param value any
---@return string? dtype
local function element_type(value)
  if type(value) == "number" then
    return math.type(value) == "integer" and "int64" or "float32"
  end
  return type(value) == "boolean" and "bool" or nil
end

---Lua does not keep 1 and 1.0 apart reliably, so those two types mix.
---@param a string?
---@param b string?
---@return string? dtype Nil if they do not mix.
local function common_type(a, b)
  if a == b then
    return a
  end
  local mixes = a == "int64" and b == "float32" or a == "float32" and b == "int64"
  return mixes and "float32" or nil
end

---Nested lists are judged by their first element.
---@param value any
---@return etude.FieldType
local function type_of(value)
  if etude.is_tensor(value) then
    return { kind = "tensor", dtype = value:dtype(), shape = value:shape() }
  end
  local shape = {}
  while tables.is_plain(value) and #shape < MAX_SAMPLE_RANK do
    shape[#shape + 1] = #value
    value = value[1]
  end
  local dtype = element_type(value)
  return dtype and { kind = "numbers", dtype = dtype, shape = shape } or OTHER
end

---Copies the elements out at once, since a data set may use its tables again.
---@param value any
---@param own etude.FieldType Its type is widened as the elements need.
---@param axis integer
---@param flat any[]
---@return boolean is_regular
local function flatten(value, own, axis, flat)
  if axis > #own.shape then
    own.dtype = common_type(own.dtype, element_type(value))
    flat[#flat + 1] = value
    return own.dtype ~= nil
  elseif type(value) ~= "table" or #value ~= own.shape[axis] then
    return false
  end
  for position = 1, #value do
    if not flatten(value[position], own, axis + 1, flat) then
      return false
    end
  end
  return true
end

---@param a etude.FieldType
---@param b etude.FieldType
---@return boolean
local function can_join(a, b)
  if a.kind ~= b.kind or #a.shape ~= #b.shape then
    return false
  end
  for axis, size in ipairs(a.shape) do
    if b.shape[axis] ~= size then
      return false
    end
  end
  return a.kind == "other" or common_type(a.dtype, b.dtype) ~= nil
end

---@param field etude.FieldType
---@return string
local function describe(field)
  local shape = table.concat(field.shape, ", ")
  if field.kind == "other" then
    return "neither a tensor nor numbers"
  elseif field.kind == "tensor" then
    return ("a tensor, %s[%s]"):format(field.dtype, shape)
  end
  local noun = field.dtype == "bool" and "boolean" or "number"
  return shape == "" and "a " .. noun or ("a list of %ss, [%s]"):format(noun, shape)
end

---@param name string
function Column:init(name)
  self.name, self.values, self.count = name, {}, 0
end

---@param value any
---@param index integer The sample's, for messages.
function Column:add(value, index)
  local own = type_of(value)
  if own.kind ~= "numbers" then
    self.values[#self.values + 1] = value
  elseif not flatten(value, own, 1, self.values) then
    errors.fail("sample %d: the lists in '%s' are ragged or mix kinds of values", index, self.name)
  end

  if not self.first then
    self.first, self.first_index = own, index
  elseif can_join(self.first, own) then
    self.first.dtype = common_type(self.first.dtype, own.dtype)
  else
    errors.fail(
      "sample %d: '%s' is %s, but in sample %d it is %s",
      index,
      self.name,
      describe(own),
      self.first_index,
      describe(self.first)
    )
  end
  self.count = self.count + 1
end

---@return etude.Tensor|any[]
function Column:join()
  local field, values = assert(self.first), self.values
  if field.kind == "other" then
    return values
  elseif field.kind == "numbers" then
    local flat <close> = etude.tensor(values, field.dtype)
    return flat:view({ self.count, table.unpack(field.shape) })
  end
  for row, tensor in ipairs(values) do
    if tensor:dtype() ~= field.dtype then
      values[row] = tensor:float()
    end
  end
  return etude.stack(values, 1)
end

return Column
