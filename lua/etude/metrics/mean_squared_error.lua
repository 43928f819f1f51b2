local etude = require("etude")

---@class etude.metrics.MeanSquaredError: etude.Metric
---@overload fun(): etude.metrics.MeanSquaredError
local MeanSquaredError = etude.metric("MeanSquaredError")

---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Sums
function MeanSquaredError:measure(outputs, batch) -- luacheck: no self
  local total = etude.mse_loss(outputs, batch.target, { reduction = "sum" })
  return { total = total, count = outputs:numel() }
end

---@param sums table<string, number>
---@return number
function MeanSquaredError:finish(sums) -- luacheck: no self
  return sums.total / sums.count
end

return MeanSquaredError
