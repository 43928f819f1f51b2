---Puts into effect the options that both the Trainer and a later fit take.
local Pass = require("etude.trainer.pass")
local defaults = require("etude.trainer.defaults")
local errors = require("etude.errors")
local matching = require("etude.trainer.matching")
local tables = require("etude.tables")
local native = require("etude.native")

local settings = {}

local COMPUTE_TYPES = { fp32 = "float32", amp_bf16 = "bfloat16", amp_fp16 = "float16" }

---@param evaluators etude.Evaluator[]
function settings.check_labels(evaluators)
  local taken = { train = true, train_epoch = true }
  for _, evaluator in ipairs(evaluators) do
    if taken[evaluator.label] then
      errors.fail("the label '%s' is taken; give each etude.Evaluator its own", evaluator.label)
    end
    taken[evaluator.label] = true
  end
end

---@param evaluator etude.Evaluator
---@param options table
---@param subset? integer Overrides the others.
---@return etude.Pass
function settings.pass_for(evaluator, options, subset)
  matching.match_evaluation(evaluator.dataloader, options)
  return Pass({
    label = evaluator.label,
    loader = evaluator.dataloader,
    subset = subset or evaluator.subset_num_batches or options.eval_subset_num_batches,
    metric_patterns = evaluator.metric_names,
    microbatch_size = evaluator.device_eval_microbatch_size,
    interval = evaluator.eval_interval or options.eval_interval,
  })
end

---@param workload etude.Workload
local function set_evaluators(workload)
  local options = workload.options
  options.evaluators = options.eval_dataloader
  workload.loop:clear_evaluators()
  for number, evaluator in ipairs(options.evaluators) do
    local pass = settings.pass_for(evaluator, options)
    local time = pass.interval.time or {}
    workload.loop:add_evaluator(time.value, time.unit)
    workload.passes[number] = pass
  end
end

---@param workload etude.Workload
---@param changed table
local function set_training(workload, changed)
  local options = workload.options
  if changed.grad_accum or changed.device_train_microbatch_size then
    options.grad_accum, options.device_train_microbatch_size =
      changed.grad_accum, changed.device_train_microbatch_size
  end

  local pass = workload.passes[workload.TRAINING]
  local is_auto = options.grad_accum == "auto"
  pass.loader, pass.subset = options.train_dataloader, options.train_subset_num_batches
  pass.microbatch_size = is_auto and "auto" or options.device_train_microbatch_size
  pass.microbatch_count = not is_auto and options.grad_accum or nil
  pass:measure_length()
  workload.loop:set_batches_per_epoch(pass.length)
end

---@param workload etude.Workload
---@param precision string
local function set_precision(workload, precision)
  workload.compute_type = COMPUTE_TYPES[precision]
  workload.loop:set_precision(workload.compute_type)
  if precision ~= "fp32" and not native.functions.info()["native_" .. workload.compute_type] then
    errors.warn(
      "this device has no %s arithmetic, so %s will be slower than fp32",
      workload.compute_type,
      precision
    )
  end
end

---@param options table
---@param changed table
local function check(options, changed)
  if changed.grad_accum and changed.device_train_microbatch_size then
    errors.fail("give grad_accum or device_train_microbatch_size, not both")
  end
  local ratio = changed.scale_schedule_ratio or options.scale_schedule_ratio
  if ratio ~= 1 and #(changed.schedulers or options.schedulers) == 0 and not defaults.trial then
    errors.fail(
      "scale_schedule_ratio needs a scheduler to scale; to train for less time, lower max_duration"
    )
  end
  settings.check_labels(changed.eval_dataloader or {})
  matching.check_training(tables.merge(options, changed))
end

---Settings that clash are refused before any of them has changed.
---@param workload etude.Workload
---@param changed table Resolved options.
function settings.apply(workload, changed)
  local options = workload.options
  check(options, changed)
  for name, value in pairs(changed) do
    options[name] = value
  end

  set_training(workload, changed)
  if changed.eval_dataloader or changed.eval_interval or changed.eval_subset_num_batches then
    set_evaluators(workload)
  elseif changed.train_dataloader then
    for _, evaluator in ipairs(options.evaluators or {}) do
      matching.match_evaluation(evaluator.dataloader, options)
    end
  end
  if changed.precision then
    set_precision(workload, changed.precision)
  end
end

return settings
