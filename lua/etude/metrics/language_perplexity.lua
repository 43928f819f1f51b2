local LanguageCrossEntropy = require("etude.metrics.language_cross_entropy")
local etude = require("etude")

---The exponential of LanguageCrossEntropy.
---@class etude.metrics.LanguagePerplexity: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.LanguagePerplexity
local LanguagePerplexity = etude.metric("LanguagePerplexity", LanguageCrossEntropy.schema)

LanguagePerplexity.measure = LanguageCrossEntropy.measure

---@param sums table<string, number>
---@return number
function LanguagePerplexity:finish(sums)
  return math.exp(sums.total / sums.count)
end

return LanguagePerplexity
