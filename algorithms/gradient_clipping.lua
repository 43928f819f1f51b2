local etude = require("etude")
local gradients = require("etude.algorithms.parts.gradients")
local option = etude.option

---Keeps the scale finite when all gradients are zero.
local NORM_EPS = 1e-6

---The length of each slice along the first axis. A vector is one unit.
---@param x etude.Tensor
---@return etude.Tensor
local function unit_norms(x)
  if x:dim() < 2 then
    return gradients.squares(x):sum():sqrt()
  end
  local axes = {}
  for axis = 2, x:dim() do
    axes[#axes + 1] = axis
  end
  return gradients.squares(x):sum(axes, { keepdim = true }):sqrt()
end

---Each way leaves a gradient that is not finite so, and no other, for the optimizer to report.
---@type table<string, fun(parameters: etude.Tensor[], options: table)>
local clip_by = {}

function clip_by.norm(parameters, options)
  local ratio = options.clipping_threshold / (gradients.joint_norm(parameters) + NORM_EPS)
  local scale = etude.where(ratio:lt(1), ratio, 1)
  for _, parameter in ipairs(parameters) do
    parameter.grad:mul_(scale)
  end
end

function clip_by.value(parameters, options)
  local limit = options.clipping_threshold
  for _, parameter in ipairs(parameters) do
    local gradient = parameter.grad --[[@as etude.Tensor]]
    gradient:copy_(etude.where(gradient:isfinite(), gradient:clamp(-limit, limit), gradient))
  end
end

function clip_by.adaptive(parameters, options)
  for _, parameter in ipairs(parameters) do
    local allowed = unit_norms(parameter):maximum(options.min_weight_norm)
      * options.clipping_threshold
    local actual = unit_norms(parameter.grad)
    parameter.grad:mul_(etude.where(actual:gt(allowed), allowed / actual, 1))
  end
end

---@class GradientClipping.Options
---@field clipping_type "norm"|"value"|"adaptive"
---@field clipping_threshold number
---@field min_weight_norm? number

---Limits the gradients before each update (Pascanu et al., 2012; Brock et al., 2021).
---@class GradientClipping: etude.Algorithm
---@field options GradientClipping.Options
---@overload fun(options: GradientClipping.Options): GradientClipping
local GradientClipping = etude.algorithm("GradientClipping", {
  clipping_type = option.choice({
    choices = { "norm", "value", "adaptive" },
    required = true,
    doc = "Limit the joint norm, each element, or each unit's norm relative to its weights.",
  }),
  clipping_threshold = option.number({ required = true, above = 0, doc = "The limit." }),
  min_weight_norm = option.number({
    default = 1e-3,
    min = 0,
    doc = "For 'adaptive': smaller weights count as this, so that zeros can still learn.",
  }),
})

---Clips those gradients, for a loop of your own.
---@param parameters etude.Tensor[] Distinct tensors.
function GradientClipping:clip(parameters)
  local due = gradients.holders(parameters)
  if #due > 0 then
    etude.no_grad(etude.scope, clip_by[self.options.clipping_type], due, self.options)
  end
end

---@param state etude.State
function GradientClipping:after_train_batch(state)
  self:clip(state.model:parameters())
end

GradientClipping.functional = {}

---@param parameters etude.Tensor[] Distinct tensors.
---@param options GradientClipping.Options
function GradientClipping.functional.apply_gradient_clipping(parameters, options)
  GradientClipping(options):clip(parameters)
end

return GradientClipping
