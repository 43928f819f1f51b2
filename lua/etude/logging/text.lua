---Users' names and values as text that stays text, wherever it is written.
local native = require("etude.native")
local revisits = require("etude.revisits")
local tables = require("etude.tables")

local text = {}

local REPLACEMENT = "\u{FFFD}"
local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }
local BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local DEEPEST = 32
local MOST_REMEMBERED = 10000

---A table that works out `make(key)` on first use, since the same names come at every step.
---@param make fun(key: any): any
---@return table
function text.remembered(make)
  local count = 0
  return setmetatable({}, {
    __index = function(known, key)
      local made = make(key)
      count = count + 1
      if count <= MOST_REMEMBERED then
        known[key] = made
      end
      return made
    end,
  })
end

---Replaces each byte that is not UTF-8.
---@param given string
---@return string
function text.valid(given)
  local parts, from = {}, 1
  while true do
    local _, bad = utf8.len(given, from)
    parts[#parts + 1] = given:sub(from, (bad or 0) - 1)
    if not bad then
      return table.concat(parts, REPLACEMENT)
    end
    from = bad + 1
  end
end

---@param character string
---@return string
local function escape(character)
  return ESCAPES[character] or ("\\u%04x"):format(utf8.codepoint(character))
end

---Spells out what could start a new line or command a terminal.
---@param given string
---@return string
function text.one_line(given)
  return (text.valid(given):gsub("[\0-\31\127]", escape):gsub("\194[\128-\159]", escape))
end

---@param given string
---@return string
function text.quoted(given)
  return '"' .. text.one_line((given:gsub('["\\]', ESCAPES))) .. '"'
end

---One part of a path: it cannot name another folder.
---@param given string
---@return string
function text.file_name(given)
  local safe = text.one_line(given):gsub("[/\\]", "_")
  return safe:find("^%.?%.?$") and "_" .. safe or safe
end

---Without the spaces at its ends. The usual patterns for that take quadratic time.
---@param given string
---@return string
function text.trimmed(given)
  return given:match("%S.*%S") or given:match("%S") or ""
end

---Cuts text short between two characters.
---@param given string Valid UTF-8.
---@param bytes integer
---@return string
function text.clipped(given, bytes)
  return #given <= bytes and given or given:sub(1, utf8.offset(given, 0, bytes + 1) - 1)
end

---@param data string
---@return string
function text.base64(data)
  return (
    data:gsub("..?.?", function(group)
      local bits, digits = string.unpack(">I3", group .. "\0\0"), {}
      for place = 0, #group do
        local digit = (bits >> 18 - 6 * place & 63) + 1
        digits[place + 1] = BASE64:sub(digit, digit)
      end
      return table.concat(digits) .. ("="):rep(3 - #group)
    end)
  )
end

---The names in a fixed order, and the same values under keys that are all strings.
---@param values table
---@return string[]
---@return table<string, any>
function text.names(values)
  local names = native.log_names(values)
  if names then
    return names, values
  end
  local renamed = {}
  for key, value in pairs(values) do
    renamed[type(key) == "number" and native.log_number(key) or tostring(key)] = value
  end
  return text.names(renamed)
end

---@param value any
---@return boolean
local function is_plain_table(value)
  local own = getmetatable(value)
  return type(value) == "table" and not (type(own) == "table" and rawget(own, "class_name"))
end

---@param value any
---@return string
local function describe_object(value)
  local own = getmetatable(value)
  if type(own) == "table" and rawget(own, "__tostring") then
    return tostring(value)
  end
  return type(own) == "table" and rawget(own, "class_name") or type(value)
end

---@class etude.JsonWriter
---@field non_finite table<string, string>
---@field open table<table, boolean> The tables that are being written.
---@field may_visit? etude.Revisits
---@field is_tangled? boolean There are too many paths, so only the outermost table is written.

---@param writer etude.JsonWriter
---@param value any
---@param depth integer
---@return string
local function encode(writer, value, depth)
  if type(value) == "number" then
    local digits = native.log_number(value)
    return writer.non_finite[digits] or digits
  elseif type(value) == "string" then
    return text.quoted(value)
  elseif type(value) == "boolean" or value == nil then
    return value == nil and "null" or tostring(value)
  elseif native.functions.is_tensor(value) then
    return encode(writer, value:totable(), depth)
  elseif not is_plain_table(value) then
    return text.quoted(describe_object(value))
  end

  writer.may_visit = writer.may_visit or revisits.counter()
  writer.is_tangled = writer.is_tangled or not writer.may_visit(value)
  if writer.open[value] or depth > (writer.is_tangled and 1 or DEEPEST) then
    return text.quoted(describe_object(value))
  end

  local parts, is_list = {}, tables.is_list(value)
  writer.open[value] = true
  if is_list then
    for index, item in ipairs(value) do
      parts[index] = encode(writer, item, depth + 1)
    end
  else
    local names, fields = text.names(value)
    for index, name in ipairs(names) do
      parts[index] = text.quoted(name) .. ":" .. encode(writer, fields[name], depth + 1)
    end
  end
  writer.open[value] = nil
  return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ","))
end

---JSON has no words for these, so each format has chosen its own.
text.NON_FINITE = { nan = '"nan"', inf = '"inf"', ["-inf"] = '"-inf"' }

---Any value as JSON. What JSON cannot hold is described in a string.
---@param value any
---@param non_finite? table<string, string>
---@return string
function text.json(value, non_finite)
  local writer = { non_finite = non_finite or text.NON_FINITE, open = {} } ---@type etude.JsonWriter
  local json = encode(writer, value, 1)
  return writer.is_tangled and encode(writer, value, 1) or json
end

---Any value for a person to read: a string as it is, and a table as JSON.
---@param value any
---@return string
function text.of(value)
  if type(value) == "number" then
    return native.log_number(value)
  elseif type(value) == "string" then
    return text.valid(value)
  elseif type(value) == "table" and not is_plain_table(value) then
    return text.valid(describe_object(value))
  end
  return text.json(value)
end

---A spreadsheet takes what follows an apostrophe as text, and not as a formula.
---@param value any
---@return string
function text.csv_cell(value)
  local cell = text.one_line(text.of(value)):gsub("^ *[-=+@]", "'%0")
  return cell:find('[",;]') and '"' .. cell:gsub('"', '""') .. '"' or cell
end

return text
