---Takes the comments and the indentation out of Lua source. Every token stays on its line, so errors
---and tracebacks still point into the files of the project.

---@param source string
---@param first integer At the opening quote.
---@return integer last
local function quoted_end(source, first)
  local stops = "[\\" .. source:sub(first, first) .. "]"
  local last = assert(source:find(stops, first + 1))
  while source:sub(last, last) == "\\" do
    last = assert(source:find(stops, last + 2))
  end
  return last
end

---@param source string
---@param first integer
---@return integer? last Of the long brackets that open here, if any do.
local function brackets_end(source, first)
  return (select(2, source:find("^%[(=*)%[.-%]%1%]", first)))
end

---@param source string
---@param first integer
---@return integer? last Of the string that starts here, if one does.
local function string_end(source, first)
  return source:find("^['\"]", first) and quoted_end(source, first) or brackets_end(source, first)
end

---@param source string
---@param first integer
---@return integer? last Of the comment that starts here, if one does.
local function comment_end(source, first)
  if not source:find("^%-%-", first) then
    return nil
  end
  return brackets_end(source, first + 2) or select(2, source:find("^[^\r\n]*", first))
end

---@param code string[] What lies between two strings.
---@return string
local function squeeze(code)
  return (table.concat(code):gsub("[ \t]+", " "):gsub(" ?\n ?", "\n"))
end

---@param source string It must compile.
---@return string
return function(source)
  local kept, code, position = {}, {}, 1
  while true do
    local first = source:find("['\"%[%-]", position)
    code[#code + 1] = source:sub(position, first and first - 1 or -1)
    if not first then
      return table.concat(kept) .. squeeze(code)
    end

    local of_string, of_comment = string_end(source, first), comment_end(source, first)
    local piece = source:sub(first, of_string or of_comment or first)
    if of_string then
      kept[#kept + 1] = squeeze(code) .. piece
      code = {}
    else
      code[#code + 1] = of_comment and piece:gsub("[^\r\n]+", " ") or piece
    end
    position = first + #piece
  end
end
