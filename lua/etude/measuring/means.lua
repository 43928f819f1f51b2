---What the metrics that are a mean share. Their sums are `total` and `count`.
local etude = require("etude")

local means = {}

---@param metric etude.Metric With the option `ignore_index`.
---@param logits etude.Tensor
---@param target etude.Tensor
---@return etude.Sums
function means.cross_entropy(metric, logits, target)
  local mean = etude.cross_entropy(logits, target, metric.options)
  return { total = mean * mean.count, count = mean.count }
end

---A metric's `finish`.
---@param _ etude.Metric
---@param sums table<string, number>
---@return number
function means.finish(_, sums)
  return sums.total / sums.count
end

return means
