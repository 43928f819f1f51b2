---A recipe's own options, read from its `key=value` arguments.
local errors = require("etude.errors")
local option = require("etude.option")
local tables = require("etude.tables")

local recipe_options = {}

local HELP_WIDTH = 80
local BOOLEANS = { ["true"] = true, ["false"] = false }

---What is raised in place of printing and exiting. The command shows it.
---@class etude.Usage
---@field message string
---@field is_help boolean Otherwise the arguments are wrong.
local Usage = {}

---@return string
function Usage:__tostring()
  return self.message
end

---@param raised any
---@return boolean
function recipe_options.is_usage(raised)
  return getmetatable(raised) == Usage
end

---@param format string
---@param ... any
local function refuse(format, ...)
  error(setmetatable({ message = format:format(...), is_help = false }, Usage))
end

---@param text string
---@return string|number|boolean
local function typed(text)
  local flag = BOOLEANS[text:lower()]
  if flag ~= nil then
    return flag
  end
  return tonumber(text) or text
end

---@param text string Such as "64,128" or "[64, 128]".
---@param convert fun(text: string): any
---@return any[]
local function split(text, convert)
  local inside = text:match("^%[(.*)%]$") or text
  local items = {}
  if inside:find("%S") then
    for item in (inside .. ","):gmatch("%s*(.-)%s*,") do
      items[#items + 1] = convert(item)
    end
  end
  return items
end

---A list's items must be of the type that its default's are.
---@param declared etude.Option
---@param text string
---@return any[]? list
---@return string? expected
local function read_list(declared, text)
  local sample = tables.is_list(declared.default) and declared.default[1] or nil
  local items = split(text, type(sample) == "string" and tostring or typed)
  for _, item in ipairs(items) do
    if sample ~= nil and type(item) ~= type(sample) then
      return nil, ("a list of %ss"):format(type(sample))
    end
  end
  return declared.accept(items) or declared.accept(split(text, tostring))
end

---The schema decides what the text means: "10" stays text for an option that takes text.
---@param name string
---@param declared etude.Option
---@param text string
---@return any
local function convert(name, declared, text)
  local value, expected = declared.accept(text), nil
  if value == nil then
    value = declared.accept(typed(text))
  end
  if value == nil then
    value, expected = read_list(declared, text)
  end
  if value == nil then
    refuse("%s must be %s, but is '%s'", name, expected or declared.expected, text)
  end
  return value
end

---@param value any
---@return string
local function as_argument(value)
  if not tables.is_list(value) then
    return tostring(value)
  end
  local items = {}
  for index, item in ipairs(value) do
    items[index] = tostring(item)
  end
  return table.concat(items, ",")
end

---@param text string
---@param indent string
---@return string
local function wrapped(text, indent)
  local lines = {}
  for word in text:gmatch("%S+") do
    if #lines > 0 and #lines[#lines] + 1 + #word <= HELP_WIDTH then
      lines[#lines] = lines[#lines] .. " " .. word
    else
      lines[#lines + 1] = indent .. word
    end
  end
  return table.concat(lines, "\n")
end

---@param recipe string
---@param schema etude.Schema
---@return string
local function help(recipe, schema)
  local lines = { ("Usage: etude run %s [KEY=VALUE ...]"):format(recipe), "", "Options:" }
  for _, name in ipairs(tables.sorted_keys(schema)) do
    local declared = schema[name]
    local heading = name .. (declared.required and " (required)" or " (optional)")
    if declared.default ~= nil then
      heading = name .. "=" .. as_argument(declared.default)
    end
    lines[#lines + 1] = "  " .. heading
    local text = ("%s Takes %s."):format(declared.doc or "", declared.expected)
    lines[#lines + 1] = wrapped(text, "      ")
  end
  return table.concat(lines, "\n")
end

---@param word string
---@param schema etude.Schema
---@return string name
---@return string text
local function read_word(word, schema)
  local name, text = word:match("^([^=]*)=(.*)$")
  if schema[name] then
    return name, text
  end

  local names = tables.sorted_keys(schema)
  local meant = errors.suggest(((name or word):gsub("^%-+", ""):gsub("%-", "_")), names)
  local problem = name and ("the recipe has no option '%s'"):format(name)
    or ("'%s' is not of the form KEY=VALUE"):format(word)
  local advice = #names == 0 and "it takes none" or "the options are " .. table.concat(names, ", ")
  if meant then
    advice = ("did you mean %s=%s?"):format(meant, text or "VALUE")
  elseif word:find("^%-%-") then
    advice = advice .. ", and the command's own flags go before the recipe"
  end
  refuse("%s; %s", problem, advice)
  return word, ""
end

---Declares the recipe's options, and returns their values.
---@param schema etude.Schema
---@param arguments? string[] The global `arg` by default.
---@return table<string, any>
function recipe_options.read(schema, arguments)
  option.check_definition("recipe", "etude.options", schema)
  arguments = arguments or rawget(_G, "arg") or {}
  schema = schema or {}
  for _, word in ipairs(arguments) do
    if word == "--help" or word == "-h" then
      local message = help(arguments[0] or "RECIPE.lua", schema)
      error(setmetatable({ message = message, is_help = true }, Usage))
    end
  end

  local values = {}
  for _, word in ipairs(arguments) do
    local name, text = read_word(word, schema)
    if values[name] ~= nil then
      refuse("%s is given twice", name)
    end
    values[name] = convert(name, schema[name], text)
  end

  for _, name in ipairs(tables.sorted_keys(schema)) do
    local declared = schema[name]
    if values[name] == nil and declared.default ~= nil then
      values[name] = declared.accept(declared.default)
    elseif values[name] == nil and declared.required then
      refuse("the recipe needs %s=VALUE, where the value is %s", name, declared.expected)
    end
  end
  return values
end

return recipe_options
