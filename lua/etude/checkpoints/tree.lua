---Between a tree of Lua data and tensors, and JSON beside a list of named tensors.
---
---What JSON cannot say is an object with one key: `$tensor` (a name), `$bytes` (a string that is
---not text, in hexadecimal), `$float` (the bits of NaN or an infinity) or `$pairs` (a table's keys
---and values in turn).
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local tree = {}

local MAX_DEPTH, MOST_VALUES = 64, 1 << 23
local is_tensor = native.functions.is_tensor

---@param text string
---@return boolean
local function is_text(text)
  return utf8.len(text) ~= nil and not text:find("\0", 1, true)
end

---@param bytes string
---@return string
local function to_hex(bytes)
  return (bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

---@class etude.TreeEncoder
---@field keys (string|integer)[] The way from the root to the value in hand.
---@field tensors etude.NamedTensor[]
---@field taken table<string, boolean>
---@field values integer So far. A table that is held in several places counts in each.
local Encoder = {}
Encoder.__index = Encoder

---@return string
function Encoder:path()
  local parts = {}
  for index, key in ipairs(self.keys) do
    parts[index] = (type(key) == "string" and not is_text(key)) and to_hex(key) or key
  end
  return table.concat(parts, "/")
end

---@param problem string
function Encoder:refuse(problem)
  errors.fail("cannot save the run: %s %s", self:path():sub(1, 200), problem)
end

---Names are paths. The keys 1 and "1" spell the same one, as do keys with slashes.
---@param tensor etude.Tensor
---@return string
function Encoder:add_tensor(tensor)
  local name = self:path()
  while self.taken[name] do
    name = name .. "~"
  end
  self.taken[name] = true
  self.tensors[#self.tensors + 1] = { name = name, tensor = tensor }
  return name
end

---@param parent table
---@param key string|integer
---@return any
function Encoder:child(parent, key)
  local keys = self.keys
  keys[#keys + 1] = key
  self.values = self.values + 1
  if self.values > MOST_VALUES then
    self:refuse(("is past the limit of %d values; keep large data in tensors"):format(MOST_VALUES))
  end
  local encoded = self:value(parent[key])
  keys[#keys] = nil
  return encoded
end

---@param source table
---@return table
function Encoder:table(source)
  if #self.keys >= MAX_DEPTH then
    self:refuse(("contains itself, or is nested more than %d deep"):format(MAX_DEPTH))
  end
  local encoded = {}
  if tables.is_list(source) then
    for index = 1, #source do
      encoded[index] = self:child(source, index)
    end
    return encoded
  end

  local keys, is_object = tables.sorted_keys(source), true
  for _, key in ipairs(keys) do
    if type(key) ~= "string" and math.type(key) ~= "integer" then
      self:refuse("has a key that is neither a string nor an integer: " .. errors.describe(key))
    end
    is_object = is_object and type(key) == "string" and is_text(key) and not key:find("^%$")
  end
  for _, key in ipairs(keys) do
    if is_object then
      encoded[key] = self:child(source, key)
    else
      encoded[#encoded + 1] = self:value(key)
      encoded[#encoded + 1] = self:child(source, key)
    end
  end
  return is_object and encoded or { ["$pairs"] = encoded }
end

---@param value any
---@return any
function Encoder:value(value)
  local kind = type(value)
  if kind == "number" then
    return value - value == 0 and value or { ["$float"] = to_hex((">d"):pack(value)) }
  elseif kind == "string" then
    return is_text(value) and value or { ["$bytes"] = to_hex(value) }
  elseif kind == "table" then
    return self:table(value)
  elseif is_tensor(value) then
    return { ["$tensor"] = self:add_tensor(value) }
  elseif kind ~= "boolean" then
    self:refuse(("is %s, and a checkpoint holds only data"):format(errors.describe(value)))
  end
  return value
end

---@param root table
---@return string json
---@return etude.NamedTensor[] tensors
function tree.encode(root)
  local encoder =
    setmetatable({ keys = {}, tensors = {}, taken = { __metadata__ = true }, values = 0 }, Encoder)
  return native.write_checkpoint_json(encoder:table(root)), encoder.tensors
end

---Raised by the decoder, to tell wrong contents from a lack of memory.
local Malformed = {}

---@param holds any
---@param problem string
local function expect(holds, problem)
  if not holds then
    error(setmetatable({ problem = problem }, Malformed))
  end
end

---@param hex any
---@return string
local function from_hex(hex)
  expect(type(hex) == "string" and #hex % 2 == 0 and not hex:find("%X"), "has malformed bytes")
  return (hex:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

---@param value any
---@param fetch fun(name: any): any
---@return any
local function decode(value, fetch)
  if type(value) ~= "table" then
    return value
  elseif value["$tensor"] ~= nil then
    local tensor = fetch(value["$tensor"])
    expect(tensor, "names a tensor that is missing, or names one twice")
    return tensor
  elseif value["$bytes"] ~= nil then
    return from_hex(value["$bytes"])
  elseif value["$float"] ~= nil then
    local bits = from_hex(value["$float"])
    expect(#bits == 8, "has a malformed number")
    return ((">d"):unpack(bits))
  end

  local decoded, listed = {}, value["$pairs"]
  if listed == nil then
    for key, child in pairs(value) do
      value[key] = decode(child, fetch)
    end
    return value
  end
  expect(tables.is_list(listed) and #listed % 2 == 0, "has a malformed table")
  for index = 1, #listed, 2 do
    local key = decode(listed[index], fetch)
    expect(type(key) == "string" or math.type(key) == "integer", "has a malformed key")
    decoded[key] = decode(listed[index + 1], fetch)
  end
  return decoded
end

---@param json string
---@param fetch fun(name: any): any What stands for a tensor, or nothing if there is no such one.
---@return table? root
---@return string? problem Completes "the state ...".
function tree.decode(json, fetch)
  local parsed, problem = native.parse_checkpoint_json(json)
  if problem then
    return nil, problem
  end
  local decoded, result = pcall(decode, parsed, fetch)
  if not decoded and getmetatable(result) ~= Malformed then
    error(result, 0)
  elseif not decoded then
    return nil, result.problem
  elseif type(result) ~= "table" then
    return nil, "is not a table"
  end
  return result
end

---@param value any
---@param depth integer
---@return any
local function copy_of(value, depth)
  if type(value) ~= "table" then
    return value
  elseif depth >= MAX_DEPTH then
    errors.fail("the run's state contains itself, or is nested more than %d deep", MAX_DEPTH)
  end
  local copy = {}
  for key, child in pairs(value) do
    copy[key] = copy_of(child, depth + 1)
  end
  return copy
end

---A copy whose tables can be edited without touching the run.
---@param root table
---@return table
function tree.copy(root)
  tables.check_unfolded_size(root, "the run's state")
  return copy_of(root, 0)
end

return tree
