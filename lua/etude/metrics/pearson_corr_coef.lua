local etude = require("etude")
local residuals = require("etude.measuring.residuals")

---The linear correlation of outputs and targets over all elements, from -1 to 1.
---@class etude.metrics.PearsonCorrCoef: etude.Metric
---@overload fun(): etude.metrics.PearsonCorrCoef
local PearsonCorrCoef = etude.metric("PearsonCorrCoef")

---In float64, since `finish` subtracts sums that are nearly equal.
---@param outputs etude.Tensor
---@param batch etude.Batch
---@return etude.Sums
function PearsonCorrCoef:measure(outputs, batch)
  local count = residuals(self, outputs, batch):numel()
  local x, y = outputs:double(), batch.target:double()
  return {
    count = count,
    x = x:sum(),
    y = y:sum(),
    xx = (x * x):sum(),
    yy = (y * y):sum(),
    xy = (x * y):sum(),
  }
end

---@param sums table<string, number>
---@return number
function PearsonCorrCoef:finish(sums)
  local x_spread = sums.count * sums.xx - sums.x ^ 2
  local y_spread = sums.count * sums.yy - sums.y ^ 2
  return (sums.count * sums.xy - sums.x * sums.y) / math.sqrt(x_spread * y_spread)
end

return PearsonCorrCoef
