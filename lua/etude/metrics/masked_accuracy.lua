local etude = require("etude")
local labels = require("etude.measuring.labels")

---The share of tokens that are predicted, among those with a label.
---@class etude.metrics.MaskedAccuracy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.MaskedAccuracy
local MaskedAccuracy = etude.metric("MaskedAccuracy", { ignore_index = labels.ignore_index(-100) })

---@param outputs any Scores, with the vocabulary on the last axis.
---@param batch etude.Batch
---@return etude.Sums
function MaskedAccuracy:measure(outputs, batch)
  return labels.count_correct(self, labels.of_tokens(self, outputs, batch))
end

---@param sums table<string, number>
---@return number
function MaskedAccuracy:finish(sums)
  return sums.correct / sums.count
end

return MaskedAccuracy
