local etude = require("etude")
local labels = require("etude.measuring.labels")

---Intersection over union in percent, averaged over the classes that occur or are predicted.
---@class etude.metrics.MIoU: etude.Metric
---@overload fun(options?: { num_classes?: integer, ignore_index?: integer }): etude.metrics.MIoU
local MIoU = etude.metric(
  "MIoU",
  { num_classes = labels.num_classes(1), ignore_index = labels.ignore_index(-1) }
)

MIoU.name = "miou"
MIoU.measure = labels.tally

---@param tally etude.Tally
---@return number
function MIoU:finish(tally)
  local total, classes = 0, 0
  for class, intersection in ipairs(tally.correct) do
    local union = tally.actual[class] + tally.predicted[class] - intersection
    if union > 0 then
      total, classes = total + intersection / union, classes + 1
    end
  end
  return 100 * total / classes
end

return MIoU
