---An ONNX graph under construction. Its values are their names.
local class = require("etude.class")
local messages = require("etude.onnx.messages")
local tables = require("etude.tables")

---@class etude.onnx.Graph: etude.Object
---@field fields string[] Encoded, apart from the weights.
---@field weights { name: string, tensor: etude.Tensor }[]
---@field private _types table<string, etude.Dtype> Of inputs, weights and instructions' results.
---@field private _is_taken table<string, boolean>
---@field private _known table<string, string> Constants and sizes that have been made, by contents.
---@field private _axes table<string, { value: string, axis: integer }> Where batch and length are.
---@overload fun(): etude.onnx.Graph
local Graph = class.new("Graph")

local PACKINGS =
  { float32 = "<f", float64 = "<d", int64 = "<i8", int32 = "<i4", uint8 = "B", bool = "B" }

---Runtimes have few kernels for 16-bit floats, so the graph has none.
---@param dtype etude.Dtype
---@return etude.Dtype
function Graph.widened(dtype)
  return (dtype == "float16" or dtype == "bfloat16") and "float32" or dtype
end

---@param size etude.Formula
---@return string
local function spelling_of(size)
  local terms = type(size) == "table" and size or { plus = size }
  return ("%s %s %s %s"):format(terms.plus, terms.batch, terms.length, terms.both)
end

---@param a etude.Formula[]
---@param b etude.Formula[]
---@return boolean
function Graph.is_same_shape(a, b)
  for axis, size in ipairs(a) do
    if spelling_of(size) ~= spelling_of(b[axis]) then
      return false
    end
  end
  return #a == #b
end

function Graph:init()
  self.fields, self.weights = {}, {}
  self._types, self._is_taken, self._known, self._axes = {}, {}, {}, {}
end

---@param wanted string
---@return string name That, or with a number if it is taken.
function Graph:new_name(wanted)
  local name, number = wanted, 1
  while self._is_taken[name] do
    number = number + 1
    name = ("%s_%d"):format(wanted, number)
  end
  self._is_taken[name] = true
  return name
end

---@param value string
---@param dtype etude.Dtype
function Graph:note_type(value, dtype)
  self._types[value] = dtype
end

---@param op string
---@param inputs string[]
---@param attributes? table
---@param outputs? string[] By default, one new value.
---@return string ...
function Graph:node(op, inputs, attributes, outputs)
  outputs = outputs or { self:new_name(("%s_%d"):format(op, #self.fields)) }
  table.insert(self.fields, messages.node(op, inputs, outputs, attributes or {}))
  return table.unpack(outputs)
end

---@param value string
---@param dtype etude.Dtype
---@return string
function Graph:cast(value, dtype)
  if self._types[value] == dtype then
    return value
  end
  return (self:node("Cast", { value }, { to = messages.TYPES[dtype] }))
end

---@param numbers any A number, which gets no axes, or a list of them.
---@param dtype? etude.Dtype By default int64.
---@return string
function Graph:constant(numbers, dtype)
  dtype = dtype or "int64"
  local is_list, packed = type(numbers) == "table", {}
  for index, number in ipairs(is_list and numbers or { numbers }) do
    packed[index] = string.pack(PACKINGS[dtype], number)
  end
  local elements = table.concat(packed)
  local key = ("%s %s "):format(dtype, is_list) .. elements
  if not self._known[key] then
    local name = self:new_name("Constant_" .. #self.fields)
    local start = messages.tensor_start(name, dtype, { is_list and #packed or nil }, #elements)
    table.insert(self.fields, start .. elements)
    self._known[key], self._types[name] = name, dtype
  end
  return self._known[key]
end

---@param name string
---@param tensor etude.Tensor
---@return string
function Graph:weight(name, tensor)
  name = self:new_name(name)
  table.insert(self.weights, { name = name, tensor = tensor })
  self._types[name] = Graph.widened(tensor:dtype())
  return name
end

---The first input to have the batch or the length as an axis decides it.
---@param value string
---@param shape etude.Formula[]
function Graph:note_input(value, shape)
  for axis, size in ipairs(shape) do
    for extent in pairs(type(size) == "table" and size or {}) do
      self._axes[extent] = self._axes[extent] or { value = value, axis = axis - 1 }
    end
  end
end

---@private
---@param name "batch"|"length"|"both"
---@return string
function Graph:_extent(name)
  local found = self._axes[name]
  if self._known[name] then
    return self._known[name]
  elseif name == "both" then
    self._known[name] = self:node("Mul", { self:_extent("batch"), self:_extent("length") })
  elseif found then
    local shape = self:node("Shape", { found.value })
    self._known[name] = self:node("Gather", { shape, self:constant(found.axis) })
  end
  return self._known[name] or self:constant(1)
end

---@param formula etude.Formula Its `real` is left out.
---@return string size An int64 without axes.
function Graph:size(formula)
  if type(formula) ~= "table" then
    return self:constant(formula)
  end
  local key = spelling_of(formula)
  if not self._known[key] then
    local sum = formula.plus and self:constant(formula.plus --[[@as integer]])
    for _, extent in ipairs({ "batch", "length", "both" }) do
      local factor = formula[extent] --[[@as integer?]]
      local term = factor and self:_extent(extent)
      term = factor and factor ~= 1 and self:node("Mul", { term, self:constant(factor) }) or term
      sum = sum and term and self:node("Add", { sum, term }) or sum or term
    end
    self._known[key] = sum or self:constant(0)
  end
  return self._known[key]
end

---@param formula etude.Formula
---@param dtype etude.Dtype
---@return string number Without axes.
function Graph:number(formula, dtype)
  if type(formula) == "table" and formula.real then
    local special = { inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 }
    local real = special[formula.real] or formula.real --[[@as number]]
    if not (formula.batch or formula.length or formula.both) then
      return self:number(real, dtype)
    end
    local whole = self:cast(self:size(formula), "float64")
    return self:cast(self:node("Add", { whole, self:constant(real, "float64") }), dtype)
  elseif type(formula) == "table" then
    return self:cast(self:size(formula), dtype)
  elseif dtype:find("^float") then
    return self:constant(formula, dtype)
  end
  return self:cast(
    self:constant(formula, math.type(formula) == "float" and "float64" or nil),
    dtype
  )
end

---@param value string
---@param ... integer Axes of the result, from 0.
---@return string
function Graph:unsqueeze(value, ...)
  return (self:node("Unsqueeze", { value, self:constant({ ... }) }))
end

---@param shape etude.Formula[]
---@return string sizes
function Graph:shape(shape)
  local pieces, varies = {}, false
  for _, size in ipairs(shape) do
    varies = varies or type(size) == "table"
  end
  if not varies then
    return self:constant(shape)
  end
  for axis, size in ipairs(shape) do
    local is_formula = type(size) == "table"
    pieces[axis] = is_formula and self:unsqueeze(self:size(size), 0) or self:constant({ size })
  end
  return (self:node("Concat", pieces, { axis = 0 }))
end

---A sole size that varies is left to the runtime, since tools understand a constant shape best.
---@param value string
---@param shape etude.Formula[]
---@return string
function Graph:reshape(value, shape)
  local sizes, unknown = tables.merge(shape), 0
  for axis, size in ipairs(shape) do
    if type(size) == "table" or size == 0 then
      sizes[axis], unknown = -1, unknown + (size == 0 and 2 or 1)
    end
  end
  if unknown <= 1 then
    return (self:node("Reshape", { value, self:constant(sizes) }))
  end
  return (self:node("Reshape", { value, self:shape(shape) }, { allowzero = 1 }))
end

---@param shape etude.Formula[]
---@param number etude.Formula
---@param dtype etude.Dtype
---@return string
function Graph:full(shape, number, dtype)
  return (self:node("Expand", { self:number(number, dtype), self:shape(shape) }))
end

---@param count etude.Formula
---@return string positions From 0, in int64.
function Graph:range(count)
  return (self:node("Range", { self:constant(0), self:size(count), self:constant(1) }))
end

return Graph
