---The fields of a Protocol Buffers message, which is their concatenation.
local protobuf = {}

local VARINT, FIXED64, LENGTH, FIXED32 = 0, 1, 2, 5

---@param value integer
---@return string
local function varint(value)
  if value >> 7 == 0 then
    return string.char(value)
  end
  return string.char(value & 0x7F | 0x80) .. varint(value >> 7)
end

---@param field integer
---@param value integer
---@return string
function protobuf.integer(field, value)
  return varint(field << 3 | VARINT) .. varint(value)
end

---@param field integer
---@param value number
---@return string
function protobuf.float(field, value)
  return varint(field << 3 | FIXED32) .. string.pack("<f", value)
end

---@param field integer
---@param value number
---@return string
function protobuf.double(field, value)
  return varint(field << 3 | FIXED64) .. string.pack("<d", value)
end

---The start of a string or a message, whose contents must follow.
---@param field integer
---@param length integer
---@return string
function protobuf.header(field, length)
  return varint(field << 3 | LENGTH) .. varint(length)
end

---A string, or a message made of the given fields.
---@param field integer
---@param ... string
---@return string
function protobuf.bytes(field, ...)
  local content = select("#", ...) == 1 and ... or table.concat({ ... })
  return protobuf.header(field, #content) .. content
end

return protobuf
