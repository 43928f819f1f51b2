---Algorithms: listeners that change the run, and so must say where they belong among the others.
local errors = require("etude.errors")
local listener = require("etude.listener")
local option = require("etude.option")

local algorithm = {}

---The order within one event.
local PHASES = {
  "rebuild", -- replaces layers by others
  "surgery", -- adds to the layers that there are
  "layout", -- acts on all that surgery has made
  "replay", -- runs the batch again, so at after_train_batch it needs the final gradients
  "select", -- drops samples
  "thin", -- drops parts of each sample
  "resize", -- changes the batch's resolution or length
  "default",
  "mix", -- blends samples, and their targets alike
  "target", -- reshapes the mixed targets
  "loss", -- changes the loss, for which it needs the final targets
}

local TRAITS = {
  phase = option.choice({
    choices = PHASES,
    default = "default",
    doc = "Its place among the algorithms of one event.",
  }),
  conflicts = option.strings({
    default = {},
    doc = "The algorithms that it cannot run with.",
  }),
  claims = option.strings({
    default = {},
    doc = "What only one algorithm of a run can do, such as 'average the weights'.",
  }),
}

---@class etude.Algorithm: etude.Listener
---@field phase string
---@field conflicts string[]
---@field claims string[]
---@field functional? table<string, function> What it adds to `etude.functional`.

---Defines a class of algorithm, with one method for each event at which it acts.
---@param name string
---@param schema? etude.Schema
---@param traits? { phase?: string, conflicts?: string[], claims?: string[] }
---@return any
function algorithm.define(name, schema, traits)
  option.check_definition("algorithm", name, schema)
  local defined = listener.define(name, schema)
  traits = option.resolve(name, TRAITS, traits)
  defined.phase, defined.conflicts, defined.claims = traits.phase, traits.conflicts, traits.claims
  return defined
end

---A plain table has the defaults.
---@param method etude.Algorithm
---@param name "phase"|"conflicts"|"claims"
---@return any
function algorithm.trait(method, name)
  return option.check(listener.name_of(method), name, TRAITS[name], method[name])
end

---@param method etude.Algorithm
---@return integer
function algorithm.phase_number(method)
  local phase, number = algorithm.trait(method, "phase"), 1
  while PHASES[number] ~= phase do
    number = number + 1
  end
  return number
end

---@param methods etude.Algorithm[]
local function check_claims(methods)
  local holders = {}
  for _, method in ipairs(methods) do
    local name = listener.name_of(method)
    for _, claim in ipairs(algorithm.trait(method, "claims")) do
      if holders[claim] then
        errors.fail("%s cannot run together with %s: both %s", holders[claim], name, claim)
      end
      holders[claim] = name
    end
  end
end

---@param methods etude.Algorithm[]
function algorithm.check_conflicts(methods)
  check_claims(methods)
  for index, method in ipairs(methods) do
    local own_name = listener.name_of(method)
    for _, name in ipairs(algorithm.trait(method, "conflicts")) do
      for other_index, other in ipairs(methods) do
        if other_index ~= index and listener.name_of(other) == name then
          errors.fail("%s cannot run together with %s", own_name, name)
        end
      end
    end
  end
end

return algorithm
