---The base of the optimizers. One is described first and bound to parameters later, so that surgery
---can change the model in between.
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

---@class etude.Optimizer: etude.Object
---@field schema etude.Schema
---@field check? fun(self: etude.Optimizer, settings: table) Refuses settings that clash.
---@field param_groups table[] The default group, then one for each rule. Assign to change a setting.
---@field target? etude.Module|table What it was last bound to.
local Optimizer = class.new("Optimizer")

local GROUPS = option.list({ default = {}, doc = "Rules, each with a `match` and its own settings." })

local MATCH = option.custom("a Lua pattern for names, or a function of (name, parameter)", function(value)
  return (type(value) == "string" or type(value) == "function") and value or nil
end, { required = true })

---A group's settings, as a table that checks each assignment and passes it on to the engine.
---@param optimizer etude.Optimizer
---@param number integer
---@param given table
---@return table
local function new_group(optimizer, number, given)
  local settings
  local function configure(wanted)
    local resolved = option.resolve(optimizer.class_name, optimizer.schema, wanted)
    if optimizer.check then
      optimizer:check(resolved)
    end
    optimizer.engine:configure(number, resolved)
    settings = resolved
  end
  configure(given)

  return setmetatable({}, {
    __index = function(_, name)
      return settings[name]
    end,
    __newindex = function(_, name, value)
      configure(tables.merge(settings, { [name] = value }))
    end,
    __pairs = function()
      return next, settings
    end,
  })
end

---@param options? table
function Optimizer:init(options)
  if class.is_instance(options, require("etude.nn.module")) or type(options) == "table" and options[1] then
    errors.fail("%s takes only options; give it parameters with :bind(model)", self.class_name)
  end
  local defaults = option.resolve(self.class_name, tables.merge(self.schema, { groups = GROUPS }), options)
  local rules = defaults.groups
  defaults.groups = nil

  self.engine = native.optimizer(self.class_name, 1 + #rules)
  self.param_groups = { new_group(self, 1, defaults) }
  self.matches = {}
  for index, rule in ipairs(rules) do
    local settings = tables.merge(defaults, option.check(self.class_name, "a group", option.table(), rule))
    self.matches[index] = option.check(self.class_name, "a group's match", MATCH, settings.match)
    settings.match = nil
    self.param_groups[1 + index] = new_group(self, 1 + index, settings)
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
    if type(match) == "function" and match(name, parameter) or type(match) == "string" and name:find(match) then
      return 1 + index
    end
  end
  return 1
end

---Chooses the parameters. Binding again keeps the state of those that remain.
---@param target etude.Module|table A module, or a table of tensors.
---@return self
function Optimizer:bind(target)
  local entries, positions, used = {}, {}, {}
  for name, parameter in named_parameters(target) do
    local identity = native.identity(parameter)
    if not positions[identity] then
      local group = self:_group_of(name, parameter)
      entries[#entries + 1] = { ("'%s'"):format(name), parameter, group }
      positions[identity], used[group] = #entries, true
    end
  end
  if #entries == 0 then
    errors.fail("%s has nothing to optimize: there are no parameters", self.class_name)
  end
  for index in ipairs(self.matches) do
    if not used[1 + index] and not self.target then
      errors.fail("%s: rule %d of groups matches no parameter", self.class_name, index)
    end
  end

  self.engine:bind(entries)
  self.target, self.positions = target, positions
  return self
end

function Optimizer:_require_bound()
  if not self.target then
    errors.fail("%s has no parameters yet; call :bind(model) first", self.class_name)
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
  return self.engine:state(position)
end

return Optimizer
