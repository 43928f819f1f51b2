local etude = require("etude")
local labels = require("etude.measuring.labels")

---The harmonic mean of precision and recall for class 1, from the scores of two classes.
---@class etude.metrics.BinaryF1Score: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.BinaryF1Score
local BinaryF1Score = etude.metric("BinaryF1Score", { ignore_index = labels.ignore_index(-100) })

local POSITIVE = 2 -- where class 1 stands in a list

BinaryF1Score.measure = labels.tally

function BinaryF1Score:setup()
  self.options.num_classes = 2
end

---@param tally etude.Tally
---@return number
function BinaryF1Score:finish(tally)
  return 2 * tally.correct[POSITIVE] / (tally.actual[POSITIVE] + tally.predicted[POSITIVE])
end

return BinaryF1Score
