---The module `etude.optim`. The formulas and the defaults are PyTorch's.
local Optimizer = require("etude.optim.optimizer")
local class = require("etude.class")
local errors = require("etude.errors")
local lazy = require("etude.lazy")
local option = require("etude.option")

local LEARNING_RATE = option.number({ default = 1e-3, min = 0, doc = "The learning rate." })

local beta = option.number({ min = 0, below = 1 }).accept
local BETAS = option.custom("two numbers, each at least 0 and below 1", function(value)
  local is_pair = type(value) == "table" and #value == 2 and beta(value[1]) and beta(value[2])
  return is_pair and { value[1], value[2] } or nil
end, { default = { 0.9, 0.999 }, doc = "How slowly the two moments change." })

---@class etude.optim.SGD: etude.Optimizer
---@overload fun(options?: table): etude.optim.SGD
local SGD = class.new("SGD", Optimizer)
SGD.schema = {
  lr = LEARNING_RATE,
  momentum = option.number({ default = 0, min = 0 }),
  dampening = option.number({ default = 0, min = 0, max = 1 }),
  weight_decay = option.number({ default = 0, min = 0, doc = "Added to the gradient, times the weight." }),
  nesterov = option.boolean({ default = false }),
}

---@param settings table
function SGD:check(settings) -- luacheck: no self
  if settings.nesterov and (settings.momentum == 0 or settings.dampening ~= 0) then
    errors.fail("SGD: nesterov needs a momentum above 0, and no dampening")
  end
end

---@class etude.optim.AdamW: etude.Optimizer
---@overload fun(options?: table): etude.optim.AdamW
local AdamW = class.new("AdamW", Optimizer)
AdamW.schema = {
  lr = LEARNING_RATE,
  betas = BETAS,
  eps = option.number({ default = 1e-8, min = 0 }),
  weight_decay = option.number({ default = 0.01, min = 0, doc = "Shrinks the weights by lr times this." }),
}

---@class etude.optim
local optim = { SGD = SGD, AdamW = AdamW }

return lazy.table("etude.optim", optim, {})
