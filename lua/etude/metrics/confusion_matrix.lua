local etude = require("etude")
local labels = require("etude.measuring.labels")

---Counts in a row for each true class and a column for each predicted one.
---@class etude.metrics.ConfusionMatrix: etude.Metric
---@overload fun(options?: { num_classes?: integer, ignore_index?: integer }): etude.metrics.ConfusionMatrix
local ConfusionMatrix = etude.metric(
  "ConfusionMatrix",
  { num_classes = labels.num_classes(1), ignore_index = labels.ignore_index(-100) }
)

---How far float32 counts without a gap.
local EXACT_ROWS = 1 << 24

---@param outputs etude.Tensor Scores, with the classes on axis 2.
---@param batch etude.Batch
---@return etude.Sums
function ConfusionMatrix:measure(outputs, batch)
  local actual, predicted = labels.one_hot_pair(self, outputs, batch, "float32")
  if #actual > EXACT_ROWS then
    actual, predicted = actual:double(), predicted:double()
  end
  return { counts = actual:t():matmul(predicted):long() }
end

---@param sums { counts: integer[][] }
---@return integer[][]
function ConfusionMatrix:finish(sums)
  return sums.counts
end

return ConfusionMatrix
