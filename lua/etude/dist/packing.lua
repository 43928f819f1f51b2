---Plain data and tensors as a string, for another process of the same build.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local packing = {}

local DEEPEST = 64
local is_tensor = native.functions.is_tensor

---@param pieces string[]
---@param value any
---@param depth integer
local function add(pieces, value, depth)
  local kind = math.type(value or false) or type(value)
  if kind == "nil" or kind == "boolean" then
    pieces[#pieces + 1] = value == nil and "0" or value and "+" or "-"
  elseif kind == "integer" then
    pieces[#pieces + 1] = ("c1j"):pack("j", value)
  elseif kind == "float" then
    pieces[#pieces + 1] = ("c1n"):pack("n", value)
  elseif kind == "string" then
    pieces[#pieces + 1] = ("c1s"):pack("s", value)
  elseif is_tensor(value) then
    pieces[#pieces + 1] = ("c1s"):pack("T", native.tensor_to_string(value))
  elseif kind ~= "table" then
    errors.fail("only data and tensors can go to other ranks, and not %s", errors.describe(value))
  elseif depth > DEEPEST then
    errors.fail("a table for other ranks contains itself, or is over %d deep", DEEPEST)
  else
    -- In order, since reading a sharded tensor is itself a collective.
    pieces[#pieces + 1] = "{"
    for _, key in ipairs(tables.sorted_keys(value)) do
      add(pieces, key, depth + 1)
      add(pieces, value[key], depth + 1)
    end
    pieces[#pieces + 1] = "0"
  end
end

---@param value any
---@return string
function packing.pack(value)
  tables.check_unfolded_size(value, "a table for other ranks")
  local pieces = {}
  add(pieces, value, 1)
  return table.concat(pieces)
end

---@param text string
---@param position integer
---@return any value
---@return integer after
local function read(text, position)
  local mark = text:sub(position, position)
  if mark == "0" then
    return nil, position + 1
  elseif mark == "+" or mark == "-" then
    return mark == "+", position + 1
  elseif mark == "T" then
    local bytes, after = ("s"):unpack(text, position + 1)
    return native.tensor_from_string(bytes), after
  elseif mark ~= "{" then
    return mark:unpack(text, position + 1)
  end
  local result = {}
  local key, after = read(text, position + 1)
  while key ~= nil do
    result[key], after = read(text, after)
    key, after = read(text, after)
  end
  return result, after
end

---@param text string
---@return any
function packing.unpack(text)
  return (read(text, 1))
end

return packing
