---Finds the options that a public name takes.
local etude = require("etude")
local probe = require("reference.probe")
local surface = require("reference.surface")
local tables = require("etude.tables")

local options = {}

---@param value any
---@return boolean
local function is_schema(value)
  if not tables.is_plain(value) or next(value) == nil then
    return false
  end
  for _, declared in pairs(value) do
    if type(declared) ~= "table" or not rawget(declared, "accept") then
      return false
    end
  end
  return true
end

---@param body function
---@return etude.Schema?
local function schema_used_by(body)
  local upvalues, found = probe.upvalues(body), {}
  if upvalues.new_operation and upvalues.name then -- it applies a recorded surgery
    return probe.upvalue(body, "definitions")[upvalues.name].schema
  end
  for _, value in pairs(upvalues) do
    found[#found + 1] = is_schema(value) and value or nil
  end
  return #found == 1 and found[1] or upvalues.schema
end

---@param entry etude.reference.Entry
---@return etude.Schema?
local function schema_of(entry)
  local class = entry.class or {}
  if surface.SCHEMAS[entry.name] then
    return surface.SCHEMAS[entry.name]()
  elseif entry.name:find("^etude%.optim%.") then
    return surface.optimizer_schema(class)
  elseif entry.name:find("^etude%.data%.transforms%.") then
    return etude.data.transform_options(entry.key)
  end
  return class.schema or class._schema or entry.body and schema_used_by(entry.body)
end

---A function in C has no schema: it is asked for the names, and its annotation gives the rest.
---@param entry etude.reference.Entry
---@param annotations etude.reference.Annotations
---@return etude.Schema
local function annotated_schema(entry, annotations)
  local parameters = entry.signature.parameters
  local fields, schema = annotations:fields_of(parameters[#parameters].type), {}
  local is_native = debug.getinfo(entry.body, "S").what == "C"
  local names = is_native and probe.native_options(entry.body, parameters)
  for _, name in ipairs(names or tables.sorted_keys(fields)) do
    local field = fields[name] or { type = "any", text = "" }
    schema[name] = { type = field.type, doc = field.text ~= "" and field.text or nil }
  end
  return schema
end

---@param entry etude.reference.Entry
---@param annotations etude.reference.Annotations
---@return etude.Schema # Those inside an option have names such as "init_kwargs.id".
function options.of(entry, annotations)
  local parameters = entry.signature and entry.signature.parameters or {}
  local last = parameters[#parameters] or {}
  local schema = schema_of(entry)
  if not schema and last.name == "options" then
    assert(entry.body, entry.name .. " has options: name their schema in reference/surface.lua")
    schema = annotated_schema(entry, annotations)
    assert(next(schema), entry.name .. " has options: name their schema in reference/surface.lua")
  end
  schema = tables.merge(schema or {})
  for outer, find in pairs(surface.INNER_SCHEMAS[entry.name] or {}) do
    for name, declared in pairs(find()) do
      schema[outer .. "." .. name] = declared
    end
  end
  return schema
end

---@param value any
---@return string # As it is written in Lua.
function options.spell(value)
  if type(value) == "string" then
    return ("%q"):format(value)
  elseif tables.is_plain(value) then
    local items = {}
    for index, item in ipairs(value) do
      items[index] = options.spell(item)
    end
    return "{" .. table.concat(items, ", ") .. "}"
  end
  return tostring(value)
end

return options
