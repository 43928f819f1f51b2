local etude = require("etude")
local residuals = require("etude.measuring.residuals")

---The mean is over all elements.
---@class etude.metrics.MeanAbsoluteError: etude.Metric
---@overload fun(): etude.metrics.MeanAbsoluteError
local MeanAbsoluteError = etude.metric("MeanAbsoluteError")

---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Sums
function MeanAbsoluteError:measure(outputs, batch)
  return { total = residuals(self, outputs, batch):abs():sum(), count = outputs:numel() }
end

---@param sums table<string, number>
---@return number
function MeanAbsoluteError:finish(sums)
  return sums.total / sums.count
end

return MeanAbsoluteError
