local etude = require("etude")
local labels = require("etude.measuring.labels")

---The mean cross-entropy over the tokens with a label, in nats. The labels are not shifted.
---@class etude.metrics.LanguageCrossEntropy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.LanguageCrossEntropy
local LanguageCrossEntropy =
  etude.metric("LanguageCrossEntropy", { ignore_index = labels.ignore_index(-100) })

---@param outputs any Logits, with the vocabulary on the last axis.
---@param batch etude.Batch
---@return etude.Sums
function LanguageCrossEntropy:measure(outputs, batch)
  local logits, target = labels.of_tokens(self, outputs, batch)
  local mean = etude.cross_entropy(logits, target, self.options)
  return { total = mean * mean.count, count = mean.count }
end

---@param sums table<string, number>
---@return number
function LanguageCrossEntropy:finish(sums)
  return sums.total / sums.count
end

return LanguageCrossEntropy
