---What the parts of surgery ask of modules, and do to new ones.
local Module = require("etude.nn.module")
local class = require("etude.class")
local members = require("etude.nn.members")
local native = require("etude.native")
local option = require("etude.option")

local modules = {}

local MODULE = option.custom("a module", function(value)
  return class.is_instance(value, Module) and value or nil
end, { required = true })

---@param owner string
---@param value any
function modules.check(owner, value)
  option.check(owner, "its first argument", MODULE, value)
end

---@param member etude.Member
---@return any
local function identity_of(member)
  return member.role == "module" and member.value or native.identity(member.value)
end

---@class etude.Inventory
---@field holds table<any, boolean> Modules, and the identities of tensors.
---@field training boolean
---@field dtype? etude.Dtype Of the first parameter.

---What a module is like before it is changed.
---@param module etude.Module
---@return etude.Inventory
function modules.inventory(module)
  local inventory = { holds = { [module] = true }, training = module.training }
  for _, member in ipairs(members.list(module)) do
    inventory.holds[identity_of(member)] = true
    if member.role == "parameter" then
      inventory.dtype = inventory.dtype or member.value:dtype()
    end
  end
  return inventory
end

---Gives what is new in a module the mode and the type of what was there.
---@param module etude.Module
---@param before etude.Inventory
function modules.fit_in(module, before)
  module.training = before.training
  for _, member in ipairs(members.list(module)) do
    local value, is_new = member.value, not before.holds[identity_of(member)]
    if is_new and member.role == "module" then
      value.training = before.training
    elseif is_new and before.dtype and value:dtype() == "float32" then
      value:to_(before.dtype)
    end
  end
  members.note_surgery()
end

---The weight of a Linear or a Conv2d as one tensor, also if the layer holds it as two factors.
---@param layer any
---@return etude.Tensor?
function modules.whole_weight(layer)
  if layer.weight or not layer.up_weight then
    return layer.weight
  end
  local shape = layer.down_weight:shape()
  shape[1] = #layer.up_weight
  return layer.up_weight:flatten(2):matmul(layer.down_weight:flatten(2)):reshape(shape)
end

---For each parameter that lies in several places, the first name of each place. A module that is
---shared as a whole is one place.
---@param model etude.Module
---@return string[][]
function modules.ties(model)
  local ties, names_of, seen = {}, {}, {}
  for _, member in ipairs(members.list(model)) do
    seen[member.holder] = seen[member.holder] or {}
    if member.role == "parameter" and not seen[member.holder][member.key] then
      seen[member.holder][member.key] = true
      local identity = identity_of(member)
      local names = names_of[identity] or {}
      names_of[identity], names[#names + 1] = names, member.name
      ties[#ties + 1] = #names == 2 and names or nil
    end
  end
  return ties
end

---@param model etude.Module
---@return table<string, etude.Member> # Under every name, repeated ones too.
function modules.members_by_name(model)
  local named = {}
  for _, member in ipairs(members.list(model)) do
    named[member.name] = member
  end
  return named
end

return modules
