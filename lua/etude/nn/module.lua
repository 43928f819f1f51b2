---The base of all layers and models.
local class = require("etude.class")
local errors = require("etude.errors")
local hooks = require("etude.nn.hooks")
local members = require("etude.nn.members")
local native = require("etude.native")
local on_close = require("etude.on_close")
local option = require("etude.option")
local weights = require("etude.nn.weights")

local FLOAT_TYPE =
  option.choice({ choices = { "float16", "bfloat16", "float32", "float64" }, required = true })

---The class that all layers and models derive from.
---@class etude.Module: etude.Object
---@field training boolean False in eval mode.
---@field init? fun(self: any, ...: any)
---@field _order string[]
---@field _first_roles table<string, etude.Role?> Of the value that each field began with.
---@overload fun(...: any): any
local Module = class.new("Module")

Module.__call = native.call_module
Module.state_dict = weights.state_dict
Module.load_state_dict = native.keeping_caller(weights.load_state_dict)
Module.register_forward_hook = hooks.register_after
Module.register_forward_pre_hook = hooks.register_before
Module._forward_with_hooks = hooks.forward

---@param ... any
function Module:_construct(...)
  rawset(self, "_order", {})
  rawset(self, "_first_roles", {})
  rawset(self, "training", true)
  if self.init then
    self:init(...)
  elseif ... ~= nil then
    local name = self.class_name
    errors.fail(
      "%s has no init, so it takes no arguments; to run one, make it first: %s()(x)",
      name,
      name
    )
  end
end

---Refuses what would hide a method, or lie where the search for members does not look.
---@param module etude.Module
---@param key any
---@param value any
local function check_field(module, key, value)
  local name, next_position = module.class_name, rawlen(module) + 1
  if value == nil then
    return
  elseif type(getmetatable(module)[key]) == "function" and type(value) ~= "function" then
    errors.fail("%s cannot have a field named '%s': that is one of its methods", name, key)
  elseif type(key) ~= "string" and key ~= next_position then
    local shown = errors.describe(key)
    errors.fail("%s has no position %s; positions run from 1 to %d", name, shown, next_position)
  end
end

---Notes the order of the fields, which is the order of the parameters.
---@param key any
---@param value any
function Module:__newindex(key, value)
  check_field(self, key, value)
  rawset(self, key, value)
  if type(key) ~= "string" then
    return
  end
  self._first_roles[key] = members.role_of(value)
  for _, known in ipairs(self._order) do
    if known == key then
      return
    end
  end
  table.insert(self._order, key)
end

---Yours to define. Calling the module runs it, with its hooks.
---@param ... any
---@return any
function Module:forward(...) -- luacheck: no unused args
  errors.fail("%s has no forward method", self.class_name)
end

---@param module etude.Module
---@param role etude.Role
---@param shallow? boolean
---@return etude.Member[]
local function distinct(module, role, shallow)
  local found = {}
  if role == "module" and not shallow then
    found[1] = { name = "", value = module }
  end
  for _, member in ipairs(members.list(module, shallow)) do
    if member.role == role and not member.repeated then
      found[#found + 1] = member
    end
  end
  return found
end

---@param found etude.Member[]
---@return any[]
local function values_of(found)
  local values = {}
  for index, member in ipairs(found) do
    values[index] = member.value
  end
  return values
end

---@param found etude.Member[]
---@return fun(): string?, any
local function by_name(found)
  local index = 0
  return function()
    index = index + 1
    if found[index] then
      return found[index].name, found[index].value
    end
  end
end

---Each parameter once, however often it is shared.
---@return etude.Tensor[]
function Module:parameters()
  return values_of(distinct(self, "parameter"))
end

---Iterates over names and tensors.
---@return fun(): string, etude.Tensor
function Module:named_parameters()
  return by_name(distinct(self, "parameter"))
end

---Each buffer once.
---@return etude.Tensor[]
function Module:buffers()
  return values_of(distinct(self, "buffer"))
end

---Iterates over names and tensors.
---@return fun(): string, etude.Tensor
function Module:named_buffers()
  return by_name(distinct(self, "buffer"))
end

---The module itself, then all that are inside it.
---@return etude.Module[]
function Module:modules()
  return values_of(distinct(self, "module"))
end

---Iterates over names and modules.
---@return fun(): string, etude.Module
function Module:named_modules()
  return by_name(distinct(self, "module"))
end

---The modules directly inside it.
---@return etude.Module[]
function Module:children()
  return values_of(distinct(self, "module", true))
end

---Iterates over names and modules.
---@return fun(): string, etude.Module
function Module:named_children()
  return by_name(distinct(self, "module", true))
end

---Visits each module once, children before their parent, which so has the last word.
---@param visit fun(module: etude.Module)
---@return self
function Module:apply(visit)
  local seen = {}
  local function descend(module)
    if not seen[module] then
      seen[module] = true
      for _, child in ipairs(module:children()) do
        descend(child)
      end
      visit(module)
    end
  end
  descend(self)
  return self
end

---Sets `training` in it and in every module inside.
---@param mode? boolean
---@return self
function Module:train(mode)
  for _, module in ipairs(self:modules()) do
    module.training = mode ~= false
  end
  return self
end

---The same as `train(false)`.
---@return self
function Module:eval()
  return self:train(false)
end

---Evaluation mode for a while. A batch norm that was held in it beforehand stays so afterwards.
---@return table guard Gives each module back the mode that it had, when it is closed.
function Module:eval_until_closed()
  local modes = {}
  for _, module in ipairs(self:modules()) do
    modes[module] = module.training
  end
  self:eval()
  return on_close(function()
    for module, training in pairs(modes) do
      module.training = training
    end
  end)
end

---Thaws or freezes the parameters.
---@param wanted? boolean False freezes them.
---@return self
function Module:requires_grad(wanted)
  for _, parameter in ipairs(self:parameters()) do
    parameter:requires_grad(wanted)
  end
  return self
end

---Drops the gradients.
function Module:zero_grad()
  for _, parameter in ipairs(self:parameters()) do
    parameter.grad = nil
  end
end

---Converts the floating-point parameters and buffers, in place.
---@param dtype etude.Dtype
---@return self
function Module:to(dtype)
  option.check(self.class_name, "the type", FLOAT_TYPE, dtype)
  for _, member in ipairs(members.list(self)) do
    if member.role ~= "module" and member.value:is_floating_point() then
      member.value:to_(dtype)
    end
  end
  return self
end

---What a layer shows of its settings when it is printed.
---@return string
function Module:_summary()
  return ""
end

---One line for each module, indented by depth.
---@return string
function Module:__tostring()
  local lines = { ("%s(%s)"):format(self.class_name, self:_summary()) }
  for _, member in ipairs(members.list(self)) do
    if member.role == "module" then
      local module, indent = member.value, ("  "):rep(member.depth)
      lines[#lines + 1] = ("%s%s: %s(%s)"):format(
        indent,
        member.name,
        module.class_name,
        module:_summary()
      )
    end
  end
  return table.concat(lines, "\n")
end

---For error messages: "Linear 'head'".
---@param inner etude.Module
---@return string
function Module:_describe_member(inner)
  for name, module in self:named_modules() do
    if module == inner and name ~= "" then
      return ("%s '%s'"):format(inner.class_name, name)
    end
  end
  return inner.class_name
end

return Module
