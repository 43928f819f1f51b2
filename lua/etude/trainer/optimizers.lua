---A run's optimizers together: which parameters they hold, and the rate that they step at.
local FrozenFlags = require("etude.trainer.frozen_flags")
local class = require("etude.class")
local errors = require("etude.errors")
local members = require("etude.nn.members")
local native = require("etude.native")

---@class etude.RunOptimizers: etude.Object
---@field model etude.Model The one that was last bound.
---@field idle etude.NativeOptimizer Holds the parameters that no optimizer has, and moves none.
---@field trainable_elements integer Of the model, when it was last bound.
---@field revision? integer The count of surgeries then.
---@field flags etude.FrozenFlags
---@field is_scheduled? boolean The rates are where a scheduler left them.
---@overload fun(workload: etude.Workload): etude.RunOptimizers
local RunOptimizers = class.new("RunOptimizers")

---@param workload etude.Workload
function RunOptimizers:init(workload)
  self.workload, self.model, self.trainable_elements = workload, workload.model, 0
  self.flags = FrozenFlags(workload.model)
  for _, optimizer in ipairs(workload.options.optimizers) do
    workload.loop:add_optimizer(optimizer.engine)
  end

  -- Clipping and monitors read all of a model's gradients, so the loop must clear and weigh all.
  self.idle = native.optimizer("Optimizer", 1)
  workload.loop:add_optimizer(self.idle)
end

---@param optimizers etude.Optimizer[]
---@param parameter etude.Tensor
---@return boolean
local function is_held(optimizers, parameter)
  local identity = native.identity(parameter)
  for _, optimizer in ipairs(optimizers) do
    if optimizer.positions[identity] then
      return true
    end
  end
  return false
end

---@return boolean # Whether there has been surgery since the last `bind`.
function RunOptimizers:is_stale()
  return self.revision ~= members.revision
end

---An optimizer that the user has bound stays with what it was bound to.
function RunOptimizers:bind()
  local model, optimizers = self.workload.model, self.workload.options.optimizers
  for _, optimizer in ipairs(optimizers) do
    local follows_model = optimizer.target == nil or optimizer.target == self.model
    optimizer:bind(follows_model and model or optimizer.target)
  end
  self.model, self.revision = model, members.revision
  self.flags:observe(model)

  local idle, holds_any, elements = {}, false, 0
  for name, parameter in model:named_parameters() do
    elements = elements + (parameter:needs_grad() and parameter:numel() or 0)
    if is_held(optimizers, parameter) then
      holds_any = true
    else
      idle[#idle + 1] = { ("'%s'"):format(name), parameter, 1 }
    end
  end
  if optimizers[1] and elements > 0 and not holds_any then
    errors.fail(
      "%s is bound to another model, so this one would never change; "
        .. "make a new optimizer, or freeze this model if that is meant",
      optimizers[1].class_name
    )
  end
  self.idle:bind(idle)
  self.trainable_elements = elements
end

---Once a run has no schedulers any more, the rates go back to their initial values.
function RunOptimizers:follow_schedule()
  local options = self.workload.options
  if not options.schedulers[1] and not self.is_scheduled then
    return
  end
  local multiplier = 1
  for index, scheduler in ipairs(options.schedulers) do
    local factor = scheduler(self.workload.state, options.scale_schedule_ratio)
    if type(factor) ~= "number" or not (factor >= 0 and factor < math.huge) then
      errors.fail(
        "scheduler %d must give a finite number of 0 or more, but gave %s",
        index,
        errors.describe(factor)
      )
    end
    multiplier = multiplier * factor
  end
  for _, optimizer in ipairs(options.optimizers) do
    optimizer:scale_lr(multiplier)
  end
  self.is_scheduled = options.schedulers[1] ~= nil
end

return RunOptimizers
