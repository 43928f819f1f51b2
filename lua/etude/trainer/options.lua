---The options of the Trainer and of its methods.
local Evaluator = require("etude.trainer.evaluator")
local Module = require("etude.nn.module")
local Optimizer = require("etude.optim.optimizer")
local checkpoints = require("etude.checkpoints")
local class = require("etude.class")
local loaders = require("etude.trainer.loaders")
local microbatches = require("etude.trainer.microbatches")
local option = require("etude.option")
local tables = require("etude.tables")

local options = {}

---One item or a list of them, resolved to a list.
---@param expected string
---@param accept fun(item: any): any
---@param spec? etude.OptionSpec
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

---@param wanted any
---@return fun(value: any): any
local function instance_of(wanted)
  return function(value)
    return class.is_instance(value, wanted) and value or nil
  end
end

---@param value any
---@return table?
local function as_object(value)
  return type(value) == "table" and not rawget(value, "class_name") and value or nil
end

---@param noun string
---@param doc string
---@return etude.Option
local function listeners(noun, doc)
  return one_or_more(noun .. " (call a class to make one)", as_object, { default = {}, doc = doc })
end

---@param value any
---@return etude.Evaluator?
local function as_evaluator(value)
  if loaders.is_loader(value) then
    return Evaluator({ label = "eval", dataloader = value })
  end
  return instance_of(Evaluator)(value)
end

---@param value any
---@return any
local function as_scheduler(value)
  local callable = type(value) == "function"
    or as_object(value) and (getmetatable(value) or {}).__call
  return callable and value or nil
end

local FSDP = {
  sharding_strategy = option.choice({
    choices = { "FULL_SHARD", "SHARD_GRAD_OP", "NO_SHARD" },
    default = "FULL_SHARD",
    doc = "What is sharded.",
  }),
  min_num_params = option.integer({
    default = 4096,
    min = 2,
    doc = "A smaller tensor stays whole.",
  }),
}

local PARALLELISM = {
  fsdp = option.table({ doc = "Shards the gradients, the optimizers' state and the weights." }),
  reduce_dtype = option.choice({
    choices = { "float32", "bfloat16" },
    default = "float32",
    doc = "In which gradients travel and are summed.",
  }),
  sync_batch_norm = option.boolean({
    default = false,
    doc = "Each batch norm uses all ranks' samples.",
  }),
}

---@param given? table
---@return table config With the options of fsdp beside its own.
function options.parallelism(given)
  local config = option.resolve("parallelism_config", PARALLELISM, given)
  local fsdp = option.resolve("parallelism_config.fsdp", FSDP, config.fsdp)
  config.strategy = config.fsdp and fsdp.sharding_strategy or "NO_SHARD"
  config.min_num_params = fsdp.min_num_params
  return config
end

local EVALUATORS = one_or_more(
  "a loader or an etude.Evaluator",
  as_evaluator,
  { doc = "What to evaluate on. A loader is labelled eval." }
)

---What a later fit can change. Each stays changed for the fits after it.
local SETTINGS = {
  train_dataloader = loaders.option({ doc = "What to train on." }),
  train_subset_num_batches = loaders.subset_option({
    doc = "An epoch is the first so many batches.",
  }),
  eval_dataloader = EVALUATORS,
  eval_interval = option.interval({ doc = "1ep by default; 0 turns evaluation in a fit off." }),
  eval_subset_num_batches = loaders.subset_option({
    doc = "Evaluate on the first so many batches.",
  }),
  schedulers = one_or_more(
    "a scheduler or a function of the state",
    as_scheduler,
    { doc = "Their product scales the rate; {} brings back the initial one." }
  ),
  scale_schedule_ratio = option.number({ above = 0, doc = "Stretches the run and its schedules." }),
  device_train_microbatch_size = microbatches.size_option({
    doc = "The most rows at a time; by default the whole batch.",
  }),
  grad_accum = microbatches.size_option({ doc = "How many microbatches to cut a batch into." }),
  memory_limit = microbatches.memory_option({
    doc = "What 'auto' fits; 80% of the device by default.",
  }),
  precision = option.choice({
    choices = { "fp32", "amp_bf16", "amp_fp16" },
    doc = "By default fp32.",
  }),
}

options.DEFAULTS = option.resolve("Trainer", SETTINGS, {
  eval_dataloader = {},
  eval_interval = "1ep",
  schedulers = {},
  scale_schedule_ratio = 1,
  precision = "fp32",
})

options.TRAINER = tables.merge(SETTINGS, checkpoints.OPTIONS, {
  model = option.custom(
    "a model, such as etude.Classifier(module)",
    instance_of(Module),
    { required = true, doc = "What is trained." }
  ),
  max_duration = option.time({ doc = "When training ends." }),
  iteration_length = option.time({
    doc = "In epochs or tokens. Without it the first iteration never ends.",
  }),
  optimizers = one_or_more(
    "an optimizer",
    instance_of(Optimizer),
    { doc = "SGD at 0.1 by default." }
  ),
  algorithms = listeners("an algorithm", "They change the run."),
  callbacks = listeners("a callback", "They watch the run."),
  loggers = listeners("a logger", "They get what is logged."),
  profiler = option.custom("an etude.Profiler", as_object, { doc = "Times the steps." }),
  progress_bar = option.boolean({ doc = "On under `etude run`, and otherwise off." }),
  log_to_console = option.boolean({ doc = "Adds a Console logger in place of the progress bar." }),
  log_traces = option.boolean({ doc = "Logs the algorithms' order, and each time that one acts." }),
  get_num_tokens_in_batch = option.func({
    doc = "By default, the elements of `input_ids`, or of a language model's `input`.",
  }),
  run_name = option.string({
    doc = "By default RUN_NAME from the environment, or the date and time.",
  }),
  seed = option.integer({
    doc = "Seeds the run. To fix the initial weights too, call etude.seed first.",
  }),
  deterministic_mode = option.boolean({ doc = "The same bits on any number of threads." }),
  device = option.choice({
    choices = { "cpu", "gpu", "reference" },
    doc = "Moves the engine there, with all of its tensors.",
  }),
  parallelism_config = option.table({ doc = "How several ranks share the work." }),
  dist_timeout = option.number({
    above = 0,
    doc = "Seconds for which a rank waits for others; 300 at first.",
  }),
  allow_tf32 = option.boolean({ doc = "Lets a GPU run float32 products on tensor cores." }),
})

options.FIT = tables.merge(SETTINGS, {
  duration = option.time({ doc = "How much longer to train." }),
  reset_time = option.boolean({ default = false, doc = "Sets the clock to zero first." }),
})

options.EVAL = {
  eval_dataloader = EVALUATORS,
  subset_num_batches = loaders.subset_option({ doc = "Only the first so many." }),
}

options.PREDICT = {
  subset_num_batches = loaders.subset_option({ doc = "Only the first so many." }),
  return_outputs = option.boolean({ default = true, doc = "False keeps none." }),
}

return options
