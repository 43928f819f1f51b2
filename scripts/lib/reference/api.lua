---Walks the public API, and gives a tree of its names with their annotations and options.
local etude = require("etude")
local native = require("etude.native")
local options = require("reference.options")
local probe = require("reference.probe")
local surface = require("reference.surface")
local tables = require("etude.tables")
local types = require("reference.types")

---@class etude.reference.Entry
---@field name string Such as "etude.nn.Linear", "trainer:fit" or "state.batch".
---@field key string The last part of that.
---@field text string Its description, which may be empty.
---@field type? string That of a field.
---@field signature? etude.reference.Signature That of what can be called.
---@field is_operator? boolean A method of tensors that stands for a function of `etude`.
---@field class? table
---@field body? function What runs when it is called.
---@field options etude.Schema
---@field members? etude.reference.Entry[]

---@class etude.reference.Walk
---@field annotations etude.reference.Annotations
local Walk = {}

local NOT_MEMBERS = "class_name super init"

---@param list? string
---@param word string
---@return boolean
local function has_word(list, word)
  return (" " .. (list or "") .. " "):find(" " .. word .. " ", 1, true) ~= nil
end

---@param holder etude.reference.Holder
---@param keys string[]
---@return string[] # Sorted, and each once.
local function public(holder, keys)
  local kept = {}
  for _, key in ipairs(keys) do
    local is_hidden = not tostring(key):find("^%a")
      or has_word(holder.internal, key)
      or holder.methods and has_word(NOT_MEMBERS, key)
    if holder.only and has_word(holder.only, key) or not holder.only and not is_hidden then
      kept[key] = true
    end
  end
  return tables.sorted_keys(kept)
end

---What a name stands for, where that is loaded only when it is first called.
---@param value any
---@return any
local function implementation(value)
  local is_plain = type(value) == "table" and not rawget(value, "class_name")
  local call = is_plain and (getmetatable(value) or {}).__call
  if call then
    return implementation(require(probe.upvalue(call, "module")))
  elseif type(value) ~= "function" then
    return value
  end
  local upvalues = probe.upvalues(value)
  if upvalues.file and upvalues.functions == native.functions then
    return require("etude.composed." .. upvalues.file)[upvalues.name]
  end
  return probe.unwrapped(value)
end

---@param ... { text: string }|nil
---@return string
local function first_text(...)
  for position = 1, select("#", ...) do
    local described = select(position, ...)
    if described and described.text ~= "" then
      return described.text
    end
  end
  return ""
end

---@param signature etude.reference.Signature
---@param is_method boolean
---@return etude.reference.Signature
local function as_called(signature, is_method)
  local parameters = tables.deep_copy(signature.parameters)
  if is_method then
    table.remove(parameters, 1)
  end
  return { parameters = parameters, results = signature.results }
end

---A `@field` of the holder goes before a stub in lua/meta, and that before the source's own block.
---@param entry etude.reference.Entry
---@param holder_class? string
---@param is_method boolean
function Walk:annotate(entry, holder_class, is_method)
  local annotations, body = self.annotations, entry.body
  local field, stub = annotations:of_member(holder_class, entry.key)
  local alias = field and annotations.aliases[field.type]
  local declared = field and types.signature(alias and alias.type or field.type)
  local block = stub or body and annotations:of_function(body)
  local made = entry.class and annotations.made[entry.class.class_name]

  if declared then
    entry.signature = as_called(declared, is_method)
  elseif block then
    local takes_holder = is_method
      and body ~= nil
      and not stub
      and debug.getlocal(body, 1) ~= "self"
    entry.signature = as_called(block, takes_holder)
  elseif field and not body then
    entry.type = field.type .. (field.is_optional and "?" or "")
  end
  entry.text = first_text(field, made, not entry.class and block or nil, declared and alias or nil)
  entry.options = options.of(entry, annotations)

  local parameters = entry.signature and entry.signature.parameters or {}
  local last = parameters[#parameters]
  if next(entry.options) and last and last.name:find("^given") then
    last.name = "options"
  end
end

---@param prefix string
---@param value table
---@return etude.reference.Entry[]
function Walk:namespace(prefix, value)
  local entries = {}
  for _, key in ipairs(public(surface.NAMESPACES[prefix] or {}, probe.keys(value))) do
    local member = implementation(value[key])
    local entry = { name = prefix .. "." .. key, key = key }
    if type(member) == "function" then
      entry.body = member
    elseif type(member) == "table" and rawget(member, "class_name") then
      entry.class, entry.body = member, member.schema and member._construct or member.init
      entry.body = entry.body or member._construct
    end
    if type(member) == "table" and (not entry.class or surface.NAMESPACES[entry.name]) then
      entry.members = self:namespace(entry.name, member)
    end
    self:annotate(entry, prefix, false)
    table.insert(entries, entry)
  end
  return entries
end

---@param holder etude.reference.Holder
---@return string[] keys
---@return table<string, any> methods
function Walk:members_of(holder)
  local keys, methods = {}, {}
  local candidates = holder.only and {} or probe.keys(holder.methods or {})
  local is_view = holder.methods and next(holder.methods) == nil
  for key in (holder.only or ""):gmatch("%S+") do
    table.insert(candidates, key)
  end
  for _, key in ipairs(public(holder, candidates)) do
    local member = holder.methods and not is_view and implementation(holder.methods[key])
    methods[key] = type(member) == "function" and member or nil
    keys[#keys + 1] = (methods[key] or is_view) and key or nil
  end

  local sample = holder.sample and holder.sample()
  local class = not is_view and self.annotations.classes[holder.class]
  for key, field in pairs(class and class.fields or {}) do
    local is_called = types.signature(field.type) and not field.is_optional
    local is_there = field.is_optional or not (sample or is_called) or sample and sample[key] ~= nil
    keys[#keys + 1] = is_there and key or nil
  end
  return public(holder, keys), methods
end

---@param name string
---@param holder etude.reference.Holder
---@return etude.reference.Entry
function Walk:object(name, holder)
  local keys, methods = self:members_of(holder)
  local object = { name = name, key = name, text = "", options = {}, members = {} }
  for index, key in ipairs(keys) do
    local field = self.annotations:of_member(holder.class, key)
    local is_method = methods[key] or field and types.signature(field.type)
    local entry =
      { name = name .. (is_method and ":" or ".") .. key, key = key, body = methods[key] }
    if methods[key] and methods[key] == implementation(native.functions[key]) then
      entry.is_operator, entry.text, entry.options = true, "", {}
    else
      self:annotate(entry, holder.class, true)
    end
    object.members[index] = entry
  end
  return object
end

---@param root string The project's.
---@return etude.reference.Entry[] entries The members of `etude`, and then the objects.
---@return etude.reference.Annotations
return function(root)
  local walk = setmetatable(
    { annotations = require("reference.annotations")(root) },
    { __index = Walk }
  )
  local entries = walk:namespace("etude", etude)
  for _, name in ipairs(tables.sorted_keys(surface.OBJECTS)) do
    table.insert(entries, walk:object(name, surface.OBJECTS[name]))
  end
  return entries, walk.annotations
end
