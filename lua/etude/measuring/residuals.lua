---What the metrics of regression share.
local errors = require("etude.errors")
local etude = require("etude")
local tables = require("etude.tables")

---The outputs minus the target. Broadcasting would pair the wrong rows, so the shapes must match.
---@param metric etude.Metric
---@param outputs any
---@param batch etude.Batch
---@return etude.Tensor
return function(metric, outputs, batch)
  local target = etude.batch_field(batch, "target")
  local are_tensors = etude.is_tensor(outputs) and etude.is_tensor(target)
  if not are_tensors or not tables.same_sizes(outputs:shape(), target:shape()) then
    etude.fail(
      "%s needs outputs and a target of one shape, but got %s and %s",
      metric.class_name,
      errors.describe(outputs),
      errors.describe(target)
    )
  end
  return (outputs:dtype() == "float64" and outputs or outputs:float()) - target
end
