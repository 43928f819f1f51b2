---Logs `l2_norm/grad/unclipped`. Callbacks see gradients after clipping, which hides every spike.
local etude = require("etude")

local INTERVAL = 10 -- as OptimizerMonitor's

-- After a batch the phases run in reverse, so the last one comes before the clipping.
local UnclippedNorm = etude.algorithm("UnclippedNorm", {}, { phase = "loss" })

---@param state etude.State
function UnclippedNorm:after_train_batch(state)
  self._norm = nil
  if (state.timestamp.batch + 1) % INTERVAL ~= 0 then
    return
  end
  self._norm = etude.no_grad(etude.scope, function()
    local squares = etude.zeros({})
    for _, parameter in ipairs(state.model:parameters()) do
      if parameter.grad then
        squares = squares + parameter.grad:square():sum()
      end
    end
    return squares:sqrt()
  end)
end

---@param logger etude.Logger
function UnclippedNorm:batch_end(_, logger)
  if self._norm then
    logger:log_metrics({ ["l2_norm/grad/unclipped"] = self._norm })
  end
end

return UnclippedNorm
