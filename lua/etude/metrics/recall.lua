local etude = require("etude")
local labels = require("etude.measuring.labels")

---For each class, the share of its samples that are found. It is NaN for a class without any.
---@class etude.metrics.Recall: etude.Metric
---@overload fun(options?: table): etude.metrics.Recall
local Recall = etude.metric("Recall", {
  average = etude.option.choice({
    choices = { "none", "macro" },
    default = "none",
    doc = "With macro, the mean over the classes that occur.",
  }),
  num_classes = labels.num_classes(1),
  ignore_index = labels.ignore_index(-100),
})

Recall.measure = labels.tally

---@param tally etude.Tally
---@return number|number[]
function Recall:finish(tally)
  local recalls, total, classes = {}, 0, 0
  for class, actual in ipairs(tally.actual) do
    recalls[class] = tally.correct[class] / actual
    if actual > 0 then
      total, classes = total + recalls[class], classes + 1
    end
  end
  return self.options.average == "macro" and total / classes or recalls
end

return Recall
