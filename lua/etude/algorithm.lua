---Algorithms: listeners that change the run, and so must say where they belong among the others.
local errors = require("etude.errors")
local listener = require("etude.listener")
local option = require("etude.option")
local tables = require("etude.tables")

local algorithm = {}

---The order within one event.
local PHASES = {
  "surgery", -- changes the model's structure
  "layout", -- acts on all that surgery has made
  "select", -- drops samples
  "default",
  "mix", -- blends samples, and their targets alike
  "target", -- reshapes the mixed targets
  "loss", -- changes the loss, for which it needs the final targets
}

---@param value any
---@return string[]?
local function copy_names(value)
  if not tables.is_list(value) then
    return nil
  end
  for _, name in ipairs(value) do
    if type(name) ~= "string" then
      return nil
    end
  end
  return tables.merge(value)
end

local TRAITS = {
  phase = option.choice({ choices = PHASES, default = "default" }),
  conflicts = option.custom("a list of names", copy_names, {
    default = {},
    doc = "The algorithms that it cannot run with.",
  }),
}

---@class etude.Algorithm: etude.Listener
---@field phase string
---@field conflicts string[]

---Defines a class of algorithm, with one method for each event at which it acts.
---@param name string
---@param schema? etude.Schema
---@param traits? { phase?: string, conflicts?: string[] }
---@return any
function algorithm.define(name, schema, traits)
  option.check_definition("algorithm", name, schema)
  local defined = listener.define(name, schema)
  traits = option.resolve(name, TRAITS, traits)
  defined.phase, defined.conflicts = traits.phase, traits.conflicts
  return defined
end

---@param method etude.Algorithm
---@return integer
function algorithm.phase_number(method)
  local phase = option.check(listener.name_of(method), "phase", TRAITS.phase, method.phase)
  local number = 1
  while PHASES[number] ~= phase do
    number = number + 1
  end
  return number
end

---@param methods etude.Algorithm[]
function algorithm.check_conflicts(methods)
  for index, method in ipairs(methods) do
    local own_name = listener.name_of(method)
    local conflicts = option.check(own_name, "conflicts", TRAITS.conflicts, method.conflicts)
    for _, name in ipairs(conflicts) do
      for other_index, other in ipairs(methods) do
        if other_index ~= index and listener.name_of(other) == name then
          errors.fail("%s cannot run together with %s", own_name, name)
        end
      end
    end
  end
end

return algorithm
