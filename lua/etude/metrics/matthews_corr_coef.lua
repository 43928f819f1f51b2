local etude = require("etude")
local labels = require("etude.measuring.labels")

---The correlation of true and predicted classes, from -1 to 1, in Gorodkin's form for any number.
---@class etude.metrics.MatthewsCorrCoef: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.MatthewsCorrCoef
local MatthewsCorrCoef =
  etude.metric("MatthewsCorrCoef", { ignore_index = labels.ignore_index(-100) })

MatthewsCorrCoef.measure = labels.tally

---@param tally etude.Tally
---@return number
function MatthewsCorrCoef:finish(tally)
  local count, correct = 0.0, 0.0
  local by_chance, actual_squares, predicted_squares = 0.0, 0.0, 0.0
  for class, actual in ipairs(tally.actual) do
    local predicted = tally.predicted[class] + 0.0
    count, correct = count + actual, correct + tally.correct[class]
    by_chance = by_chance + actual * predicted
    actual_squares, predicted_squares =
      actual_squares + actual ^ 2, predicted_squares + predicted ^ 2
  end
  local spread = math.sqrt((count ^ 2 - actual_squares) * (count ^ 2 - predicted_squares))
  if count > 0 and spread == 0 then -- one side has a single class
    return 0.0
  end
  return (correct * count - by_chance) / spread
end

return MatthewsCorrCoef
