local etude = require("etude")

---The share of labels that have the highest score.
---@class etude.metrics.Accuracy: etude.Metric
---@overload fun(options?: { ignore_index?: integer }): etude.metrics.Accuracy
local Accuracy = etude.metric("Accuracy", {
  ignore_index = etude.option.integer({ default = -100, doc = "A label that does not count." }),
})

---@param outputs etude.Tensor Scores, with the classes on axis 2.
---@param batch etude.Batch
---@return etude.Sums
function Accuracy:measure(outputs, batch)
  local predicted, target = etude.argmax(outputs, 2), batch.target
  if not etude.is_tensor(target) then
    etude.fail("Accuracy needs a tensor in the batch's field target")
  end

  local labels, counted = target, target:ne(self.options.ignore_index)
  if target:is_floating_point() then
    labels, counted = target:argmax(2), target:sum(2):gt(0)
  end
  if labels:dim() ~= predicted:dim() or labels:numel() ~= predicted:numel() then
    etude.fail("Accuracy: the outputs are %s but the target is %s", outputs:describe(), target:describe())
  end
  return { correct = (predicted:eq(labels) & counted):sum(), count = counted:sum() }
end

---@param sums table<string, number>
---@return number
function Accuracy:finish(sums) -- luacheck: no self
  return sums.correct / sums.count
end

return Accuracy
