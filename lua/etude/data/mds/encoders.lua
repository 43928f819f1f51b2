---Turns values into the cells of MDS. A string is a cell already, unless for json or a number.
local errors = require("etude.errors")
local json = require("etude.data.mds.json")
local native = require("etude.native")
local tables = require("etude.tables")

local etude = native.functions

local encoders = {}

local KIND_CODES = { uint = 0, int = 1, float = 2 }
local STORED_AS = { bool = "uint8", bfloat16 = "float32" }
local MODES = { "L", "LA", "RGB", "RGBA" }
local MOST_AXES = 7

---@alias etude.CellEncoder fun(value: any): string

---@param value any
---@param wanted string
---@return string
local function refuse(value, wanted)
  errors.fail("it must be %s, but is %s", wanted, errors.describe(value))
  return ""
end

---A uint64 takes any integer's bits, as Lua's own unsigned functions do.
---@param dtype string
---@return integer bytes
---@return integer least
---@return integer most
local function range_of(dtype)
  local bits = math.tointeger(dtype:match("%d+")) --[[@as integer]]
  if bits == 64 then
    return 8, math.mininteger, math.maxinteger
  elseif dtype:find("^u") then
    return bits // 8, 0, (1 << bits) - 1
  end
  return bits // 8, -(1 << bits - 1), (1 << bits - 1) - 1
end

---@param tensor etude.Tensor
---@param dtype string
---@return string
local function elements_of(tensor, dtype)
  if dtype:find("^float") or tensor:dtype() == dtype then
    return native.log_elements(tensor:to(dtype):contiguous())
  elseif tensor:is_floating_point() then
    return refuse(tensor, "of integers")
  end
  local narrow, misfit =
    native.narrow_integers(native.log_elements(tensor:to("int64"):contiguous()), range_of(dtype))
  return narrow or refuse(misfit, "in the range of " .. dtype)
end

---@param dtype string
---@return etude.CellEncoder
local function number_encoder(dtype)
  local bytes, least, most = range_of(dtype)
  local is_float = dtype:find("^float")
  local format = is_float and (bytes == 4 and "<f" or "<d")
    or (least == 0 and "<I" or "<i") .. bytes
  return function(value)
    value = etude.is_tensor(value) and value:numel() == 1 and value:item() or value
    local integer = type(value) == "number" and math.tointeger(value)
    if not is_float and not (integer and integer >= least and integer <= most) then
      return refuse(value, "an integer in the range of " .. dtype)
    elseif type(value) ~= "number" then
      return refuse(value, "a number")
    elseif dtype == "float16" then
      return elements_of(etude.tensor({ value }, "float64"), dtype)
    end
    return string.pack(format, value)
  end
end

---@param shape integer[]
---@return string
local function shape_header(shape)
  local largest, code = math.max(table.unpack(shape)), 0
  while largest >> (8 << code) > 0 do
    code = code + 1
  end
  local format = "<B" .. ("I" .. (1 << code)):rep(#shape)
  return string.pack(format, #shape * 4 + code, table.unpack(shape))
end

---@param dtype? string
---@param sizes? string Such as "2,3".
---@return etude.CellEncoder
local function array_encoder(dtype, sizes)
  return function(value)
    if dtype and tables.is_list(value) then
      local numbers = etude.tensor(value, "float64")
      local are_whole = not dtype:find("^float") and numbers:eq(numbers:round()):all():item()
      value = are_whole and etude.tensor(value, "int64") or numbers
    end
    if
      not etude.is_tensor(value)
      or value:dim() == 0
      or value:dim() > MOST_AXES
      or value:numel() == 0
    then
      return refuse(value, ("a tensor of 1 to %d axes that is not empty"):format(MOST_AXES))
    elseif sizes and table.concat(value:shape(), ",") ~= sizes:gsub("%s", "") then
      return refuse(value, ("of the shape [%s]"):format(sizes))
    end
    local own = dtype or STORED_AS[value:dtype()] or value:dtype()
    local kind, bits = own:match("^(%a+)(%d+)$")
    return (dtype and "" or string.char(KIND_CODES[kind] + tonumber(bits)))
      .. (sizes and "" or shape_header(value:shape()))
      .. elements_of(value, own)
  end
end

---@param image any
---@return etude.Tensor pixels As [H, W, C].
local function pixels_of(image)
  local is_bytes = etude.is_tensor(image) and image:dtype() == "uint8" and image:numel() > 0
  image = is_bytes and image:dim() == 2 and image:unsqueeze(1) or image
  if not (is_bytes and image:dim() == 3 and MODES[image:size(1)]) then
    refuse(image, "uint8[1 to 4 channels, height, width], or the bytes of a cell")
  end
  return image:permute({ 2, 3, 1 })
end

---@param width integer
---@param height integer
---@param mode string
---@return string header What comes before the pixels of a pil cell.
function encoders.pixels_header(width, height, mode)
  return string.pack("<I4I4s4", width, height, mode)
end

---@type table<string, etude.CellEncoder>
local SIMPLE = {}

function SIMPLE.pil(image)
  local pixels = pixels_of(image)
  local height, width, channels = table.unpack(pixels:shape())
  return encoders.pixels_header(width, height, MODES[channels]) .. elements_of(pixels, "uint8")
end

function SIMPLE.png(image)
  return require("etude.logging.images").encode(pixels_of(image):unsqueeze(1))[1].png
end

function SIMPLE.jpeg(value)
  return refuse(value, "the contents of a JPEG file")
end

function SIMPLE.bytes(value)
  return refuse(value, "a string")
end

function SIMPLE.str_int(value)
  local integer = type(value) == "number" and math.tointeger(value)
  return integer and tostring(integer) or refuse(value, "an integer, or its digits")
end

function SIMPLE.str_float(value)
  return type(value) == "number" and native.log_number(value) or refuse(value, "a number")
end

SIMPLE.str_decimal = SIMPLE.str_float

---@param encode_item etude.CellEncoder
---@param start string
---@return etude.CellEncoder
local function list_encoder(encode_item, start)
  return function(items)
    if not tables.is_list(items) or start == "" and #items == 0 then
      return refuse(items, "a list of images")
    end
    local lengths, cells = {}, {}
    for index, item in ipairs(items) do
      cells[index] = type(item) == "string" and item or encode_item(item)
      lengths[index] = string.pack("<I4", #cells[index])
    end
    return start .. string.pack("<I4", #items) .. table.concat(lengths) .. table.concat(cells)
  end
end

---@param encoding string
---@return etude.CellEncoder
local function value_encoder(encoding)
  local item = encoding:match("^list%[(.*)%]$")
  if item then
    return list_encoder(SIMPLE[item], "\0\0\0\0")
  elseif encoding:find("^jpeg_?array$") then
    return list_encoder(SIMPLE.jpeg, "")
  elseif encoding:find("^ndarray") then
    return array_encoder(encoding:match("^ndarray:([^:]+)"), encoding:match("^ndarray:[^:]+:(.*)"))
  end
  return SIMPLE[encoding] or number_encoder(encoding == "int" and "int64" or encoding)
end

---@param value any
---@return string
local function encode_text(value)
  if type(value) == "string" and not utf8.len(value) then
    errors.fail("it is not UTF-8; the encoding bytes takes any string")
  end
  return type(value) == "string" and value or refuse(value, "a string")
end

---@param encoding string
---@return etude.CellEncoder
---@return integer? bytes Of every cell, if that is fixed.
function encoders.named(encoding)
  local bytes = native.mds_cell_bytes(encoding)
  if encoding == "pkl" then
    errors.fail("Etude writes no pkl: a pickle is a Python program, not data; use json or bytes")
  elseif encoding == "json" or encoding == "str" then
    return encoding == "json" and json.encode or encode_text
  end
  local encode, is_number = value_encoder(encoding), bytes and not encoding:find("^ndarray")
  local function encode_cell(value)
    local needs_no_tensor = type(value) == "number" and encoding ~= "float16"
    if needs_no_tensor or is_number and type(value) == "string" then
      return encode(value)
    elseif type(value) ~= "string" then
      return etude.scope(encode, value)
    elseif bytes and #value ~= bytes then
      return refuse(#value, ("%d bytes long"):format(bytes))
    end
    return value
  end
  return encode_cell, bytes
end

return encoders
