local etude = require("etude")
local means = require("etude.measuring.means")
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

MeanSquaredError.finish = means.finish

return MeanSquaredError
