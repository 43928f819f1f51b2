---TensorBoard's event files. The field numbers are those of event.proto and summary.proto.
local native = require("etude.native")
local protobuf = require("etude.logging.protobuf")
local text = require("etude.logging.text")

local events = {}

local EVENT = { wall_time = 1, step = 2, file_version = 3, summary = 5 }
local SUMMARY = { value = 1 }
local VALUE = { tag = 1, simple_value = 2, image = 4, tensor = 8, metadata = 9 }
local IMAGE = { height = 1, width = 2, colorspace = 3, encoded = 4 }
local TENSOR = { dtype = 1, string_val = 8 }
local METADATA = { plugin_data = 1 }
local PLUGIN = { name = 1 }
local DT_STRING = 7

local bytes, pack = protobuf.bytes, string.pack

---@param data string
---@return string
local function checksum(data)
  local crc = native.log_crc32c(data)
  return pack("<I4", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
end

---@param event string
---@return string
local function record(event)
  local length = pack("<I8", #event)
  return length .. checksum(length) .. event .. checksum(event)
end

---It has no time, so that every file starts with the same bytes.
events.HEADER = record(bytes(EVENT.file_version, "brain.Event:2"))

---@param step integer
---@param values string From the functions below, one after another.
---@return string
function events.summary(step, values)
  local place = protobuf.double(EVENT.wall_time, native.log_date())
    .. protobuf.integer(EVENT.step, step)
  return record(place .. bytes(EVENT.summary, values))
end

---@param name string
---@param ... string
---@return string
local function tagged(name, ...)
  return bytes(SUMMARY.value, bytes(VALUE.tag, text.valid(name)), ...)
end

---All of a scalar but its last four bytes, which are the number.
local scalar_starts = text.remembered(function(name)
  return tagged(name, protobuf.float(VALUE.simple_value, 0)):sub(1, -5)
end)

---@param name string
---@param value number
---@return string
function events.scalar(name, value)
  return scalar_starts[name] .. pack("<f", value)
end

---@param values table<string, any>
---@return string? scalars Nil unless all are ordinary numbers.
function events.scalars(values)
  return native.log_join(values, scalar_starts, "", "", true)
end

---@param name string
---@param picture etude.Picture
---@return string
function events.image(name, picture)
  local size = protobuf.integer(IMAGE.height, picture.height)
    .. protobuf.integer(IMAGE.width, picture.width)
  local colours = protobuf.integer(IMAGE.colorspace, picture.channels)
  return tagged(name, bytes(VALUE.image, size, colours, bytes(IMAGE.encoded, picture.png)))
end

---@param name string
---@param markdown string
---@return string
function events.markdown(name, markdown)
  local tensor = bytes(
    VALUE.tensor,
    protobuf.integer(TENSOR.dtype, DT_STRING),
    bytes(TENSOR.string_val, markdown)
  )
  return tagged(
    name,
    tensor,
    bytes(VALUE.metadata, bytes(METADATA.plugin_data, bytes(PLUGIN.name, "text")))
  )
end

return events
