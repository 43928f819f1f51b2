---Reads LuaLS's spelling of types, as far as the reference needs it.
local types = {}

---@class etude.reference.Value A parameter, a result or a field.
---@field name? string
---@field type string
---@field is_optional? boolean
---@field text string

---@class etude.reference.Signature
---@field parameters etude.reference.Value[]
---@field results etude.reference.Value[]

local NESTING = { ["("] = 1, ["{"] = 1, ["<"] = 1, [")"] = -1, ["}"] = -1, [">"] = -1 }

---Cuts at the first match that no brackets enclose.
---@param text string
---@param pattern string Of one character.
---@return string before
---@return string? after
local function cut(text, pattern)
  local depth = 0
  for position, character in text:gmatch("()(.)") do
    depth = depth + (NESTING[character] or 0)
    if depth <= 0 and character:find(pattern) then
      return text:sub(1, position - 1), text:sub(position + 1)
    end
  end
  return text
end

---@param text string A type, and perhaps a description.
---@return string type
---@return string description
function types.take(text)
  local taken, rest = cut(text, " ")
  if rest and taken:find("[:,]$") then
    local more, description = types.take(rest)
    return taken .. " " .. more, description
  end
  return taken, rest or ""
end

---@param list? string Such as "x: etude.Tensor, axis?: integer".
---@return etude.reference.Value[]
function types.values(list)
  local values = {}
  while list and list:find("%S") do
    local item
    item, list = cut(list, ",")
    item = item:match("^%s*(.-)%s*$")
    local name, mark, spelt = item:match("^([%w_.]+)(%??): (.*)$")
    table.insert(
      values,
      { name = name, type = spelt or item, is_optional = mark == "?", text = "" }
    )
  end
  return values
end

---@param spelt string
---@return etude.reference.Signature? # Nil unless it is the type of a function.
function types.signature(spelt)
  local parameters, results = spelt:match("^fun(%b()):? ?(.*)$")
  return parameters
    and { parameters = types.values(parameters:sub(2, -2)), results = types.values(results) }
end

return types
