---Reads the `---` blocks of the source: those of classes and aliases, and the one above a function.
local dir = require("pl.dir")
local tables = require("etude.tables")
local types = require("reference.types")
local utils = require("pl.utils")

---@class etude.reference.Block: etude.reference.Signature
---@field text string
---@field class? string
---@field parents string[]
---@field fields table<string, etude.reference.Value>
---@field alias? string
---@field type? string That which the alias stands for.

---@class etude.reference.Annotations
---@field root string
---@field classes table<string, etude.reference.Block> With all that any file adds to each.
---@field aliases table<string, etude.reference.Block>
---@field stubs table<string, etude.reference.Block> The functions of lua/meta, by "CLASS:NAME".
---@field made table<string, etude.reference.Block> Above a class's making, by its `class_name`.
---@field above table<string, etude.reference.Block> By "PATH:LINE" of the code below each.
local Annotations = {}
Annotations.__index = Annotations

local FOLDERS = { "lua/meta", "lua/etude", "models", "algorithms" }

---@param text string
---@return etude.reference.Value
local function named_value(text)
  local name, mark, rest = text:match("^([^%s?]+)(%??) (.*)$")
  local spelt, description = types.take(rest or "any")
  return { name = name or text, type = spelt, is_optional = mark == "?", text = description }
end

---Each notes one kind of line, and returns what a line of plain text would go on with, if anything.
---@type table<string, fun(block: etude.reference.Block, text: string, before: table): table?>
local TAGS = {}

function TAGS.param(block, text)
  table.insert(block.parameters, named_value(text))
  return block.parameters[#block.parameters]
end

TAGS["return"] = function(block, text)
  local spelt, rest = types.take(text)
  local name, description = rest:match("^([%l_]+) ?(.*)$")
  description = description or rest:gsub("^[#.]+ ?", "")
  table.insert(block.results, { name = name, type = spelt, text = description })
  return block.results[#block.results]
end

function TAGS.field(block, text, before)
  local field = named_value(text)
  field.text = field.text ~= "" and field.text or before.text
  local is_public = field.name:find("^%a") and field.name ~= "private" and field.name ~= "package"
  block.fields[field.name] = is_public and field or nil
end

function TAGS.class(block, text)
  block.class = text:match("^[%w_.]+")
  for parent in (text:match("^%S+: (.*)") or ""):gmatch("etude[%w_.]*") do
    table.insert(block.parents, parent)
  end
end

function TAGS.alias(block, text)
  local value = named_value(text)
  block.alias, block.type = value.name, value.type
  block.text = value.text ~= "" and value.text:gsub("^# ", "") or block.text
end

---@return etude.reference.Block
local function new_block()
  return { text = "", parameters = {}, results = {}, parents = {}, fields = {} }
end

---@param block etude.reference.Block
function Annotations:_note_class(block)
  local class = self.classes[block.class] or new_block()
  self.classes[block.class] = class
  class.text = class.text ~= "" and class.text or block.text
  table.move(block.parents, 1, #block.parents, #class.parents + 1, class.parents)
  for name, field in pairs(block.fields) do
    class.fields[name] = field
  end
end

---@param lines string[]
---@return table<integer, etude.reference.Block> blocks By the number of the line after each.
local function blocks_of(lines)
  local blocks, block, described = {}, nil, {}
  for number, line in ipairs(lines) do
    local comment = line:match("^%s*%-%-%-(.*)$")
    if block and (not comment or block.alias) then
      blocks[number], block = block, nil
    end
    if comment then
      if not block then
        block = new_block()
        described = block
      end
      local tag, rest = comment:match("^@(%a+) ?(.*)$")
      if tag then
        described = TAGS[tag] and TAGS[tag](block, rest, described) or { text = "" }
      else
        described.text = (described.text .. " " .. comment):match("^ ?(.-) ?$")
      end
    end
  end
  blocks[#lines + 1] = block
  return blocks
end

---@param block etude.reference.Block
---@param code string The line below it, in lua/meta.
---@param class string That which the file is declaring.
function Annotations:_note_declaration(block, code, class)
  local stub = code:match("^function %w+[.:]([%w_]+)")
  local assigned = code:match("^%w+%.([%w_]+) = ")
  if stub then
    self.stubs[class .. ":" .. stub] = block
  elseif assigned then
    self.classes[class].fields[assigned] = { name = assigned, type = "any", text = block.text }
  end
end

---@param path string From the root.
function Annotations:_read(path)
  local lines = assert(utils.readlines(self.root .. "/" .. path))
  local blocks, declaring = blocks_of(lines), nil
  for _, number in ipairs(tables.sorted_keys(blocks)) do
    local block, code = blocks[number], lines[number] or ""
    self.above[path .. ":" .. number] = block
    if block.alias then
      self.aliases[block.alias] = block
    elseif block.class then
      self:_note_class(block)
      declaring = code:find("^local") and block.class or declaring
      local name = code:match("^local (%u%w*) =")
      if name and not path:find("^models/") and not code:find("mixin(", 1, true) then
        self.made[code:match('%("(%w+)"') or name] = block
      end
    elseif declaring and path:find("^lua/meta/") then
      self:_note_declaration(block, code, declaring)
    end
  end
end

---@param body function
---@return etude.reference.Block? # The one above it, if it is written in Lua.
function Annotations:of_function(body)
  local info = debug.getinfo(body, "S")
  return self.above[info.source:gsub("^=%[etude%] ", "") .. ":" .. info.linedefined]
end

---@param name? string Of a class.
---@param key string
---@return etude.reference.Value? field Its own, or a parent's.
---@return etude.reference.Block? stub
function Annotations:of_member(name, key)
  local class = self.classes[name]
  if not class then
    return nil
  end
  local field, stub = class.fields[key], self.stubs[name .. ":" .. key]
  if field or stub then
    return field, stub
  end
  for _, parent in ipairs(class.parents) do
    local inherited, inherited_stub = self:of_member(parent, key)
    if inherited or inherited_stub then
      return inherited, inherited_stub
    end
  end
  return nil
end

---@param spelt string A class, an alias or a table such as { axis?: integer }.
---@return table<string, etude.reference.Value>
function Annotations:fields_of(spelt)
  if self.aliases[spelt] then
    return self:fields_of(self.aliases[spelt].type)
  end
  local class, fields = self.classes[spelt] or new_block(), {}
  for _, field in ipairs(types.values(spelt:match("^{(.*)}$"))) do
    fields[field.name or field.type] = field
  end
  for _, parent in ipairs(class.parents) do
    for name, field in pairs(self:fields_of(parent)) do
      fields[name] = field
    end
  end
  for name, field in pairs(class.fields) do
    fields[name] = field
  end
  return fields
end

---@param root string The project's.
---@return etude.reference.Annotations
return function(root)
  local read = { root = root, classes = {}, aliases = {}, stubs = {}, made = {}, above = {} }
  setmetatable(read, Annotations)
  for _, folder in ipairs(FOLDERS) do
    local paths = dir.getallfiles(root .. "/" .. folder, "*.lua")
    table.sort(paths)
    for _, path in ipairs(paths) do
      read:_read(path:sub(#root + 2))
    end
  end
  return read
end
