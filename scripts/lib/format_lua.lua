---lua5.4 format_lua.lua [--check] FILE...: formats Lua 5.4 with StyLua.
---
---conda-forge builds StyLua for Lua 5.1 alone. So each newer token is swapped for an older one of
---the same width, and put back afterwards: a formatter keeps tokens in their order.

local STAND_INS = { ["//"] = "..", ["<<"] = "..", [">>"] = "..", ["&"] = "+", ["|"] = "+" }
local UNARY_STAND_IN, BINARY_STAND_IN, NUMBER_STAND_IN = "#", "+", "0"

local TOKEN_PATTERNS = {
  "^%s+",
  "^%-%-%[(=*)%[.-%]%1%]",
  "^%-%-[^\n]*",
  "^%[(=*)%[.-%]%1%]",
  "^0[xX][%x.]+[pP][+-]?%d+",
  "^0[xX][%x.]+",
  "^%d[%d.]*[eE][+-]?%d+",
  "^%d[%d.]*",
  "^[%a_][%w_]*",
  "^%.%.%.?",
  "^//",
  "^<<",
  "^>>",
  "^~=",
  "^::%s*[%w_]+%s*::",
  "^.",
}

local BEFORE_OPERAND = " and elseif if in not or return until while "

---@param source string
---@param first integer
---@return integer last
local function token_end(source, first)
  local quote = source:match("^['\"]", first)
  local last = first
  if quote then
    repeat
      last = last + 1
      local character = source:sub(last, last)
      last = character == "\\" and last + 1 or last
    until character == quote or character == ""
    return last
  end
  for _, pattern in ipairs(TOKEN_PATTERNS) do
    last = select(2, source:find(pattern, first))
    if last then
      break
    end
  end
  return last
end

---@param source string
---@return string[] tokens With the space and comments between them.
local function split(source)
  local tokens, first = {}, 1
  while first <= #source do
    local last = token_end(source, first)
    tokens[#tokens + 1] = source:sub(first, last)
    first = last + 1
  end
  return tokens
end

---@param token string
---@return boolean
local function ends_operand(token)
  return token:find("[%w_)%]}'\"]$") ~= nil
    and not BEFORE_OPERAND:find(" " .. token .. " ", 1, true)
end

---@param token string
---@return boolean
local function may_be_stand_in(token)
  return token == ".." or token == "+" or token == "#" or token:find("^0+$") ~= nil
end

---@param token string
---@param previous string
---@return string
local function stand_in_for(token, previous)
  if token == "~" then
    return ends_operand(previous) and BINARY_STAND_IN or UNARY_STAND_IN
  elseif token:find("^0[xX].*[.pP]") then
    return NUMBER_STAND_IN:rep(#token)
  end
  return STAND_INS[token] or token
end

---@param source string
---@return string older
---@return string[] originals What each token that may be a stand-in stands for.
local function disguise(source)
  -- These become parts of names, which is as harmless in strings and comments as in code.
  source = source
    :gsub("([%w_]) <close>", "%1_5c" .. "lose_")
    :gsub("([%w_]) <const>", "%1_5c" .. "onst_")
    :gsub("%f[%w_]goto ([%w_]+)", "_5g" .. "oto_%1()")
    :gsub("::([%w_]+)::", "_5l" .. "abel_%1()")

  local tokens, originals, previous = split(source), {}, ""
  for index, token in ipairs(tokens) do
    local stand_in = stand_in_for(token, previous)
    if may_be_stand_in(stand_in) then
      originals[#originals + 1] = token
      tokens[index] = stand_in == token and token or " " .. stand_in .. " "
    end
    previous = (token:find("^%s") or token:find("^%-%-")) and previous or token
  end
  return table.concat(tokens), originals
end

---@param formatted string
---@param originals string[]
---@return string
local function reveal(formatted, originals)
  local tokens, restored = split(formatted), 0
  for index, token in ipairs(tokens) do
    if may_be_stand_in(token) then
      restored = restored + 1
      tokens[index] = originals[restored]
    end
  end
  local source = table
    .concat(tokens)
    :gsub("_5c" .. "lose_", " <close>")
    :gsub("_5c" .. "onst_", " <const>")
    :gsub("_5g" .. "oto_([%w_]+)%(%)", "goto %1")
    :gsub("_5l" .. "abel_([%w_]+)%(%)", "::%1::")
  return source
end

---@param path string
---@return string
local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

---@param path string
---@param text string
local function write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

---@param source string
---@return string?
local function run_stylua(source)
  local scratch = os.tmpname()
  write(scratch, source)
  local stylua = assert(io.popen("stylua - < '" .. scratch .. "'"))
  local formatted = stylua:read("a")
  local succeeded = stylua:close()
  os.remove(scratch)
  return succeeded and formatted or nil
end

---@param source string
---@return string? program Its bytecode, compiled from one line so that layout leaves no trace.
local function meaning(source)
  local tokens = split(source)
  for index, token in ipairs(tokens) do
    if token:find("^%s") or token:find("^%-%-") then
      tokens[index] = " "
    elseif token:find("^[%['\"].*\n") then
      tokens[index] = ("%q"):format(token):gsub("\n", "n")
    end
  end
  local compiled = load(table.concat(tokens))
  return compiled and string.dump(compiled, true)
end

---@param path string
---@param check_only boolean
---@return string? problem
local function format(path, check_only)
  local source = read(path)
  local older, originals = disguise(source)
  local formatted = run_stylua(older)
  if not formatted then
    return "StyLua cannot read it"
  end

  formatted = reveal(formatted, originals)
  if formatted == source then
    return nil
  elseif check_only then
    return "not formatted"
  elseif meaning(formatted) ~= meaning(source) then
    return "formatting would change its meaning"
  end
  write(path, formatted)
end

local check_only, clean = arg[1] == "--check", true
for index = check_only and 2 or 1, #arg do
  local problem = format(arg[index], check_only)
  if problem then
    print(("%s: %s"):format(arg[index], problem))
    clean = false
  end
end
os.exit(clean)
