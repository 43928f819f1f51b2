local etude = require("etude")
local labels = require("etude.measuring.labels")
local means = require("etude.measuring.means")

---The mean cross-entropy over all labels, in nats.
---@class etude.metrics.CrossEntropy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.CrossEntropy
local CrossEntropy = etude.metric("CrossEntropy", { ignore_index = labels.ignore_index(-100) })

---@param outputs etude.Tensor Logits, with the classes on axis 2.
---@param batch etude.Batch
---@return etude.Sums
function CrossEntropy:measure(outputs, batch)
  return means.cross_entropy(self, labels.of_samples(self, outputs, batch))
end

CrossEntropy.finish = means.finish

return CrossEntropy
