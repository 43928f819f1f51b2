---Asks the running library what it has.
local errors = require("etude.errors")
local etude = require("etude")
local tables = require("etude.tables")

local probe = {}

local NO_SUCH_NAME = "?"

---A table that loads its members on first use lists them only in the error for a wrong name.
---@param holder table
---@return string[]
function probe.keys(holder)
  local unknown, names = errors.unknown, tables.sorted_keys(holder)
  rawset(errors, "unknown", function(_, _, _, known)
    names = known
    error("listed")
  end)
  pcall(function()
    return holder[NO_SUCH_NAME]
  end)
  rawset(errors, "unknown", unknown)
  return names
end

---@param body function
---@return function # Without the wrapper of `keeping_caller`.
function probe.unwrapped(body)
  local _, inner = debug.getupvalue(body, 1)
  local is_wrapper = debug.getinfo(body, "S").what == "C" and type(inner) == "function"
  return is_wrapper and probe.unwrapped(inner) or body
end

---@param body function
---@return table<string, any>
function probe.upvalues(body)
  local found = {}
  body = probe.unwrapped(body)
  for index = 1, debug.getinfo(body, "u").nups do
    local name, value = debug.getupvalue(body, index)
    found[name] = value
  end
  found._ENV = nil
  return found
end

---@param body function
---@param name string A local of the function's file that it uses, perhaps through other functions.
---@return any
function probe.upvalue(body, name)
  local waiting, seen = { body }, {}
  for _, caller in ipairs(waiting) do
    local found = probe.upvalues(caller)
    if found[name] ~= nil then
      return found[name]
    end
    for _, key in ipairs(tables.sorted_keys(found)) do
      if type(found[key]) == "function" and not seen[found[key]] then
        seen[found[key]] = true
        table.insert(waiting, found[key])
      end
    end
  end
  error(("%s uses no local named %s"):format(debug.getinfo(probe.unwrapped(body)).source, name))
end

---The options of a function in C, from its error for a wrong one.
---@param body function
---@param parameters etude.reference.Value[] The options are the last.
---@return string[]
function probe.native_options(body, parameters)
  local arguments = {}
  for position, parameter in ipairs(parameters) do
    arguments[position] = parameter.type == "etude.Tensor" and etude.zeros({ 1 }) or 1
  end
  arguments[#parameters] = { [NO_SUCH_NAME] = true }
  local _, message = pcall(body, table.unpack(arguments))
  local names = {}
  for name in assert(message:match("the choices are ([^\n]*)"), message):gmatch("[%w_]+") do
    table.insert(names, name)
  end
  return names
end

return probe
