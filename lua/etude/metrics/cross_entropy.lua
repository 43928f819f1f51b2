local etude = require("etude")
local labels = require("etude.measuring.labels")

---The mean cross-entropy over all labels, in nats.
---@class etude.metrics.CrossEntropy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.CrossEntropy
local CrossEntropy = etude.metric("CrossEntropy", { ignore_index = labels.ignore_index(-100) })

---@param outputs etude.Tensor Logits, with the classes on axis 2.
---@param batch etude.Batch
---@return etude.Sums
function CrossEntropy:measure(outputs, batch)
  local logits, target = labels.of_samples(self, outputs, batch)
  local mean = etude.cross_entropy(logits, target, self.options)
  return { total = mean * mean.count, count = mean.count }
end

---@param sums table<string, number>
---@return number
function CrossEntropy:finish(sums)
  return sums.total / sums.count
end

return CrossEntropy
