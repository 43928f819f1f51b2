local class = require("etude.class")
local loaders = require("etude.trainer.loaders")
local microbatches = require("etude.trainer.microbatches")
local option = require("etude.option")

local OPTIONS = {
  label = option.string({ required = true, doc = "Its metrics are logged as metrics/LABEL/NAME." }),
  dataloader = loaders.option({ required = true, doc = "Its batches." }),
  metric_names = option.list({
    doc = "Lua patterns that choose among the model's metrics, in any case.",
  }),
  subset_num_batches = loaders.subset_option({ doc = "The Trainer's by default." }),
  eval_interval = option.interval({ doc = "The Trainer's by default." }),
  device_eval_microbatch_size = microbatches.size_option({ doc = "The most rows at a time." }),
}

---A named data set to evaluate on.
---@class etude.Evaluator: etude.Object
---@field label string
---@field dataloader etude.Batches
---@field metric_names? string[]
---@field subset_num_batches? integer
---@field eval_interval? etude.Interval
---@field device_eval_microbatch_size? integer|"auto"
---@overload fun(options: table): etude.Evaluator
local Evaluator = class.new("Evaluator")

---@param options table
function Evaluator:init(options)
  for name, value in pairs(option.resolve("Evaluator", OPTIONS, options)) do
    self[name] = value
  end
end

return Evaluator
