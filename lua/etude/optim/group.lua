---The settings that some of an optimizer's parameters share.
local class = require("etude.class")
local option = require("etude.option")
local tables = require("etude.tables")

---@class etude.optim.Group: etude.Object
---@field optimizer etude.Optimizer
---@field number integer
---@field given table As the recipe described the group.
---@field settings table As they are now, with `initial_lr`.
---@overload fun(optimizer: etude.Optimizer, number: integer, given: table): etude.optim.Group
local Group = class.new("Group")

local INITIAL_LR = option.number({ min = 0, required = true })

---@param optimizer etude.Optimizer
---@param number integer
---@param given table
function Group:init(optimizer, number, given)
  self.optimizer, self.number = optimizer, number
  self.schema = tables.merge(optimizer.schema, { initial_lr = INITIAL_LR })
  self.given = option.resolve(optimizer.class_name, optimizer.schema, given)
  self:apply(self:resolve(tables.merge(self.given, { initial_lr = self.given.lr })))
end

---Checks settings without applying them.
---@param wanted table
---@return table
function Group:resolve(wanted)
  local optimizer = self.optimizer
  local resolved = option.resolve(optimizer.class_name, self.schema, wanted)
  if optimizer.check then
    optimizer:check(resolved)
  end
  return resolved
end

---@param resolved table
function Group:apply(resolved)
  self.optimizer:_configure(self.number, resolved)
  self.settings = resolved
end

---@param multiplier number
function Group:scale_lr(multiplier)
  self.settings.lr = self.settings.initial_lr * multiplier
  self:apply(self.settings)
end

---The settings, as a table that checks each assignment and passes it on to the engine.
---@return table
function Group:view()
  return setmetatable({}, {
    __index = function(_, name)
      return self.settings[name]
    end,
    __newindex = function(_, name, value)
      self:apply(self:resolve(tables.merge(self.settings, { [name] = value })))
    end,
    __pairs = function()
      return next, self.settings
    end,
  })
end

return Group
