---The labels of a labelled file: reading its cells, and matching them with class names.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local spelling = require("etude.data.table.spelling")

local labels = {}

local LARGEST_FLOAT32 = 3.4e38

---Gives each cell the number that is stored for it.
---@class etude.LabelReader
---@field names string[] Of the labels, in the order in which they first occur.
---@field lone_lines (integer|false)[] For each of those, its line if it occurs only once.
---@field private _options table
---@field private _numbers table<string, integer> By cell.
---@field private _by_key table<string, integer>
---@overload fun(options: table): etude.LabelReader
local Reader = class.new("LabelReader")
labels.Reader = Reader

---@param options { task?: string, max_classes: integer, decimal?: string }
function Reader:init(options)
  self.names, self.lone_lines = {}, {}
  self._options, self._numbers, self._by_key = options, {}, {}
end

---A lone comma is a decimal mark, unless three digits follow it.
---@param cell string
---@param decimal? string
---@return number? score
---@return string? problem
local function read_score(cell, decimal)
  if not decimal and cell:find("^%D*[1-9]%d?%d?,%d%d%d%D*$") then
    return nil, "is ambiguous; set the option decimal to '.' or ','"
  end
  local score = native.read_number(cell, decimal) or not decimal and native.read_number(cell, ",")
  if not score or math.abs(score) > LARGEST_FLOAT32 then
    return nil, "is no number that can be a score"
  end
  return score
end

---@param cell string
---@return integer? number
---@return string? problem
function Reader:_add(cell)
  local name = spelling.name(cell)
  local key = spelling.key(name)
  local number = self._by_key[key] or #self.names
  local known = self.names[number + 1]
  if known and known ~= name then
    return nil, ("is another spelling of '%s'; write each class in one way"):format(known)
  elseif not self._options.task and name:find("^%-?%d*[.,]%d+$") then
    return nil, "is a fraction; set the option task to 'regression' or 'classification'"
  elseif number == self._options.max_classes then
    local problem = "is one more than max_classes, %d; is target the right column?"
    return nil, problem:format(number)
  end
  self.names[number + 1], self._by_key[key], self._numbers[cell] = name, number, number
  return number
end

---@param cell string
---@param line integer
---@return number? label
---@return string? problem Completes "the label ...".
function Reader:read(cell, line)
  if self._options.task == "regression" then
    return read_score(cell, self._options.decimal)
  end
  ---@type integer?, string?
  local number, problem = self._numbers[cell], nil
  if not number then
    number, problem = self:_add(cell)
  end
  if number then
    self.lone_lines[number + 1] = self.lone_lines[number + 1] == nil and line
  end
  return number, problem
end

---@param names string[]
---@return string[] classes
function labels.sorted(names)
  local set = {}
  for _, name in ipairs(names) do
    set[name] = true
  end
  return spelling.sorted(set)
end

---Labels go by name. Where no class is named by a number, a number is a class's place from 0.
---@param origin string For messages.
---@param names string[]
---@param classes string[]
---@return integer[] numbers Of each label's class, from 0.
function labels.match(origin, names, classes)
  local find, numbers, by_place = spelling.finder(classes), {}, true
  for _, name in ipairs(classes) do
    by_place = by_place and not name:find("^%-?%d+$")
  end
  for index, name in ipairs(names) do
    local place = find(name) or by_place and name:find("^%d+$") and tonumber(name) + 1
    if not classes[place] then
      local known = table.concat(classes, "', '", 1, math.min(#classes, 20))
      errors.fail("%s: the label '%s' is none of the classes '%s'", origin, name, known)
    end
    numbers[index] = place - 1
  end
  return numbers
end

return labels
