local errors = require("etude.errors")
local etude = require("etude")
local means = require("etude.measuring.means")

---The mean of any loss. Each batch weighs as much as its loss's count, or else its rows.
---@class etude.metrics.LossMetric: etude.Metric
---@overload fun(options: { loss_function: function }): etude.metrics.LossMetric
local LossMetric = etude.metric("LossMetric", {
  loss_function = etude.option.func({
    required = true,
    doc = "Gives a mean from the outputs and the target.",
  }),
})

---@param outputs any
---@param batch etude.Batch
---@return etude.Sums
function LossMetric:measure(outputs, batch)
  local target = etude.batch_field(batch, "target")
  local mean = self.options.loss_function(outputs, target)
  if not etude.is_tensor(mean) or mean:numel() ~= 1 then
    etude.fail(
      "LossMetric: loss_function must return a mean as a tensor of one element, but gave %s",
      errors.describe(mean)
    )
  end
  local count = mean.count or #target
  return { total = mean:sum() * count, count = count }
end

LossMetric.finish = means.finish

return LossMetric
