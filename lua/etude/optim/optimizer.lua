---The base of the optimizers. One is described first and bound to parameters later, so that surgery
---can change the model in between.
local Group = require("etude.optim.group")
local class = require("etude.class")
local errors = require("etude.errors")
local members = require("etude.nn.members")
local native = require("etude.native")
local option = require("etude.option")
local saving = require("etude.optim.saving")
local tables = require("etude.tables")

---@class etude.optim.Bound
---@field name string
---@field tensor etude.Tensor
---@field group integer
---@field is_updated_in_lua? boolean So the engine only checks its gradient.

---@class etude.Optimizer: etude.Object
---@field schema etude.Schema
---@field rule string The engine's update rule.
---@field always_kept string[] The state that a step leaves, whatever the settings.
---@field engine etude.NativeOptimizer
---@field groups etude.optim.Group[]
---@field bound etude.optim.Bound[]
---@field check? fun(self: etude.Optimizer, settings: table) Refuses settings that clash.
---@field advise? fun(self: etude.Optimizer, settings: table) Warns about doubtful ones.
---@field param_groups table[] The default group, then one for each rule. Assign to change a setting.
---@field revision? integer The count of surgeries when it was last bound.
---@field target? etude.Module|table What it was last bound to.
local Optimizer = class.new("Optimizer")

local GROUPS =
  option.list({ default = {}, doc = "Rules, each with a `match` and its own settings." })

local MATCH = option.custom(
  "a Lua pattern for names, or a function of (name, parameter)",
  function(value)
    return (type(value) == "string" or type(value) == "function") and value or nil
  end,
  { required = true }
)

---@param number integer Of the group.
---@param settings table
function Optimizer:_configure(number, settings)
  self.engine:configure(number, settings)
end

---@param settings table
function Optimizer:_add_group(settings)
  local number = #self.groups + 1
  self.groups[number] = Group(self, number, settings)
  self.param_groups[number] = self.groups[number]:view()
  if
    self.advise and (number == 1 or settings.weight_decay ~= self.param_groups[1].weight_decay)
  then
    self:advise(self.param_groups[number])
  end
end

---@param options? table
function Optimizer:init(options)
  if
    class.is_instance(options, require("etude.nn.module"))
    or type(options) == "table" and options[1]
  then
    errors.fail("%s takes only options; give it parameters with :bind(model)", self.class_name)
  end
  local defaults =
    option.resolve(self.class_name, tables.merge(self.schema, { groups = GROUPS }), options)
  local rules = defaults.groups
  defaults.groups = nil

  self.engine = native.optimizer(self.rule, 1 + #rules)
  self.groups, self.param_groups, self.matches = {}, {}, {}
  self:_add_group(defaults)
  for index, rule in ipairs(rules) do
    local settings =
      tables.merge(defaults, option.check(self.class_name, "a group", option.table(), rule))
    self.matches[index] = option.check(self.class_name, "a group's match", MATCH, settings.match)
    settings.match = nil
    self:_add_group(settings)
  end
end

---@param target any
---@return fun(): string?, etude.Tensor?
local function named_parameters(target)
  if type(target) ~= "table" then
    errors.fail("bind needs a module or a table of tensors, but got %s", errors.describe(target))
  end
  if target.named_parameters then
    return target:named_parameters()
  end
  local keys, index = tables.sorted_keys(target), 0
  return function()
    index = index + 1
    if keys[index] ~= nil then
      return tostring(keys[index]), target[keys[index]]
    end
  end
end

---@param name string
---@param parameter etude.Tensor
---@return integer
function Optimizer:_group_of(name, parameter)
  for index, match in ipairs(self.matches) do
    if
      type(match) == "function" and match(name, parameter)
      or type(match) == "string" and name:find(match)
    then
      return 1 + index
    end
  end
  return 1
end

---@param bound etude.optim.Bound[]
---@param _ etude.Module|table What they belong to.
function Optimizer:_bind_engine(bound, _)
  local entries = {}
  for position, parameter in ipairs(bound) do
    local label = ("'%s'"):format(parameter.name)
    entries[position] = { label, parameter.tensor, parameter.group, parameter.is_updated_in_lua }
  end
  self.engine:bind(entries)
end

---Chooses the parameters. Binding again keeps the state of those that remain.
---@param target etude.Module|table A module, or a table of tensors.
---@return self
function Optimizer:bind(target)
  local bound, positions, used = {}, {}, {}
  for name, parameter in named_parameters(target) do
    local identity = native.identity(parameter)
    if not positions[identity] then
      local group = self:_group_of(name, parameter)
      bound[#bound + 1] = { name = name, tensor = parameter, group = group }
      positions[identity], used[group] = #bound, true
    end
  end
  if #bound == 0 then
    errors.fail("%s has nothing to optimize: there are no parameters", self.class_name)
  end
  for index in ipairs(self.matches) do
    if not used[1 + index] and not self.target then
      errors.fail("%s: rule %d of groups matches no parameter", self.class_name, index)
    end
  end

  self:_bind_engine(bound, target)
  self.target, self.bound, self.positions = target, bound, positions
  self.revision = members.revision
  return self
end

---Also follows the surgery that its module has had since it was bound.
function Optimizer:_require_bound()
  if not self.target then
    errors.fail("%s has no parameters yet; call :bind(model) first", self.class_name)
  elseif self.revision ~= members.revision and self.target.named_parameters then
    self:bind(self.target)
  end
end

---Removes the gradients, so that the next backward starts afresh.
function Optimizer:zero_grad()
  self:_require_bound()
  self.engine:zero_grad()
end

---Updates the parameters that have gradients, and runs the tape.
function Optimizer:step()
  self:_require_bound()
  self.engine:step()
end

---A parameter's step count and moments, under PyTorch's names; empty before its first step.
---@param parameter etude.Tensor
---@return table<string, etude.Tensor>
function Optimizer:state(parameter)
  self:_require_bound()
  local position = self.positions[native.identity(parameter)]
  if not position then
    errors.fail("%s is not bound to this tensor", self.class_name)
  end
  return self:_state_at(position)
end

---@param position integer
---@return table
function Optimizer:_state_at(position)
  return self.engine:state(position)
end

---@param position integer
---@param state table
function Optimizer:_set_state_at(position, state)
  self.engine:set_state(position, state)
end

---The kernels trust the shapes of the state.
---@param position integer
---@param state table
function Optimizer:_check_state_at(position, state)
  local parameter = self.bound[position]
  local shapes = { step = {} }
  for _, name in ipairs(self.engine:moment_names()) do
    shapes[name] = parameter.tensor:shape()
  end
  local owner = ("the state of '%s'"):format(parameter.name)
  saving.check_tensors(owner, state, shapes)
  for _, name in ipairs(self.always_kept) do
    if next(state) and not state[name] then
      errors.fail("load_state_dict: %s lacks %s", owner, name)
    end
  end
end

---Sets each group's `lr` to its `initial_lr` times the multiplier.
---@param multiplier number
function Optimizer:scale_lr(multiplier)
  if not (type(multiplier) == "number" and multiplier >= 0 and multiplier < math.huge) then
    errors.fail(
      "the learning rate's multiplier must be a finite number, at least 0, but is %s",
      errors.describe(multiplier)
    )
  end
  for _, group in ipairs(self.groups) do
    group:scale_lr(multiplier)
  end
end

---The settings, and each parameter's state by name. The tensors are live, not copies.
---@return table
function Optimizer:state_dict()
  self:_require_bound()
  return saving.state_dict(self)
end

---Copies a saved state in. All is checked first, so a refusal changes nothing.
---@param saved table
---@return string[] changes A sentence for each setting that the recipe now gives differently.
function Optimizer:load_state_dict(saved)
  self:_require_bound()
  return saving.load_state_dict(self, saved)
end

return Optimizer
