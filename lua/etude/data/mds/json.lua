---JSON as Python reads and writes it: with NaN and the infinities, and integers of any size.
local errors = require("etude.errors")
local native = require("etude.native")
local tables = require("etude.tables")

local json = { null = native.decode_json("null") }

local MOST_DEPTH = 200
local ANY_COUNT = math.maxinteger -- of values: whatever has been written must be readable
local MARK = "\0number " -- starts a string that stands for a number which Jansson would refuse
local SPECIAL = { NaN = 0 / 0, Infinity = math.huge, ["-Infinity"] = -math.huge }
local ESCAPES = {
  ['"'] = '\\"',
  ["\\"] = "\\\\",
  ["\b"] = "\\b",
  ["\f"] = "\\f",
  ["\n"] = "\\n",
  ["\r"] = "\\r",
  ["\t"] = "\\t",
}
local OBJECT = {}

---@param word string
---@return string?
local function marked(word)
  local is_huge = word:find("^%-?%d+$") and math.type(tonumber(word)) == "float"
  return (SPECIAL[word] or is_huge) and ('"\\u0000number %s"'):format(word) or nil
end

---@param text string
---@return string
local function mark_numbers(text)
  local hidden = text:gsub('\\[\\"]', { ["\\\\"] = "\\u005c", ['\\"'] = "\\u0022" })
  return (
    hidden:gsub('([^"]*)("?[^"]*"?)', function(outside, quoted)
      return outside:gsub("[%w.+-]+", marked) .. quoted
    end)
  )
end

---@param value any
---@return any
local function unmarked(value)
  if type(value) == "string" and value:sub(1, #MARK) == MARK then
    return SPECIAL[value:sub(#MARK + 1)] or tonumber(value:sub(#MARK + 1))
  elseif type(value) == "table" then
    for key, child in pairs(value) do
      value[key] = unmarked(child)
    end
  end
  return value
end

---@param text string
---@return any
function json.decode(text)
  local value, problem = native.decode_json(text, ANY_COUNT)
  if problem then
    value, problem = native.decode_json(mark_numbers(text), ANY_COUNT)
    value = unmarked(value)
  end
  if problem then
    errors.fail("a cell is not valid JSON: %s", problem)
  end
  return value
end

---@param character string
---@return string
local function escaped(character)
  local code = utf8.codepoint(character)
  if code < 0x10000 then
    return ESCAPES[character] or ("\\u%04x"):format(code)
  end
  return ("\\u%04x\\u%04x"):format(0xD800 + (code - 0x10000 >> 10), 0xDC00 + code % 0x400)
end

---@param text string
---@return string
local function quoted(text)
  if not utf8.len(text) then
    errors.fail("JSON holds only text that is UTF-8")
  end
  return '"' .. text:gsub('[\0-\31"\\\127\xC2-\xF4][\x80-\xBF]*', escaped) .. '"'
end

---@param value number
---@return string
local function spelt(value)
  local text = native.log_number(value)
  if math.type(value) == "float" and text:find("^%-?%d+$") then
    return text .. ".0"
  end
  return ({ nan = "NaN", inf = "Infinity", ["-inf"] = "-Infinity" })[text] or text
end

---@param value any
---@param depth integer
---@return string
local function encode(value, depth)
  local own = type(value) == "table" and getmetatable(value)
  if type(value) == "string" then
    return quoted(value)
  elseif type(value) == "number" then
    return spelt(value)
  elseif type(value) == "boolean" or value == json.null then
    return value == json.null and "null" or tostring(value)
  elseif type(value) ~= "table" or own and own ~= OBJECT then
    errors.fail("JSON cannot hold %s", errors.describe(value))
  elseif depth > MOST_DEPTH then
    errors.fail("JSON cannot hold a table within itself, or within more than %d others", MOST_DEPTH)
  end

  local parts = {}
  if tables.is_list(value) then
    for index, item in ipairs(value) do
      parts[index] = encode(item, depth + 1)
    end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  local names = native.log_names(value) or errors.fail("JSON needs a list, or strings as keys")
  for index, name in ipairs(names or {}) do
    parts[index] = quoted(name) .. ": " .. encode(value[name], depth + 1)
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---With sorted keys. An empty table is a list, unless `json.object` has made it.
---@param value any
---@return string
function json.encode(value)
  tables.check_unfolded_size(value, "a value for JSON")
  return encode(value, 0)
end

---@return table
function json.object()
  return setmetatable({}, OBJECT)
end

return json
