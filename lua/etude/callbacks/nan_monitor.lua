local etude = require("etude")

---Fails a batch whose loss is NaN or infinite, before the weights change.
---@class etude.callbacks.NaNMonitor: etude.Listener
---@field _losses etude.Tensor[] Of the batch's microbatches.
---@overload fun(): etude.callbacks.NaNMonitor
local NaNMonitor = etude.callback("NaNMonitor")

function NaNMonitor:batch_start()
  self._losses = {}
end

---Reading waits for the end of the batch, so that forward and backward still run as one plan.
---A replay's loss is left to the optimizer: after an overflow in float16, SAM's is NaN and harmless.
---@param state etude.State
function NaNMonitor:after_loss(state)
  if state.replay == 0 then
    table.insert(self._losses, state.loss:detach())
  end
end

---@param state etude.State
function NaNMonitor:after_train_batch(state)
  for _, loss in ipairs(self._losses) do
    local value = loss:item()
    if value ~= value or math.abs(value) == math.huge then
      local kind = value ~= value and "NaN" or "infinite"
      etude.fail(
        "NaNMonitor: the loss is %s in batch %d of the run",
        kind,
        state.timestamp.batch + 1
      )
    end
  end
  self._losses = {}
end

return NaNMonitor
