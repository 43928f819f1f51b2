---Modules that hold others, or only rearrange their input.
local errors = require("etude.errors")
local etude = require("etude")
local nn, option = etude.nn, etude.option

local LAYERS = option.list({ default = {} })

---A list of modules: index it from 1, and assign to replace or append.
---@class etude.nn.ModuleList: etude.Module
---@field [integer] etude.Module
local ModuleList = nn.module("ModuleList")

---@param modules? etude.Module[]
---@param ... any
function ModuleList:init(modules, ...)
  if select("#", ...) > 0 or nn.is_instance(modules, nn.Module) then
    errors.fail(
      "%s takes one list, as in nn.%s({ first, second })",
      self.class_name,
      self.class_name
    )
  end
  for _, module in ipairs(option.check(self.class_name, "its argument", LAYERS, modules)) do
    self:append(module)
  end
end

---Adds a module at the end.
---@param module etude.Module
---@return self
function ModuleList:append(module)
  if not nn.is_instance(module, nn.Module) then
    errors.fail(
      "%s: item %d must be a module, such as nn.ReLU(), but is %s",
      self.class_name,
      #self + 1,
      errors.describe(module)
    )
  end
  self[#self + 1] = module
  return self
end

---Passes each layer's output to the next.
---@class etude.nn.Sequential: etude.nn.ModuleList
---@overload fun(x: any): any
local Sequential = nn.module("Sequential", ModuleList)

---@param x any
---@return any
function Sequential:forward(x)
  for position = 1, #self do
    x = self[position](x)
  end
  return x
end

---@class etude.nn.Identity: etude.Module
local Identity = nn.module("Identity")

---@param ... any
---@return any ...
function Identity:forward(...)
  return ...
end

---Merges axes; by default all but the batch's.
---@class etude.nn.Flatten: etude.Module
---@overload fun(x: etude.Tensor): etude.Tensor
local Flatten = nn.module("Flatten")

---@param first? integer
---@param last? integer
function Flatten:init(first, last)
  self.first = option.check("Flatten", "the first axis", option.integer({ default = 2 }), first)
  self.last = option.check("Flatten", "the last axis", option.integer({ default = -1 }), last)
end

---@param x etude.Tensor
---@return etude.Tensor
function Flatten:forward(x)
  return etude.flatten(x, self.first, self.last)
end

return { Flatten = Flatten, Identity = Identity, ModuleList = ModuleList, Sequential = Sequential }
