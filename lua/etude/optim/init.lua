---The module `etude.optim`. The formulas and the defaults are PyTorch's, or for the decoupled forms,
---Composer's.
local Muon = require("etude.optim.muon")
local Optimizer = require("etude.optim.optimizer")
local betas = require("etude.optim.betas")
local class = require("etude.class")
local errors = require("etude.errors")
local lazy = require("etude.lazy")
local option = require("etude.option")
local tables = require("etude.tables")

local HIGH_DECOUPLED_DECAY = 1e-3

local ADDED = "Added to the gradient, times the weight."
local SHRINKS_BY_RATE = "Shrinks the weights by lr times this."
local SHRINKS_BY_SCHEDULE = "Shrinks the weights by lr / initial_lr times this."

---@param default? number
---@return etude.Option
local function learning_rate(default)
  return option.number({
    default = default,
    required = not default,
    min = 0,
    doc = "The learning rate.",
  })
end

---@param default number
---@param doc string
---@return etude.Option
local function weight_decay(default, doc)
  return option.number({ default = default, min = 0, doc = doc })
end

local EPS = option.number({ default = 1e-8, min = 0, doc = "Added to the divisor." })
local MOMENTUM =
  option.number({ default = 0, min = 0, doc = "The share of the last step that stays." })

---@param doc string
---@return etude.Option
local function off(doc)
  return option.boolean({ default = false, doc = doc })
end

local SGD_STATE = { "step" }
local SGD_OPTIONS = {
  lr = learning_rate(1e-3),
  momentum = MOMENTUM,
  dampening = option.number({
    default = 0,
    min = 0,
    max = 1,
    doc = "The share of a gradient that the momentum leaves out.",
  }),
  weight_decay = weight_decay(0, ADDED),
  nesterov = off("Look ahead along the momentum."),
}

local ADAM_STATE = { "step", "exp_avg", "exp_avg_sq" }
local ADAM_OPTIONS = {
  lr = learning_rate(1e-3),
  betas = betas({ 0.9, 0.999 }),
  eps = EPS,
  weight_decay = weight_decay(0, ADDED),
}

---@param optimizer etude.Optimizer
---@param settings table
local function check_nesterov(optimizer, settings)
  if settings.nesterov and (settings.momentum == 0 or settings.dampening ~= 0) then
    errors.fail("%s: nesterov needs a momentum above 0, and no dampening", optimizer.class_name)
  end
end

---@param optimizer etude.Optimizer
---@param settings table
local function warn_of_high_decay(optimizer, settings)
  if settings.weight_decay >= HIGH_DECOUPLED_DECAY then
    require("etude").warn(
      "%s: weight_decay = %g takes that share off the weights at each step, whatever lr is; "
        .. "if the value is meant for AdamW or SGD, use weight_decay * lr = %g",
      optimizer.class_name,
      settings.weight_decay,
      settings.weight_decay * settings.lr
    )
  end
end

---@param name string Also that of its rule in the engine.
---@param always_kept string[]
---@param ... etude.Schema
---@return any
local function built_in(name, always_kept, ...)
  local defined = class.new(name, Optimizer)
  defined.rule, defined.always_kept, defined.schema = name, always_kept, tables.merge(...)
  return defined
end

---@alias etude.OptimizerClass fun(options?: table): etude.Optimizer

local SGD = built_in("SGD", SGD_STATE, SGD_OPTIONS)
SGD.check = check_nesterov

local DecoupledSGDW = built_in("DecoupledSGDW", SGD_STATE, SGD_OPTIONS, {
  lr = learning_rate(),
  weight_decay = weight_decay(0, SHRINKS_BY_SCHEDULE),
})
DecoupledSGDW.check, DecoupledSGDW.advise = check_nesterov, warn_of_high_decay

local Adam = built_in(
  "Adam",
  ADAM_STATE,
  ADAM_OPTIONS,
  { amsgrad = off("Divide by the largest second moment so far.") }
)

local AdamW =
  built_in("AdamW", ADAM_STATE, Adam.schema, { weight_decay = weight_decay(0.01, SHRINKS_BY_RATE) })

local DecoupledAdamW = built_in("DecoupledAdamW", ADAM_STATE, Adam.schema, {
  betas = betas({ 0.9, 0.95 }),
  weight_decay = weight_decay(1e-5, SHRINKS_BY_SCHEDULE),
})
DecoupledAdamW.advise = warn_of_high_decay

local RAdam = built_in(
  "RAdam",
  ADAM_STATE,
  ADAM_OPTIONS,
  { decoupled_weight_decay = off("Decay as AdamW does.") }
)

local RMSprop = built_in("RMSprop", { "step", "square_avg" }, {
  lr = learning_rate(1e-2),
  alpha = option.number({
    default = 0.99,
    min = 0,
    max = 1,
    doc = "How slowly the averages change.",
  }),
  eps = EPS,
  weight_decay = weight_decay(0, ADDED),
  momentum = MOMENTUM,
  centered = off("Divide by the deviation."),
})

---@class etude.optim
---@field Adam etude.OptimizerClass Steps by the mean gradient over the root of its mean square.
---@field AdamW etude.OptimizerClass Adam, with the weight decay apart from the gradient.
---@field DecoupledAdamW etude.OptimizerClass AdamW, with a decay that follows the schedule but not the rate.
---@field DecoupledSGDW etude.OptimizerClass SGD, with a decay that follows the schedule but not the rate.
---@field Muon etude.OptimizerClass Orthogonalised momentum for hidden matrices, and AdamW for the rest.
---@field RAdam etude.OptimizerClass Adam, with the variance of its first steps corrected.
---@field RMSprop etude.OptimizerClass Steps by the gradient over the root of its mean square.
---@field SGD etude.OptimizerClass Stochastic gradient descent, perhaps with momentum.
local optim = {
  Adam = Adam,
  AdamW = AdamW,
  DecoupledAdamW = DecoupledAdamW,
  DecoupledSGDW = DecoupledSGDW,
  Muon = Muon --[[@as etude.OptimizerClass]],
  RAdam = RAdam,
  RMSprop = RMSprop,
  SGD = SGD,
}

return lazy.table("etude.optim", optim, {})
