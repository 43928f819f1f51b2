---The names of categories: their order, and which are probably one, typed in two ways.
local native = require("etude.native")

local spelling = {}

local FULL_WIDTH_OFFSET = 0xFEE0

---@param character string
---@return string
local function narrowed(character)
  local code = utf8.codepoint(character) - FULL_WIDTH_OFFSET
  return code > 0x20 and code < 0x7F and string.char(code) or character
end

---@param letter string
---@return string
local function lowered(letter)
  return string.char(letter:byte() + 32)
end

---The same for texts that differ in ASCII case, full-width letters, spaces or a last full stop.
---@param text string
---@return string
function spelling.key(text)
  local plain = text:gsub("\xEF[\xBC\xBD][\x80-\xBF]", narrowed):gsub("[A-Z]", lowered)
  return (plain:gsub(" +", " "):gsub("(.)%.$", "%1"))
end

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
  local names = assert(native.log_names(set))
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
