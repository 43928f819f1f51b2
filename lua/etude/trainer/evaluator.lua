local class = require("etude.class")
local loaders = require("etude.trainer.loaders")
local option = require("etude.option")

local OPTIONS = {
  label = option.string({ required = true, doc = "Its metrics are logged as metrics/LABEL/NAME." }),
  dataloader = loaders.option({ required = true }),
  eval_interval = option.time({ doc = "The Trainer's by default." }),
}

---A named data set to evaluate on.
---@class etude.Evaluator: etude.Object
---@field label string
---@field dataloader etude.Batches
---@field eval_interval? etude.Time
---@overload fun(options: { label: string, dataloader: etude.Batches, eval_interval?: etude.TimeLike }): etude.Evaluator
local Evaluator = class.new("Evaluator")

---@param options table
function Evaluator:init(options)
  options = option.resolve("Evaluator", OPTIONS, options)
  self.label, self.dataloader = options.label, options.dataloader
  self.eval_interval = options.eval_interval
end

return Evaluator
