local etude = require("etude")
local gradients = require("etude.algorithms.parts.gradients")
local option = etude.option

local ASCENT_OPTIONS = {
  rho = option.number({ default = 0.05, min = 0, doc = "How far the weights move uphill." }),
  epsilon = option.number({ default = 1e-12, above = 0, doc = "Added to the gradient's norm." }),
}

---Moves the parameters that have gradients uphill.
---@param parameters etude.Tensor[]
---@param options { rho: number, epsilon: number }
---@return fun() put_back From copies: subtracting the move would round, and could not undo a NaN.
local function ascend(parameters, options)
  local _ <close> = etude.no_grad()
  local _ <close> = etude.scope()
  local moved, copies = gradients.holders(parameters), {}
  local scale = moved[1] and options.rho / (gradients.joint_norm(moved) + options.epsilon)
  for index, parameter in ipairs(moved) do
    copies[index] = parameter:detach():clone():keep()
    parameter:add_(parameter.grad * scale)
  end

  return function()
    local _ <close> = etude.no_grad()
    while moved[1] do
      local copy <close> = table.remove(copies)
      table.remove(moved):copy_(copy)
    end
    etude.flush()
  end
end

---Replaces the gradients by those at the point uphill.
---@param parameters etude.Tensor[] Distinct tensors, with the gradients at their present values.
---@param backward fun() Computes the same loss again, and calls its `backward`.
---@param options? { rho?: number, epsilon?: number }
local function compute_sam_gradients(parameters, backward, options)
  options = option.resolve("compute_sam_gradients", ASCENT_OPTIONS, options)
  local _ <close> = setmetatable({}, { __close = ascend(parameters, options) })
  for _, parameter in ipairs(parameters) do
    parameter.grad = nil
  end
  backward()
end

---Sharpness-aware minimisation (Foret et al., 2021).
---@class SAM: etude.Algorithm
---@field options { rho: number, epsilon: number, interval: integer }
---@field _put_back? fun()
---@overload fun(options?: { rho?: number, epsilon?: number, interval?: integer }): SAM
local SAM = etude.algorithm("SAM", {
  rho = ASCENT_OPTIONS.rho,
  epsilon = ASCENT_OPTIONS.epsilon,
  interval = option.integer({ default = 1, min = 1, doc = "It acts on every so many batches." }),
}, { phase = "replay", claims = { "move the weights for a second gradient" } })

SAM.functional = { compute_sam_gradients = compute_sam_gradients }

---@param state etude.State
---@return boolean
function SAM:_is_due(state)
  return (state.timestamp.batch + 1) % self.options.interval == 0
end

---The first gradients are still there, and callbacks have seen them beside the true weights.
---@param state etude.State
---@return boolean acted
function SAM:before_train_batch(state)
  if state.replay ~= 1 or not self:_is_due(state) then
    return false
  end
  self._put_back = ascend(state.model:parameters(), self.options)
  state:defer(self._put_back)
  return true
end

---@param state etude.State
---@return boolean acted
function SAM:after_train_batch(state)
  if state.replay > 1 or not self:_is_due(state) then
    return false
  elseif state.replay == 0 then
    state:replay_batch()
  else
    self._put_back()
  end
  return true
end

return SAM
