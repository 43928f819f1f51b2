---The names of categories: their order, and which are probably one, typed in two ways.
local native = require("etude.native")
local tables = require("etude.tables")

local spelling = {}

spelling.key = native.spelling_key

---Returns a function that gives a text's place among the known ones: of itself, or else of the only
---one that is spelt nearly so.
---@param known string[]
---@return fun(text: string): integer?
function spelling.finder(known)
  local exact, near = {}, {}
  for place, text in ipairs(known) do
    local key = spelling.key(text)
    exact[text], near[key] = place, near[key] == nil and place
  end
  return function(text)
    return exact[text] or near[spelling.key(text)] or nil
  end
end

---pandas may write the code 3 as 3.0, and macOS an accent as a character of its own.
---@param text string
---@return string
function spelling.name(text)
  return text:match("^(%-?%d+)[.,]00?$") or native.compose_accents(text)
end

---Whole numbers go by value, and all else by bytes, so that no locale has a say.
---@param set table<string, any>
---@return string[]
function spelling.sorted(set)
  local names = tables.sorted_keys(set)
  for _, name in ipairs(names) do
    if not name:find("^%-?[1-9]%d*$") and name ~= "0" then
      return names
    end
  end
  table.sort(names, function(a, b)
    return tonumber(a) < tonumber(b)
  end)
  return names
end

return spelling
