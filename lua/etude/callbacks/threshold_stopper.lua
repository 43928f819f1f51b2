local etude = require("etude")
local stopper = require("etude.monitoring.stopper")

local option = etude.option

---Ends the run once a metric is strictly better than a threshold.
---@class etude.callbacks.ThresholdStopper: etude.Stopper
---@field latest? number
---@overload fun(options: table): etude.callbacks.ThresholdStopper
local ThresholdStopper = stopper.define("ThresholdStopper", {
  threshold = option.number({ required = true, doc = "The value to beat." }),
  stop_on_batch = option.boolean({
    default = false,
    doc = "Read a training metric at each batch, not each epoch.",
  }),
})

---@return boolean
function ThresholdStopper:watches_batches()
  return self.options.stop_on_batch
end

---@param value number
function ThresholdStopper:observe(value)
  self.latest = value
end

---@return boolean
function ThresholdStopper:is_done()
  return self.latest ~= nil and self:is_better(self.latest, self.options.threshold)
end

return ThresholdStopper
