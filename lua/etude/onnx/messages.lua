---The messages of onnx.proto that an export needs. The numbers are those of their fields.
local protobuf = require("etude.logging.protobuf")
local tables = require("etude.tables")
local bytes, integer = protobuf.bytes, protobuf.integer

local messages = {}

messages.OPSET = 17
local IR_VERSION = 8

---@type table<etude.Dtype, integer>
messages.TYPES = { float32 = 1, uint8 = 2, int32 = 6, int64 = 7, bool = 9, float64 = 11 }

local FLOAT, INT, STRING, INTS = 1, 2, 3, 7
local EXTERNAL = 1

---@param field integer
---@param values any[]
---@param encode fun(field: integer, value: any): string
---@return string
local function repeated(field, values, encode)
  local encoded = {}
  for index, value in ipairs(values) do
    encoded[index] = encode(field, value)
  end
  return table.concat(encoded)
end

---@param field integer
---@param entries table<string, any>
---@return string
local function string_map(field, entries)
  return repeated(field, tables.sorted_keys(entries), function(_, key)
    return bytes(field, bytes(1, key), bytes(2, tostring(entries[key])))
  end)
end

---@param name string
---@param value number|string|integer[]
---@return string
local function attribute(name, value)
  if math.type(value) == "float" then
    return bytes(1, name) .. protobuf.float(2, value --[[@as number]]) .. integer(20, FLOAT)
  elseif type(value) == "number" then
    return bytes(1, name) .. integer(3, value) .. integer(20, INT)
  elseif type(value) == "string" then
    return bytes(1, name) .. bytes(4, value) .. integer(20, STRING)
  end
  return bytes(1, name) .. repeated(8, value, integer) .. integer(20, INTS)
end

---As a field of a graph.
---@param op string
---@param inputs string[]
---@param outputs string[]
---@param attributes table<string, number|string|integer[]>
---@return string
function messages.node(op, inputs, outputs, attributes)
  local encoded = repeated(5, tables.sorted_keys(attributes), function(field, name)
    return bytes(field, attribute(name, attributes[name]))
  end)
  return bytes(1, repeated(1, inputs, bytes), repeated(2, outputs, bytes), bytes(4, op), encoded)
end

---@param name string
---@param dtype etude.Dtype
---@param shape integer[]
---@return string
local function tensor_fields(name, dtype, shape)
  return repeated(1, shape, integer) .. integer(2, messages.TYPES[dtype]) .. bytes(8, name)
end

---A graph's initializer, up to the elements that must follow it.
---@param name string
---@param dtype etude.Dtype
---@param shape integer[]
---@param byte_count integer
---@return string
function messages.tensor_start(name, dtype, shape, byte_count)
  local start = tensor_fields(name, dtype, shape) .. protobuf.header(9, byte_count)
  return protobuf.header(5, #start + byte_count) .. start
end

---A graph's initializer whose elements are in another file.
---@param name string
---@param dtype etude.Dtype
---@param shape integer[]
---@param place { location: string, offset: integer, length: integer }
---@return string
function messages.external_tensor(name, dtype, shape, place)
  return bytes(5, tensor_fields(name, dtype, shape), string_map(13, place), integer(14, EXTERNAL))
end

---As a field of a graph.
---@param kind "input"|"output"
---@param name string
---@param dtype etude.Dtype
---@param shape (integer|string)[]
---@return string
function messages.port(kind, name, dtype, shape)
  local dimensions = repeated(1, shape, function(field, size)
    return bytes(field, type(size) == "string" and bytes(2, size) or integer(1, size))
  end)
  local tensor_type = bytes(1, integer(1, messages.TYPES[dtype]), bytes(2, dimensions))
  return bytes(kind == "input" and 11 or 12, bytes(1, name), bytes(2, tensor_type))
end

---A whole model, up to the fields of its graph that must follow it.
---@param version string Etude's.
---@param metadata table<string, string>
---@param graph_bytes integer
---@return string
function messages.model_start(version, metadata, graph_bytes)
  local graph_name = bytes(2, "model")
  return table.concat({
    integer(1, IR_VERSION),
    bytes(2, "etude"),
    bytes(3, version),
    bytes(8, integer(2, messages.OPSET)),
    string_map(14, metadata),
    protobuf.header(7, #graph_name + graph_bytes),
    graph_name,
  })
end

return messages
