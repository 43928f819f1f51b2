---The options of the Trainer and of its methods.
local Evaluator = require("etude.trainer.evaluator")
local Module = require("etude.nn.module")
local Optimizer = require("etude.optim.optimizer")
local class = require("etude.class")
local loaders = require("etude.trainer.loaders")
local option = require("etude.option")
local tables = require("etude.tables")

local options = {}

---One item or a list of them, resolved to a list.
---@param expected string
---@param accept fun(item: any): any
---@param spec etude.OptionSpec
---@return etude.Option
local function one_or_more(expected, accept, spec)
  return option.custom(expected .. ", or a list of them", function(value)
    local accepted = {}
    for index, item in ipairs(tables.is_list(value) and value or { value }) do
      accepted[index] = accept(item)
      if not accepted[index] then
        return nil
      end
    end
    return accepted
  end, spec)
end

---@param wanted table
---@return fun(value: any): any
local function instance_of(wanted)
  return function(value)
    return class.is_instance(value, wanted) and value or nil
  end
end

---@param noun string
---@return etude.Option
local function listeners(noun)
  return one_or_more(noun .. " (call a class to make one)", function(value)
    return type(value) == "table" and not rawget(value, "class_name") and value or nil
  end, { default = {} })
end

local as_evaluator = instance_of(Evaluator)

local EVALUATORS = one_or_more("a loader or an etude.Evaluator", function(value)
  return loaders.is_loader(value) and Evaluator({ label = "eval", dataloader = value }) or as_evaluator(value)
end, {})

options.TRAINER = {
  model = option.custom("a model, such as etude.Classifier(module)", instance_of(Module), { required = true }),
  train_dataloader = loaders.option(),
  eval_dataloader = EVALUATORS,
  max_duration = option.time({ doc = "When training ends." }),
  eval_interval = option.time({ default = "1ep", doc = "0 turns evaluation in a fit off." }),
  optimizers = one_or_more("an optimizer", instance_of(Optimizer), { doc = "SGD at 0.1 by default." }),
  algorithms = listeners("an algorithm"),
  callbacks = listeners("a callback"),
  loggers = listeners("a logger"),
  progress_bar = option.boolean({ doc = "On under `etude run`, and otherwise off." }),
  run_name = option.string(),
  seed = option.integer({ doc = "Seeds the run. To fix the initial weights too, call etude.seed first." }),
}

options.FIT = {
  duration = option.time({ doc = "How much longer to train." }),
  train_dataloader = loaders.option(),
}

options.EVAL = { eval_dataloader = EVALUATORS }

return options
