local etude = require("etude")
local mixed_in = require("etude.algorithms.parts.mixed_in")
local nn, option, surgery = etude.nn, etude.option, etude.surgery

local OPTIONS = {
  ghost_batch_size = option.integer({
    default = 32,
    min = 1,
    doc = "The most samples that share their statistics.",
  }),
}

local Ghost = surgery.mixin("GhostBatchNorm", { stage = "core" })

---@param norm any
---@param size integer
function Ghost.init(norm, size)
  norm.ghost_batch_size = size
end

---@param norm any
---@param inner function
---@param x etude.Tensor
---@return etude.Tensor
function Ghost.forward(norm, inner, x)
  if not norm.training then
    return inner(norm, x)
  end
  return etude.ghost_batch_norm(x, norm.ghost_batch_size, {
    weight = norm.weight,
    bias = norm.bias,
    running_mean = norm.running_mean,
    running_var = norm.running_var,
    num_batches_tracked = norm.num_batches_tracked,
    training = true,
    momentum = norm.momentum,
    eps = norm.eps,
  })
end

local apply_ghost_batchnorm = surgery.define("ghost_batchnorm", OPTIONS, function(model, options)
  local function extend(norm)
    return surgery.extend(norm, Ghost, options.ghost_batch_size)
  end
  local count = surgery.replace(model, { [nn.BatchNorm1d] = extend, [nn.BatchNorm2d] = extend })
  return count, "it looks for BatchNorm1d and BatchNorm2d"
end)

---Normalises small chunks of the batch, each by its own statistics (Hoffer et al., 2017).
---@class GhostBatchNorm: etude.Algorithm
---@overload fun(options?: { ghost_batch_size?: integer }): GhostBatchNorm
local GhostBatchNorm = etude.algorithm("GhostBatchNorm", OPTIONS, { phase = "surgery" })

GhostBatchNorm.functional = { apply_ghost_batchnorm = apply_ghost_batchnorm }

---@param state etude.State
---@param logger etude.Logger
---@return boolean acted
function GhostBatchNorm:init(state, logger)
  local changed = apply_ghost_batchnorm(state.model, self.options)
  logger:log_hyperparameters({ ["GhostBatchNorm/num_new_modules"] = #mixed_in(state.model, Ghost) })
  return changed > 0
end

return GhostBatchNorm
