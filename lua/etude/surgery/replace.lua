---Replaces a model's modules by class.
local Module = require("etude.nn.module")
local class = require("etude.class")
local errors = require("etude.errors")
local history = require("etude.surgery.history")
local hooks = require("etude.nn.hooks")
local members = require("etude.nn.members")
local mixins = require("etude.surgery.mixins")
local modules = require("etude.surgery.modules")
local native = require("etude.native")
local option = require("etude.option")

local MAX_GENERATIONS = 32

local POLICIES = option.table({ required = true })
local OPTIONS = {
  recurse_on_replacements = option.boolean({
    default = false,
    doc = "Whether the modules inside a replacement are searched too.",
  }),
}

---@alias etude.Policy fun(module: any, index: integer, name: string): etude.Module?

---@class etude.PolicyRule
---@field target table|string A class, or its name.
---@field name string
---@field policy etude.Policy
---@field matches integer So far.

---@param policies table
---@return etude.PolicyRule[] # In an order that is the same in every process.
local function rules_of(policies)
  local rules = {}
  for target, policy in pairs(policies) do
    local is_class = class.derives_from(target, Module)
    if not (is_class or type(target) == "string") or type(policy) ~= "function" then
      local format = "surgery.replace maps classes, or their names, to functions, but got %s for %s"
      errors.fail(format, errors.describe(policy), errors.describe(target))
    end
    local name = is_class and target.class_name or target
    rules[#rules + 1] = { target = target, name = name, policy = policy, matches = 0 }
  end
  table.sort(rules, function(a, b)
    return a.name < b.name
  end)
  return rules
end

---@param module etude.Module
---@param target table|string
---@return boolean
local function is_match(module, target)
  local own = getmetatable(module)
  while own and own ~= target and own.class_name ~= target do
    own = rawget(own, "super")
  end
  return own ~= nil
end

---@param rules etude.PolicyRule[]
---@param module etude.Module
---@param name string
---@return etude.Module? replacement
---@return etude.Inventory? before
local function ask(rules, module, name)
  local chosen, chooser, before
  for _, rule in ipairs(rules) do
    if is_match(module, rule.target) then
      before = before or modules.inventory(module)
      local answer = not history.is_repeating(module) and rule.policy(module, rule.matches, name)
      rule.matches = rule.matches + 1
      if answer and not class.is_instance(answer, Module) then
        local format = "the policy for %s must return a module or nothing, but gave %s for '%s'"
        errors.fail(format, rule.name, errors.describe(answer), name)
      elseif answer and chosen then
        errors.fail("the policies for %s and %s both replace '%s'", chooser, rule.name, name)
      elseif answer then
        chosen, chooser = answer, rule.name
      end
    end
  end
  return chosen, before
end

---A new parameter is frozen if the old one of its name was, or if it stands for frozen ones only.
---@param old etude.Module
---@param new etude.Module
---@param before etude.Inventory
local function keep_frozen(old, new, before)
  local was_trained, kept = {}, modules.inventory(new).holds
  local stands_for_frozen = before.dtype ~= nil
  for name, parameter in old:named_parameters() do
    was_trained[name] = parameter:needs_grad()
    stands_for_frozen = stands_for_frozen
      and not was_trained[name]
      and not kept[native.identity(parameter)]
  end
  for name, parameter in new:named_parameters() do
    local is_new = not before.holds[native.identity(parameter)]
    if is_new and (was_trained[name] == false or stands_for_frozen) then
      parameter:requires_grad(false)
    end
  end
end

---Passes on what belongs to a module's place in the model. One that is only wrapped keeps its own.
---@param old etude.Module
---@param new etude.Module
---@param name string
local function hand_over(old, new, name)
  if modules.inventory(new).holds[old] then
    return
  end
  for _, mixin in ipairs(mixins.of(old)) do
    if not mixins.has(new, mixin) then
      errors.fail(
        "replacing '%s' by a new %s would undo its %s; use surgery.adopt or surgery.extend",
        name,
        new.class_name,
        mixin.name
      )
    end
  end
  hooks.move(old, new)
end

---@param model etude.Module
---@return table<etude.Module, etude.Member[]>
local function places_in(model)
  local places = {}
  for _, member in ipairs(members.list(model)) do
    if member.role == "module" then
      places[member.value] = places[member.value] or {}
      table.insert(places[member.value], member)
    end
  end
  return places
end

---@param model etude.Module
---@param ties string[][] As they were.
local function warn_of_broken(model, ties)
  local named = ties[1] and modules.members_by_name(model)
  for _, names in ipairs(ties) do
    for index = 2, #names do
      local first, other = named[names[1]], named[names[index]]
      if first and other and native.identity(first.value) ~= native.identity(other.value) then
        local format = "surgery has untied '%s' from '%s'; surgery.adopt would keep the tie"
        errors.warn(format, other.name, first.name)
      end
    end
  end
end

---Offers each module to the policy for its class, and returns how many have changed.
---@param model etude.Module It is never replaced itself.
---@param policies table<any, etude.Policy> By class, or by a class's name. Subclasses match too.
---@param options? { recurse_on_replacements?: boolean }
---@return integer count Of the modules that were replaced or edited.
local function replace(model, policies, options)
  modules.check("surgery.replace", model)
  local rules = rules_of(option.check("surgery.replace", "the policies", POLICIES, policies))
  local recurses = option.resolve("surgery.replace", OPTIONS, options).recurse_on_replacements
  local places, ties, visited, count = places_in(model), modules.ties(model), {}, 0

  local function substitute(old, new, before)
    if new ~= old then
      hand_over(old, new, places[old][1].name)
      keep_frozen(old, new, before)
      for _, place in ipairs(places[old]) do
        rawset(place.holder, place.key, new)
      end
    end
    modules.fit_in(new, before)
    if recurses or old:children()[1] then
      places = places_in(model)
    end
  end

  local function search(root, generation)
    if generation > MAX_GENERATIONS then
      local problem = "each replacement holds a new module to replace, more than %d deep"
      errors.fail("surgery.replace does not end: " .. problem, MAX_GENERATIONS)
    end
    visited[root] = true
    for _, module in ipairs(root:modules()) do
      if places[module] and not visited[module] then
        visited[module] = true
        local replacement, before = ask(rules, module, places[module][1].name)
        if replacement then
          substitute(module, replacement, before)
          count = count + 1
        end
        if replacement and recurses then
          search(replacement, generation + 1)
        end
      end
    end
  end

  search(model, 0)
  warn_of_broken(model, ties)
  if count == 0 and not history.is_running() then
    errors.warn("surgery.replace has changed nothing in %s", model.class_name)
  end
  return count
end

return replace
