local etude = require("etude")
local residuals = require("etude.measuring.residuals")

---The mean is over all elements.
---@class etude.metrics.MeanSquaredError: etude.Metric
---@overload fun(): etude.metrics.MeanSquaredError
local MeanSquaredError = etude.metric("MeanSquaredError")

---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Sums
function MeanSquaredError:measure(outputs, batch)
  return { total = residuals(self, outputs, batch):square():sum(), count = outputs:numel() }
end

---@param sums table<string, number>
---@return number
function MeanSquaredError:finish(sums)
  return sums.total / sums.count
end

return MeanSquaredError
