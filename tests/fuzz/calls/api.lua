-- Finds the public API by walking it, and by asking it which names it takes.
local etude = require("etude")
local tables = require("etude.tables")

local api = {}

-- So long that no time is spent on suggesting another.
api.UNKNOWN_NAME = ("z"):rep(101)

-- The names that a refusal of UNKNOWN_NAME offers instead.
function api.choices_in(problem)
  local names = {}
  local listed = type(problem) == "string" and problem:match("the choices are ([%w_, ]+)")
  for name in (listed or ""):gmatch("[%w_]+") do
    names[#names + 1] = name
  end
  return names
end

local function field(object, name)
  return object[name]
end

local function is_public(name)
  return type(name) == "string" and not name:find("^_%a")
end

-- With those that are loaded on first use.
function api.fields_of(object)
  local names = {}
  for _, name in ipairs(api.choices_in(select(2, pcall(field, object, api.UNKNOWN_NAME)))) do
    names[name] = true
  end
  for name in next, type(object) == "table" and object or {} do
    names[name] = is_public(name) or nil
  end
  return tables.sorted_keys(names)
end

local function add_methods(found, holder)
  local seen = {}
  while type(holder) == "table" and not seen[holder] do
    seen[holder] = true
    for name, value in next, holder do
      if type(value) == "function" and is_public(name) then
        found[name] = found[name] or value
      end
    end
    holder = rawget(debug.getmetatable(holder) or {}, "__index")
  end
end

local methods_by_metatable = setmetatable({}, { __mode = "k" })

local function find_methods(object, metatable)
  local found, listed = {}, {}
  add_methods(found, metatable)
  add_methods(found, etude.is_tensor(object) and require("etude.native").methods)
  local owner = rawget(metatable, "class_name") or rawget(metatable, "__name") or "object"
  for index, name in ipairs(tables.sorted_keys(found)) do
    listed[index] = { name = ("%s:%s"):format(owner, name), call = found[name] }
  end
  return listed
end

-- A list of { name, call }, with the metamethods.
function api.methods_of(object)
  local metatable = debug.getmetatable(object)
  if not metatable or type(object) == "string" or io.type(object) then
    return {}
  end
  methods_by_metatable[metatable] = methods_by_metatable[metatable]
    or find_methods(object, metatable)
  return methods_by_metatable[metatable]
end

-- All that can be called without an object, as { name, call }.
api.functions = {}

-- The path of each function and table that belongs to the library.
api.names = {}

-- A class's own machinery, which it is not for users to call.
local LEFT_OUT = { schema = true, super = true, OPTIONS = true }

-- Methods are reached through objects instead.
local function is_function(value)
  return type(value) == "function"
    and not ({ self = true, _ = true })[debug.getlocal(value, 1) or ""]
end

local function walk(path, value)
  if (type(value) ~= "table" and not is_function(value)) or api.names[value] then
    return
  end
  api.names[value] = path
  if type(value) == "function" or rawget(debug.getmetatable(value) or {}, "__call") then
    table.insert(api.functions, { name = path, call = value })
  end
  for _, name in ipairs(type(value) == "table" and api.fields_of(value) or {}) do
    local is_there, member = pcall(field, value, name)
    if is_there and not LEFT_OUT[name] and not name:find("^__") then
      walk(path .. "." .. name, member)
    end
  end
end

walk("etude", etude)

return api
