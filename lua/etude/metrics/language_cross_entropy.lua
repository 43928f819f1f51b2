local etude = require("etude")
local labels = require("etude.measuring.labels")
local means = require("etude.measuring.means")

---The mean cross-entropy over the tokens with a label, in nats. The labels are not shifted.
---@class etude.metrics.LanguageCrossEntropy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.LanguageCrossEntropy
local LanguageCrossEntropy =
  etude.metric("LanguageCrossEntropy", { ignore_index = labels.ignore_index(-100) })

---@param outputs any Logits, with the vocabulary on the last axis.
---@param batch etude.Batch
---@return etude.Sums
function LanguageCrossEntropy:measure(outputs, batch)
  return means.cross_entropy(self, labels.of_tokens(self, outputs, batch))
end

LanguageCrossEntropy.finish = means.finish

return LanguageCrossEntropy
