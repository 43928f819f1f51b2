local etude = require("etude")
local means = require("etude.measuring.means")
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

MeanAbsoluteError.finish = means.finish

return MeanAbsoluteError
