---Algorithms: listeners that change the run, and so must say where they belong among the others.
local errors = require("etude.errors")
local listener = require("etude.listener")
local option = require("etude.option")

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

local TRAITS = {
  phase = option.choice({ choices = PHASES, default = "default" }),
  conflicts = option.list({ default = {}, doc = "The names of algorithms that it cannot run with." }),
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
    for _, name in ipairs(method.conflicts or {}) do
      for other_index, other in ipairs(methods) do
        if other_index ~= index and listener.name_of(other) == name then
          errors.fail("%s cannot run together with %s", listener.name_of(method), name)
        end
      end
    end
  end
end

return algorithm
