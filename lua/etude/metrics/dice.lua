local etude = require("etude")
local labels = require("etude.measuring.labels")

---The Dice coefficient in percent, averaged over the classes other than the background, class 0.
---@class etude.metrics.Dice: etude.Metric
---@overload fun(options?: { num_classes?: integer, ignore_index?: integer }): etude.metrics.Dice
local Dice = etude.metric(
  "Dice",
  { num_classes = labels.num_classes(2), ignore_index = labels.ignore_index(-1) }
)

Dice.measure = labels.tally

---@param tally etude.Tally
---@return number
function Dice:finish(tally)
  local total, classes = 0, #tally.correct
  for class = 2, classes do
    local areas = tally.actual[class] + tally.predicted[class]
    total = total + (areas > 0 and 2 * tally.correct[class] / areas or 1)
  end
  return 100 * total / (classes - 1)
end

return Dice
