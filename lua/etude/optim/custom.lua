---Optimizers whose update is written in Lua.
local Optimizer = require("etude.optim.optimizer")
local class = require("etude.class")
local errors = require("etude.errors")
local native = require("etude.native")
local option = require("etude.option")
local tables = require("etude.tables")

local functions = native.functions

---@class etude.CustomOptimizer: etude.Optimizer
---@field update fun(self: any, parameter: etude.Tensor, gradient: etude.Tensor, state: table, settings: table)
---@field _states table<any, table> By the parameter's identity.
local Custom = class.new("Optimizer", Optimizer)
Custom.rule = "Optimizer"

local LEARNING_RATE = option.number({ default = 1e-3, min = 0, doc = "The learning rate." })

---@param options? table
function Custom:init(options)
  if type(self.update) ~= "function" then
    errors.fail("%s needs a method update(parameter, gradient, state, settings)", self.class_name)
  end
  Optimizer.init(self, options)
  self._states = {}
end

---@param target etude.Module|table
---@return self
function Custom:bind(target)
  Optimizer.bind(self, target)
  local states = {}
  for identity in pairs(self.positions) do
    states[identity] = self._states[identity] or {}
  end
  self._states = states
  return self
end

---@param position integer
---@return table
function Custom:_state_at(position)
  return self._states[native.identity(self.bound[position].tensor)]
end

---@param position integer
---@param state table
function Custom:_set_state_at(position, state)
  self._states[native.identity(self.bound[position].tensor)] = state
end

---Only `update` knows what its state should hold.
function Custom._check_state_at() end

---@param state table
local function keep_tensors(state)
  for _, value in pairs(state) do
    if functions.is_tensor(value) then
      value:keep()
    elseif tables.is_plain(value) then
      keep_tensors(value)
    end
  end
end

---No kernel gates these updates, so the caller must have waited and found no fault.
function Custom:_update_in_lua()
  functions.no_grad(function()
    for position, bound in ipairs(self.bound) do
      local _ <close> = functions.scope()
      local parameter, state = bound.tensor, self:_state_at(position)
      local gradient = parameter.grad
      if gradient and parameter:needs_grad() then
        self:update(parameter, gradient, state, self.param_groups[bound.group])
        keep_tensors(state)
      end
    end
  end)
  functions.flush()
end

---Checks the gradients, waits for the verdict, and updates the parameters that have one.
function Custom:step()
  Optimizer.step(self)
  functions.synchronize()
  self:_update_in_lua()
end

local custom = {}

---Defines a class of optimizer. It has the option `lr` even if the schema leaves that out.
---@param name string
---@param schema? etude.Schema
---@return any
function custom.define(name, schema)
  option.check_definition("optimizer", name, schema)
  local defined = class.new(name, Custom)
  defined.schema = tables.merge({ lr = LEARNING_RATE }, schema or {})
  for _, reserved in ipairs({ "groups", "initial_lr", "match" }) do
    if defined.schema[reserved] then
      errors.fail("%s: every optimizer has '%s', so the schema cannot declare it", name, reserved)
    end
  end
  return defined
end

return custom
